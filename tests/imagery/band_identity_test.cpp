// What a file says of its bands, and how they are found in another.
#include <gdal_utils.h>

#include <array>
#include <functional>

#include "imagery/rasters/band_matching.h"
#include "imagery/scenes/composite.h"
#include "tests/imagery/scenes.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;
using testing::Names;
using Places = std::vector<int>;

class BandIdentity : public ::testing::Test {
 protected:
  RasterInfo file(const std::string& name, int bands, const std::function<void(GDALRasterBandH, int)>& each,
                  GDALDataType type = GDT_UInt16) const {
    const auto adjust = [&](GDALDatasetH dataset) {
      for (int band = 0; each && band < bands; ++band) each(GDALGetRasterBand(dataset, band + 1), band);
    };
    return read_raster_info(testing::write_raster(
        folder / name,
        {.bands = bands, .type = type, .transform = testing::kUtmGrid, .crs = "EPSG:32633", .adjust = adjust}));
  }

  RasterInfo named(const Names& names, const std::string& name = "named.tif", GDALDataType type = GDT_UInt16) const {
    return file(
        name, static_cast<int>(names.size()),
        [&](GDALRasterBandH band, int index) { GDALSetDescription(band, names[index].c_str()); }, type);
  }

  RasterInfo tagged(const std::vector<GDALColorInterp>& tags) const {
    return file("tagged.tif", static_cast<int>(tags.size()),
                [&](GDALRasterBandH band, int index) { GDALSetRasterColorInterpretation(band, tags[index]); });
  }

  RasterInfo measured(const Names& wavelengths, const char* key = "wavelength", const char* domain = nullptr) const {
    return file("measured.tif", static_cast<int>(wavelengths.size()), [&](GDALRasterBandH band, int index) {
      GDALSetMetadataItem(band, key, wavelengths[index].c_str(), domain);
    });
  }

  RasterInfo band_files(const std::string& prefix, const Names& bands, ImageSettings settings = {}) const {
    for (const std::string& band : bands) file(prefix + band + ".tif", 1, {});
    settings.selection.files = {(folder / prefix).parent_path()};
    return find_scenes(settings, {}, Joining::all).files.at(0).read_info();
  }

  RasterInfo stack(const Names& files) const {
    std::vector<std::string> paths;
    for (const std::string& name : files) paths.push_back(file(name, 1, {}).path);
    std::vector<const char*> sources;
    for (const std::string& path : paths) sources.push_back(path.c_str());
    std::string flag = "-separate";
    std::array<char*, 2> words = {flag.data(), nullptr};
    GDALBuildVRTOptions* options = GDALBuildVRTOptionsNew(words.data(), nullptr);
    GDALClose(GDALBuildVRT((folder / "stack.vrt").c_str(), static_cast<int>(paths.size()), nullptr, sources.data(),
                           options, nullptr));
    GDALBuildVRTOptionsFree(options);
    return read_raster_info(folder / "stack.vrt");
  }

  // Where `second` has the bands of `first`.
  static Places places(const RasterInfo& first, const RasterInfo& second) {
    const WantedBands wanted{first.bands, all_bands(first, Alpha::data), count_data_bands(first, Alpha::data)};
    return match_bands(second, wanted, Alpha::data, "the first");
  }

  testing::ScratchFolder folder;
};

TEST_F(BandIdentity, AStackOfSentinel2BandFilesHasEachFilesOffset) {
  stack({"S2A_MSIL2A_N0510_R122/T33TUL_20240501T100031_B04_10m.tif",
         "S2A_MSIL2A_N0214_R122/T33TUL_20200501T100031_B04_10m.tif"});
  const ImageSettings settings{.selection = {.files = {folder / "stack.vrt"}}};
  const RasterInfo info = find_scenes(settings, {}, Joining::all).files.at(0).read_info();
  EXPECT_DOUBLE_EQ(info.bands[0].scale, 0.0001);
  EXPECT_DOUBLE_EQ(info.bands[0].offset, -0.1);
  EXPECT_DOUBLE_EQ(info.bands[1].scale, 0.0001);
  EXPECT_DOUBLE_EQ(info.bands[1].offset, 0);
}

