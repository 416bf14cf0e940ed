// Scenes from several files: band files, mosaics, sources, subdatasets and archives.
#include <gdal_utils.h>

#include <cmath>

#include "imagery/scenes/composite.h"
#include "tests/imagery/scenes.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;
using testing::mentions;
using testing::Names;
using testing::Read;
using testing::read_scene;
using Values = std::function<double(int, int, int)>;

Values constant(double value) {
  return [=](int, int, int) { return value; };
}

class Composites : public ::testing::Test {
 protected:
  // With its corner so many metres east and south of one place, and 0 for nodata.
  fs::path tile(const std::string& name, double east, double south, int side, Values value, double pixel = 10,
                int bands = 1) const {
    return testing::write_raster(folder / name,
                                 {.rows = side,
                                  .columns = side,
                                  .bands = bands,
                                  .type = GDT_UInt16,
                                  .value = std::move(value),
                                  .nodata = 0,
                                  .transform = {{500'000 + east, pixel, 0, 4'000'000 - south, 0, -pixel}},
                                  .crs = "EPSG:32633"});
  }

  SourceSettings source(const std::string& name, const std::string& files) const { return {name, {{folder / files}}}; }

  testing::ScratchFolder folder;
};

TEST_F(Composites, AMarkerDoesNotMoveBetweenBandsOfOtherSizesAndOrigins) {
  // The fine marker's centre is 115 m from the corner, and so is the coarse one's: 5 + 5.5 * 20.
  tile("s_B04.tif", 0, 0, 24, [](int row, int column, int) { return row == 11 && column == 11 ? 1000 : 100; });
  const fs::path coarse = tile(
      "s_B11.tif", 5, 5, 12, [](int row, int column, int) { return row == 5 && column == 5 ? 1000 : 100; }, 20);
  for (const char* area_or_point : {"Area", "Point"}) {
    const GdalDataset file(GDALOpen(coarse.c_str(), GA_Update));
    GDALSetMetadataItem(file.get(), "AREA_OR_POINT", area_or_point, nullptr);
    GDALFlushCache(file.get());
    const Read read = read_scene(folder / "s_*.tif");
    EXPECT_EQ(read.names, (Names{"B04", "B11"}));
    EXPECT_EQ(read.info.georeference.transform, testing::kUtmGrid);
    EXPECT_EQ(read.at(11, 11, 0), 1000);
    EXPECT_NEAR(read.at(11, 11, 1), 1000, 1e-2);
    for (const auto& [row, column] : {std::pair(10, 11), {12, 11}, {11, 10}, {11, 12}})
      EXPECT_NEAR(read.at(row, column, 1), 550, 1e-2);
  }
  EXPECT_EQ(read_scene(folder / "s_*.tif", {.grid = "B11"}).info.size, (Size{12, 12}));
  EXPECT_TRUE(fails_with([&] { read_scene(folder / "s_*.tif", {.grid = "B12"}); }, {"images.grid", "B11"}));
}

TEST_F(Composites, BandFilesAreValidAsOneFileWouldBe) {
  tile("red.tif", 0, 0, 4, [](int, int column, int) { return column < 2 ? 0 : 7; });
  tile("nir.tif", 0, 0, 4, [](int, int column, int) { return column < 1 ? 0 : 9; });
  const Read read = read_scene(folder.path());
  EXPECT_FALSE(read.is_valid(0, 0));
  EXPECT_TRUE(read.is_valid(0, 1));
  EXPECT_EQ(read.at(0, 1, 0), 0);
  EXPECT_FALSE(read_scene(folder.path(), {.validity = {.nodata_rule = NodataRule::any}}).is_valid(0, 1));
}

TEST_F(Composites, NamesAndGroundDecideWhatIsStacked) {
  const auto count = [&](const char* files, std::optional<bool> stack = {}) {
    return find_scenes({.selection = {{folder / files}}, .stack = stack}, {}, Joining::all).files.size();
  };
  for (const char* name : {"dates/may_B2.tif", "dates/may_B3.tif", "dates/july_B2.tif", "dates/july_B3.tif",
                           "odd/slope.tif", "odd/height.tif"}) {
    tile(name, 0, 0, 4, constant(1));
  }
  tile("sheets/B1.tif", 0, 0, 4, constant(1));
  tile("sheets/B2.tif", 40, 0, 4, constant(1));
  EXPECT_EQ(count("dates"), 2u);
  EXPECT_EQ(count("dates", false), 4u);
  EXPECT_EQ(count("sheets"), 2u);
  EXPECT_EQ(count("odd"), 2u);
  EXPECT_EQ(read_scene(folder / "odd", {.stack = true}).names, (Names{"height", "slope"}));
}

TEST_F(Composites, BandFilesAreInNaturalOrderUnlessTheyAreListedInAnother) {
  int set = 0;
  for (const Names& bands : {Names{"B1", "B2", "B10", "B11"}, Names{"B02", "B08", "B8A", "B09", "B12"},
                             Names{"blue", "green", "red", "rededge1", "nir", "swir16", "swir22"}, Names{"VV", "VH"}}) {
    const std::string name = std::to_string(++set);
    for (size_t at = 0; at < bands.size(); ++at)
      tile(name + "/s_" + bands[at] + ".tif", 0, 0, 4, constant(static_cast<double>(at + 1)));
    for (const bool mosaic : {false, true}) {
      const Read read = read_scene(folder / name, {.mosaic = mosaic});
      EXPECT_EQ(read.names, bands);
      EXPECT_EQ(read.at(0, 0, 1), 2);
    }
  }
  const ImageSettings listed{{{folder / "3/s_red.tif", folder / "3/s_green.tif", folder / "3/s_blue.tif"}}};
  EXPECT_EQ(read_scene(listed).names, (Names{"red", "green", "blue"}));
}

TEST_F(Composites, BandFilesAreStackedWithoutTheirCompanions) {
  for (const char* name : {"s2/R10m/p_B02_10m", "s2/R10m/p_B03_10m", "s2/R10m/p_TCI_10m", "s2/R20m/p_SCL_20m",
                           "l8/x_SR_B1", "l8/x_SR_B2", "l8/x_ST_B10", "l8/x_QA_PIXEL", "l8/x_SR_QA_AEROSOL", "l7/x_B1",
                           "l7/x_B2", "l7/x_B6_VCID_1", "l7/x_GM_B1", "l7/x_GM_B2"}) {
    tile(std::string(name) + ".tif", 0, 0, 4, constant(1));
  }
  const testing::CapturedLog log;
  EXPECT_EQ(read_scene(folder / "s2").names, (Names{"B02", "B03"}));
  EXPECT_EQ(read_scene(folder / "l8").names, (Names{"B1", "B2"}));
  EXPECT_EQ(read_scene(folder / "l7").names, (Names{"B1", "B2"}));
  EXPECT_TRUE(mentions(log.text(), {"Leaving out", "p_SCL_20m.tif", "p_TCI_10m.tif", "x_ST_B10.tif"}));
}

TEST_F(Composites, AFileThatMayBeABandOfASceneIsAnErrorAndAnyOtherIsAnImage) {
  for (const char* name : {"other.tif", "p_B02.tif", "p_B03.tif", "p_dem.tif"}) tile(name, 0, 0, 4, constant(1));
  const FoundFiles found = find_scenes({{{folder.path()}}}, {}, Joining::all);
  ASSERT_EQ(found.files.size(), 3u);
  EXPECT_EQ(found.files[0].read_info().bands.size(), 1u);
  EXPECT_EQ(found.files[1].read_info().bands.size(), 2u);
  EXPECT_TRUE(fails_with([&] { found.files[2].read_info(); }, {"p_dem.tif", "glob", "images.stack"}));
  EXPECT_EQ(read_scene(folder / "p_*", {.stack = true}).names, (Names{"B02", "B03", "dem"}));
}

TEST_F(Composites, ADamagedArchiveInAFolderIsABadFileAndOneOfPlainRastersIsNoted) {
  for (const std::string extension : {".zip", ".tar", ".tar.gz"}) {
    const std::string in = "in" + std::to_string(extension.size()) + extension.substr(1, 1);
    tile(in + "/a.tif", 0, 0, 4, constant(1));
    for (const char* name : {"/set/b.tif", "/set/c.tif"})
      tile(in + name, 0, 0, 80, [](int row, int column, int) { return row * column; });
    const fs::path archive = testing::pack(folder / in / "set", extension);
    const testing::CapturedLog log;
    EXPECT_EQ(find_files({{folder / in}}).files.size(), 1u) << extension;
    EXPECT_TRUE(mentions(log.text(), {"Leaving out 1 archive", "set" + extension}));
    fs::resize_file(archive, fs::file_size(archive) / 4);
    for (const fs::path& named : {folder / in, archive}) {
      const FoundFiles found = find_scenes({{{named}}}, {}, Joining::neighbours);
      EXPECT_TRUE(fails_with([&] { found.files.back().read_info(); }, {"set" + extension, "damaged"}));
    }
  }
}

TEST_F(Composites, AMosaicHasItsLaterFilesOnTopWhereTheyAreValid) {
  tile("a.tif", 0, 0, 6, constant(1));
  tile("b.tif", 40, 20, 6, [](int row, int, int) { return row == 0 ? 0 : 2; });
  const Read read = read_scene(folder.path(), {.mosaic = true});
  ASSERT_EQ(read.info.size, (Size{8, 10}));
  std::string picture;
  for (const float value : read.pixels.values) picture += ".12"[static_cast<int>(value)];
  EXPECT_EQ(picture, "111111....111111....111111....111122222211112222221111222222....222222....222222");
  EXPECT_EQ(files_behind(read.info), (std::vector{folder / "a.tif", folder / "b.tif"}));
}

TEST_F(Composites, FilesInAnotherUtmZoneJoinWhereGdalwarpPutsThem) {
  // Heights that rise evenly to the east and the south, across the border of zones 33 and 34.
  const auto slope = [](int first) {
    return [=](int row, int column, int) { return 1000 + 3 * (first + column) + 5 * row; };
  };
  tile("in/a_west.tif", 269'000, 0, 300, slope(0));
  const fs::path east = tile("east.tif", 271'000, 0, 300, slope(200));
  std::vector<const char*> words = {"-t_srs", "EPSG:32634", "-r", "bilinear", "-ot", "Float32", "-et", "0", nullptr};
  const std::unique_ptr<GDALWarpAppOptions, decltype(&GDALWarpAppOptionsFree)> options(
      GDALWarpAppOptionsNew(const_cast<char**>(words.data()), nullptr), GDALWarpAppOptionsFree);
  const GdalDataset source = open_raster(east);
  GDALDatasetH handle = source.get();
  GDALClose(GDALWarp((folder / "in/b_east.tif").c_str(), nullptr, 1, &handle, options.get(), nullptr));

  const Read read = read_scene(folder / "in", {.mosaic = true});
  ASSERT_EQ(read.info.georeference.crs_code, "EPSG:32633");
  const int top = static_cast<int>(std::lround((read.info.georeference.transform.value()[3] - 4'000'000) / 10));
  for (int row = 3; row < 297; ++row) {
    for (int column = 3; column < 497; ++column) {
      // The eastern file's outline is rounded to its own pixels.
      const double tolerance = std::abs(column - 200) < 3 ? 5 : 0.2;
      ASSERT_NEAR(read.at(top + row, column), slope(0)(row, column, 0), tolerance) << row << " " << column;
    }
  }
  // Whatever window is read.
  Pixels part;
  testing::open_scene(find_scenes({.selection = {{folder / "in"}}, .mosaic = true}, {}, Joining::all).files[0])
      .read({250, 401, 9, 70}, part);
  for (int at = 0; at < 9 * 70; ++at) ASSERT_EQ(part.values[at], read.at(250 + at / 70, 401 + at % 70));
}

TEST_F(Composites, TrainingGetsAScenePerPlaceAndAMapGetsOne) {
  tile("in/a.tif", 0, 0, 4, constant(1));
  tile("in/b.tif", 5000, 0, 4, constant(2));
  tile("in/c.tif", 40, 40, 4, constant(3));
  const ImageSettings settings{.selection = {{folder / "in"}}, .mosaic = true};
  const FoundFiles places = find_scenes(settings, {}, Joining::neighbours);
  ASSERT_EQ(places.files.size(), 2u);
  EXPECT_EQ(places.files[0].read_info().size, (Size{8, 8}));
  EXPECT_EQ(testing::open_scene(places.files[1]).size(), (Size{4, 4}));
  const Scene all = testing::open_scene(find_scenes(settings, {}, Joining::all).files.at(0));
  EXPECT_TRUE(all.surely_invalid({0, 8, 8, 492}));
  EXPECT_FALSE(all.surely_invalid({0, 8, 8, 493}));

  tile("in/d.tif", 400'000, 3'000'000, 4, constant(4));
  EXPECT_TRUE(fails_with([&] { read_scene(settings); }, {"so far apart", "images.mosaic"}));
  tile("in/d.tif", 0, 0, 4, constant(4), 10'000);
  EXPECT_TRUE(fails_with([&] { read_scene(settings); }, {"d.tif", "100 times as wide"}));
  testing::write_raster(folder / "in/d.tif", {});
  EXPECT_TRUE(fails_with([&] { read_scene(settings); }, {"d.tif", "no georeferencing"}));
  tile("in/d.tif", 0, 40, 4, constant(4), 10, 2);
  EXPECT_TRUE(fails_with([&] { read_scene(settings); }, {"d.tif", "2 bands"}));
}

TEST_F(Composites, SourcesAreStackedEachWithItsOwnRules) {
  for (const int east : {0, 40}) {
    tile("may/" + std::to_string(east) + "_B03.tif", east, 0, 4, constant(1300));
    tile("may/" + std::to_string(east) + "_B04.tif", east, 0, 4, constant(1400));
  }
  tile(
      "clouds.tif", 0, 0, 4, [](int, int column, int) { return column == 1   ? 9
                                                               : column == 2 ? 16
                                                                             : 4; }, 20);
  tile(
      "july.tif", 0, 0, 7, [](int, int, int band) { return 10 + band; }, 10, 3);
  tile(
      "dem.tif", -300, -300, 30, [](int, int column, int) { return 100 + 30 * column; }, 30);
  ImageSettings settings{.sources = {source("may", "may"), source("july", "july.tif"), source("dem", "dem.tif")}};
  settings.sources[0].reading = {.scale = 0.0001, .offset = -1000};
  settings.sources[0].mask = {{{folder / "clouds.tif"}}, {9}, {4}};
  settings.sources[1].bands = {3, 1};

  const Read read = read_scene(settings);
  EXPECT_EQ(read.names, (Names{"may.B03", "may.B04", "july.3", "july.1", "dem"}));
  ASSERT_EQ(read.info.size, (Size{4, 8}));
  const std::vector<float> expected = {0.03F, 0.04F, 12, 10, 400};
  for (size_t band = 0; band < 5; ++band) EXPECT_NEAR(read.at(1, 1, band), expected[band], 1e-4);
  EXPECT_EQ(std::vector(read.pixels.valid.begin(), read.pixels.valid.begin() + 8),
            (std::vector<uint8_t>{1, 1, 0, 0, 0, 0, 1, 0}));

  settings.sources[1].fills = true;
  const Read filled = read_scene(settings);
  EXPECT_TRUE(filled.is_valid(0, 7));
  EXPECT_TRUE(std::isnan(filled.at(0, 7, 2)));
  settings.grid = "dem";
  EXPECT_EQ(read_scene(settings).info.size, (Size{30, 30}));

  settings = {.sources = {source("may", "may"), source("dem", "far.tif")}};
  tile("far.tif", 9000, 0, 4, constant(1));
  EXPECT_TRUE(fails_with([&] { read_scene(settings); }, {"source 'dem' has no file on the ground", "missing: fill"}));
  fs::remove(folder / "may/40_B04.tif");
  EXPECT_TRUE(fails_with([&] { read_scene(settings); }, {"a file for each band"}));
}

TEST_F(Composites, EachTileIsMaskedByItsOwnMaskBeforeTheMosaic) {
  // They overlap in the columns 2 and 3. The lower is cloudy in rows 0 and 2; the upper is empty in row 0, and cloudy
  // in rows 1 and 2.
  tile("a_img.tif", 0, 0, 4, constant(1));
  tile("a_SCL.tif", 0, 0, 4, [](int row, int, int) { return row % 2 == 0 ? 9 : 4; });
  ImageSettings settings{.sources = {source("s", "*_img.tif")}, .stack = false};
  const auto column_with = [&](const std::string& masks, bool is_partial = false) {
    settings.sources[0].mask = {{{folder / masks}}, {9}, {}, {}, is_partial};
    const Read read = read_scene(settings);
    std::vector<float> values;
    for (int row = 0; row < 4; ++row) values.push_back(read.is_valid(row, 3) ? read.at(row, 3) : -1);
    return values;
  };
  for (const double east : {20, 0}) {
    tile("b_img.tif", east, 0, 4, [](int row, int, int) { return row == 0 ? 0 : 2; });
    tile("b_SCL.tif", east, 0, 4, [](int row, int, int) { return row == 1 || row == 2 ? 9 : 4; });
    EXPECT_EQ(column_with("*_SCL.tif"), (std::vector<float>{-1, 1, -1, 2}));
    tile("region.tif", 0, 0, 8, [](int row, int, int) { return row == 3 ? 9 : 4; });
    EXPECT_EQ(column_with("region.tif"), (std::vector<float>{1, 2, 2, -1}));
    EXPECT_TRUE(fails_with([&] { column_with("a_SCL.tif"); }, {"1 file unmasked", "b_img.tif", "mask.partial"}));
    EXPECT_EQ(column_with("a_SCL.tif", true), (std::vector<float>{-1, 2, 2, 2}));
  }
}

TEST_F(Composites, ASourceThatIsMostlyFilledGetsAWarning) {
  tile("image.tif", 0, 0, 10, constant(1));
  ImageSettings settings{.sources = {source("image", "image.tif"), source("dem", "dem.tif")}};
  settings.sources[1].fills = true;
  const auto said_with_dem_at = [&](double east) {
    tile("dem.tif", east, 0, 10, constant(2));
    const testing::CapturedLog log;
    EXPECT_TRUE(read_scene(settings).is_valid(0, 0));
    return log.text();
  };
  EXPECT_TRUE(testing::mentions(said_with_dem_at(400'000), {"source 'dem' covers none"}));
  EXPECT_TRUE(testing::mentions(said_with_dem_at(80), {"source 'dem' covers only about 20%"}));
  EXPECT_EQ(said_with_dem_at(10), "");
}

TEST_F(Composites, SourcesWithoutGeoreferencingGoTogetherByName) {
  for (const int chip : {1, 2}) {
    testing::write_raster(folder / ("before/" + std::to_string(chip) + ".tif"), {.bands = 3, .value = constant(chip)});
    testing::write_raster(folder / ("after/" + std::to_string(chip) + ".tif"),
                          {.bands = 3, .value = constant(10 * chip)});
  }
  const FoundFiles found = find_scenes({.sources = {source("a", "before"), source("b", "after")}}, {}, Joining::all);
  ASSERT_EQ(found.files.size(), 2u);
  Pixels pixels;
  testing::open_scene(found.files[1]).read({0, 0, 1, 1}, pixels);
  EXPECT_EQ(pixels.values, (std::vector<float>{2, 2, 2, 20, 20, 20}));
}

TEST_F(Composites, AnIndexIsANormalisedDifference) {
  const RasterInfo info = read_raster_info(testing::write_raster(
      folder / "a.tif", {.columns = 3, .bands = 2, .type = GDT_Float32, .value = [](int, int column, int band) {
                           return std::array{30.0, 10.0, 0.0, 0.0, 1.0, -0.9}.at(2 * column + band);
                         }}));
  Pixels pixels;
  Scene(with_indices(info, {{"index", 0, 1}}), {2, 1}, {}, std::make_shared<RasterCache>(1 << 20))
      .read({0, 0, 1, 3}, pixels);
  EXPECT_EQ(pixels.values, (std::vector<float>{0.5, 10, 0, 0, 1, -0.9F}));
}

TEST_F(Composites, AMosaicOrResampledSceneIsHeldToTheLimitsOfAFile) {
  const auto strip = [&](const std::string& name, const std::string& west) {
    folder.write(name, R"(<VRTDataset rasterXSize="60000000" rasterYSize="2"><SRS>EPSG:32633</SRS><GeoTransform>)" +
                           west +
                           R"(,0.001,0,4000000,0,-0.001</GeoTransform><VRTRasterBand dataType="Byte"/></VRTDataset>)");
  };
  strip("in/a.vrt", "500000");
  strip("in/b.vrt", "560000");
  const auto find = [&](const ImageSettings& settings) {
    find_scenes(settings, {}, Joining::all).files.at(0).read_info();
  };
  find({.selection = {{folder / "in/a.vrt"}}});
  EXPECT_TRUE(
      fails_with([&] { find({.selection = {{folder / "in"}}, .mosaic = true}); }, {"mosaic", "over the limit"}));
  EXPECT_TRUE(fails_with([&] { find({.selection = {{folder / "in/a.vrt"}}, .reading = {.pixel_size = 0.0005}}); },
                         {"a.vrt", "over the limit"}));
}

TEST_F(Composites, AnImageIsResampledToAPixelSizeOnRequest) {
  const fs::path image =
      tile("a.tif", 0, 0, 600, [](int row, int column, int) { return 100 + 10 * (row / 3) + (row + column) % 3; });
  const Read read = read_scene(image, {.reading = {.resampling = Resampling::average, .pixel_size = 30}});
  EXPECT_EQ(read.info.size, (Size{200, 200}));
  EXPECT_EQ(read.info.georeference.transform, (std::array<double, 6>{500'000, 30, 0, 4'000'000, 0, -30}));
  for (const int row : {0, 77, 199}) EXPECT_NEAR(read.at(row, 199), 101 + 10 * row, 1e-3);
  EXPECT_TRUE(fails_with(
      [&] { read_scene(testing::write_raster(folder / "b.tif", {}), {.reading = {.pixel_size = 30}}); }, {"no CRS"}));
}

TEST_F(Composites, SubdatasetsAreChosenOrStacked) {
  const fs::path file =
      testing::write_raster(folder / "a.nc", {.bands = 3,
                                              .value = [](int row, int, int band) { return 10 * band + row; },
                                              .transform = testing::kUtmGrid,
                                              .crs = "EPSG:32633",
                                              .driver = "netCDF"});
  EXPECT_TRUE(fails_with([&] { read_scene(file); }, {"3 subdatasets", "Band1, Band2, Band3", "images.subdatasets"}));
  EXPECT_TRUE(
      fails_with([&] { read_scene(file, {.reading = {.subdatasets = {"Band4"}}}); }, {"no subdataset 'Band4'"}));
  EXPECT_EQ(read_scene(file, {.reading = {.subdatasets = {"all"}}}).names, (Names{"Band1", "Band2", "Band3"}));
  EXPECT_EQ(read_scene(file, {.trained = {.subdatasets = {"Band3", "Band1"}}}).at(2, 0), 22);
  EXPECT_EQ(read_scene("NETCDF:\"" + file.string() + "\":Band2").at(2, 0), 12);
  // As a config's folder leaves it.
  EXPECT_EQ(read_scene(folder / "NETCDF:\"a.nc\":Band2").at(2, 0), 12);
}

TEST_F(Composites, AnArchiveOfRastersIsAsAFolder) {
  for (const std::string extension : {".zip", ".tar.gz"}) {
    tile("set/a.tif", 0, 0, 4, constant(1));
    tile("set/west/b.tif", 0, 0, 4, constant(2));
    const fs::path archive = testing::pack(folder / "set", extension);
    const FoundFiles found = find_files({{archive}});
    ASSERT_EQ(found.files.size(), 2u);
    EXPECT_TRUE(found.files[1].relative.string().ends_with("west/b.tif"));
    const Read read = read_scene(found.files[1].path);
    EXPECT_EQ(read.at(0, 0), 2);
    EXPECT_EQ(files_behind(read.info), std::vector{archive});
  }
}

TEST_F(Composites, BandsAreNamedAndLeftOut) {
  const fs::path image = tile(
      "a.tif", 0, 0, 4, [](int, int, int band) { return band + 1; }, 10, 3);
  const Reading named{.band_names = {"blue", "red", "nir"}};
  EXPECT_EQ(read_scene(image, {.bands = {"nir"}, .reading = named}).at(0, 0), 3);
  EXPECT_EQ(read_scene(image, {.bands_exclude = {"red"}, .trained = named}).names, (Names{"blue", "nir"}));
  EXPECT_EQ(read_scene(image, {.bands = {3, 1}, .reading = {.band_names = {"x", "y"}}}).names, (Names{"x", "y"}));
  EXPECT_TRUE(fails_with([&] { read_scene(image, {.reading = {.band_names = {"x"}}}); }, {"1 name", "3 bands"}));
  EXPECT_TRUE(fails_with(
      [&] {
        read_scene(image, {.bands = {3, 2, 1}, .reading = named});
      },
      {"could be in the order"}));
}

}  // namespace
}  // namespace delta::imagery