TEST_F(BandIdentity, DatesAndStatisticsAroundABandsNumberDoNotHideIt) {
  EXPECT_EQ(places(named({"20200601_B4", "20200601_B8", "20200701_B4", "20200701_B8"}),
                   named({"20210603_B8", "20210603_B4", "20210702_B8", "20210702_B4"}, "later.tif")),
            (Places{1, 0, 3, 2}));
  const RasterInfo sentinel2 = named({"B04", "B05"}, "S2A.tif");
  EXPECT_EQ(places(sentinel2, named({"B5_median", "B4_median"})), (Places{1, 0}));
  EXPECT_TRUE(fails_with([&] { places(sentinel2, named({"SR_B4", "SR_B5"})); }, {"missing"}));
  EXPECT_EQ(places(named({"blue", "green", "red"}), named({"TCI_R", "TCI_G", "TCI_B"}, "tci.tif")), (Places{2, 1, 0}));
}

TEST_F(BandIdentity, AQuantityAndItsNanometresAreAWavelength) {
  EXPECT_EQ(places(named({"red", "green", "nir"}), named({"rhos_865", "Rrs_561", "Rw655"}, "acolite.tif")),
            (Places{2, 1, 0}));
  EXPECT_EQ(named({"reflectance_2019", "chip_665"}).bands[0].wavelength, 0);
}

TEST_F(BandIdentity, ColourTagsPutBandsInOrderBothWays) {
  const RasterInfo rgb = tagged({GCI_RedBand, GCI_GreenBand, GCI_BlueBand, GCI_Undefined});
  const RasterInfo bgr = tagged({GCI_BlueBand, GCI_GreenBand, GCI_RedBand, GCI_Undefined});
  EXPECT_EQ(places(rgb, bgr), (Places{2, 1, 0, 3}));
  EXPECT_EQ(places(bgr, rgb), (Places{2, 1, 0, 3}));
  EXPECT_EQ(places(rgb, tagged({GCI_Undefined, GCI_RedBand, GCI_GreenBand, GCI_BlueBand})), (Places{1, 2, 3, 0}));
  EXPECT_EQ(places(bgr, file("bare.tif", 4, {})), (Places{0, 1, 2, 3}));
}

TEST_F(BandIdentity, ADescriptionOutranksTheTagsThatGdalWritesByDefault) {
  const auto bytes = [&](const Names& names) { return named(names, "bytes.tif", GDT_Byte); };
  const RasterInfo picture = file("picture.tif", 3, {}, GDT_Byte);
  EXPECT_EQ(places(picture, bytes({"Blue", "Green", "Red"})), (Places{2, 1, 0}));
  EXPECT_EQ(places(bytes({"B02", "B03", "B04"}), bytes({"B4", "B3", "B2"})), (Places{2, 1, 0}));
  EXPECT_EQ(places(bytes({"may", "june", "july"}), bytes({"july", "may", "june"})), (Places{1, 2, 0}));
  EXPECT_TRUE(fails_with([&] { places(picture, bytes({"nir", "red", "green"})); }, {"blue is missing"}));
  EXPECT_TRUE(fails_with(
      [&] {
        places(bytes({"blue", "green", "red", "nir"}), file("four.tif", 4, {}, GDT_Byte));
      },
      {"by default", "images.band_names"}));
}

TEST_F(BandIdentity, WavelengthsAreReadWhereverTheyStand) {
  const RasterInfo first = measured({"482.5", "660", "825"});
  EXPECT_EQ(places(first, measured({"0.865", "0.655", "0.482"}, "CENTRAL_WAVELENGTH_UM", "IMAGERY")),
            (Places{2, 1, 0}));
  EXPECT_EQ(places(first, named({"Band 1 (0.66 Micrometers)", "Band 2 (450-510nm)", "842 nm"})), (Places{1, 0, 2}));
  EXPECT_EQ(places(first, named({"Near Infrared", "nbart_blue", "red"})), (Places{1, 2, 0}));
  EXPECT_TRUE(fails_with([&] { places(first, measured({"490", "705", "842"})); }, {"red is missing"}));

  folder.write("cube.img", std::string(3, '\1'));
  folder.write("cube.hdr",
               "ENVI\nsamples = 1\nlines = 1\nbands = 3\ndata type = 1\ninterleave = bsq\nbyte order = 0\n"
               "wavelength units = Nanometers\nwavelength = {660, 830, 480}\n");
  EXPECT_EQ(places(first, read_raster_info(folder / "cube.img")), (Places{2, 0, 1}));
}

TEST_F(BandIdentity, NarrowBandsAreNotTakenForTheirNeighbours) {
  const RasterInfo first = measured({"2200", "2210", "2220"});
  EXPECT_EQ(places(first, measured({"2191", "2201", "2211", "2221"})), (Places{1, 2, 3}));
  EXPECT_TRUE(fails_with([&] { places(first, measured({"2210", "2220", "2230"})); }, {"missing"}));
}

TEST_F(BandIdentity, ANumberMeansWhatItDoesOnTheSensorInTheFilesName) {
  const RasterInfo landsat = band_files("a/HLS.L30.T33TUL.2023150T100031.v2.0.", {"B04", "B05", "B06"});
  EXPECT_EQ(
      places(landsat, band_files("b/HLS.S30.T33TUL.2023150T100031.v2.0.", {"B04", "B05", "B06", "B08", "B8A", "B11"})),
      (Places{0, 4, 5}));
  EXPECT_EQ(places(landsat, band_files("c/LE07_L1TP_107068_", {"B3", "B4", "B5"})), (Places{0, 1, 2}));
  EXPECT_EQ(places(landsat, named({"SR_B5", "SR_B4", "SR_B3"}, "LT05_stack.tif")), (Places{2, 1, 0}));
  EXPECT_TRUE(fails_with(
      [&] {
        places(landsat, band_files("S2B_33UXP_20250302_0_L2A/", {"B04", "B05", "B06"}));
      },
      {"B05 (nir)", "B05 (rededge1)", "sensor"}));
}

TEST_F(BandIdentity, AVrtHasTheBandsOfItsSources) {
  const RasterInfo first = stack({"LC08_x_B4.TIF", "LC08_x_B5.TIF"});
  EXPECT_EQ(places(first, stack({"LE07_x_B4.TIF", "LE07_x_B3.TIF"})), (Places{1, 0}));
  EXPECT_EQ(places(first, stack({"may_nir.tif", "may_red.tif"})), (Places{1, 0}));
  const RasterInfo numbered = stack({"may_B02.tif", "may_B03.tif"});
  EXPECT_EQ(places(numbered, stack({"july_B03.tif", "july_B02.tif"})), (Places{1, 0}));
}

TEST_F(BandIdentity, NamesThatCannotBeComparedStopUnlessTheySayNothing) {
  const RasterInfo first = named({"red", "nir"});
  EXPECT_TRUE(fails_with([&] { places(first, named({"B08", "B04"})); }, {"missing", "images.band_names"}));
  EXPECT_TRUE(fails_with([&] { places(first, named({"height", "slope"})); }, {"missing"}));
  EXPECT_EQ(places(first, named({"Band 1", "Band 2"})), (Places{0, 1}));
  EXPECT_EQ(places(first, named({"red_river.1", "red_river.2"})), (Places{0, 1}));
  EXPECT_EQ(places(named({"2020-05-01", "2020-06-01"}), named({"2021-05-03", "2021-06-02"})), (Places{0, 1}));
}

TEST_F(BandIdentity, BandFilesNeedAnOrderWhereTheOtherSideHasNoNames) {
  const RasterInfo bare = file("bare.tif", 2, {});
  EXPECT_TRUE(fails_with([&] { places(bare, band_files("a/x_", {"B02", "B03"})); }, {"band_names", "[B02, B03]"}));
  const RasterInfo ordered = band_files("a/x_", {"B02", "B03"}, {.reading = {.band_names = {"B03", "B02"}}});
  EXPECT_EQ(places(bare, ordered), (Places{0, 1}));
  EXPECT_EQ(files_behind(ordered).at(0).filename(), "x_B03.tif");
}

TEST_F(BandIdentity, TheTilesOfAMosaicAreMatchedToo) {
  for (const int tile : {0, 1}) {
    testing::write_raster(folder / "tiles" / (std::to_string(tile) + ".tif"),
                          {.bands = 2,
                           .value = [=](int, int, int band) { return band == tile ? 10 : 20; },
                           .band_names = tile == 0 ? Names{"660 nm", "840 nm"} : Names{"nir", "red"},
                           .transform = {{500'000.0 + 80 * tile, 10, 0, 4'000'000, 0, -10}},
                           .crs = "EPSG:32633"});
  }
  EXPECT_EQ(testing::read_scene(folder / "tiles", {.mosaic = true}).at(0, 12), 10);
}

}  // namespace
}  // namespace delta::imagery
