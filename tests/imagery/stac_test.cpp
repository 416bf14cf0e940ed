// STAC items, laid out as Earth Search, Planetary Computer, Copernicus, USGS and Digital Earth Australia publish them.
#include <fmt/core.h>

#include <cmath>

#include "base/wording.h"
#include "tests/imagery/scenes.h"
#include "tests/support/clean_environment.h"
#include "tests/support/file_server.h"
#include "tests/support/products.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;
using testing::Names;
using testing::Read;
using testing::read_scene;

class Stac : public ::testing::Test {
 protected:
  // Its first pixel is 0.
  fs::path band(const std::string& name, double value, int side = 8) const {
    const double pixel = 80.0 / side;
    return testing::write_raster(folder / name,
                                 {.rows = side,
                                  .columns = side,
                                  .type = GDT_UInt16,
                                  .value = [=](int row, int column, int) { return row + column == 0 ? 0 : value; },
                                  .transform = {{500'000, pixel, 0, 4'000'000, 0, -pixel}},
                                  .crs = "EPSG:32633"});
  }

  std::string asset(const std::string& key, double value, const std::string& fields = "", int side = 8) const {
    band(key + ".tif", value, side);
    return fmt::format(R"("{0}": {{"href": "./{0}.tif"{1}{2}}})", key, fields.empty() ? "" : ", ", fields);
  }

  static std::string eo(const std::string& name, const std::string& common_name) {
    return fmt::format(R"("eo:bands": [{{"name": "{}", "common_name": "{}"}}])", name, common_name);
  }

  fs::path item(const std::string& id, const std::string& properties, const Names& assets) const {
    return folder.write("item.json",
                        fmt::format(R"({{"type": "Feature", "id": "{}", "properties": {{{}}}, "assets": {{{}}}}})", id,
                                    properties, join(assets)));
  }

  fs::path earth_search(double value, bool says_removed) const {
    return item("S2B_33UXP_20250302_0_L2A",
                fmt::format(R"("s2:processing_baseline": "05.11", "earthsearch:boa_offset_applied": {})", says_removed),
                {asset("red", value,
                       eo("red", "red") + R"(, "raster:bands": [{"nodata": 0, "scale": 0.0001, "offset": -0.1}])")});
  }

  fs::path planetary_computer(double value, const std::string& baseline) const {
    return item("S2B_MSIL2A_20190629T212529_R043_T06VVN", fmt::format(R"("s2:processing_baseline": "{}")", baseline),
                {asset("B04", value, eo("B04", "red"))});
  }

  testing::ScratchFolder folder;
};

TEST_F(Stac, SentinelTwosOffsetIsSubtractedOnceWhateverTheCatalogue) {
  EXPECT_NEAR(read_scene(earth_search(1400, true)).at(1, 1), 0.14, 1e-6);
  EXPECT_NEAR(read_scene(earth_search(1400, false)).at(1, 1), 0.04, 1e-6);
  EXPECT_NEAR(read_scene(planetary_computer(1400, "02.12")).at(1, 1), 0.14, 1e-6);
  const Read recent = read_scene(planetary_computer(1400, "05.10"));
  EXPECT_NEAR(recent.at(1, 1), 0.04, 1e-6);
  EXPECT_FALSE(recent.is_valid(0, 0));
  EXPECT_EQ(recent.info.bands[0].units, "surface_reflectance");
}

TEST_F(Stac, TheDarkestPixelsOverruleAnOffsetThatIsOnlyListed) {
  EXPECT_NEAR(read_scene(earth_search(400, false)).at(1, 1), 0.04, 1e-6);
  EXPECT_NEAR(read_scene(planetary_computer(400, "05.10")).at(1, 1), 0.04, 1e-6);
  // Water may be a little under the offset.
  EXPECT_NEAR(read_scene(earth_search(980, false)).at(1, 1), -0.002, 1e-6);
  EXPECT_NEAR(read_scene(earth_search(400, false), {.reading = {.offset = -1000}}).at(1, 1), -0.06, 1e-6);

  const fs::path product = testing::write_sentinel2(folder / "S.SAFE", 2, 0);
  fs::copy(testing::write_sentinel2(folder / "new.SAFE", 2, -1000) / "MTD_MSIL2A.xml", product,
           fs::copy_options::overwrite_existing);
  EXPECT_NEAR(read_scene(product).at(0, 0), 0.02, 1e-6);
}

TEST_F(Stac, AnOffsetThatNothingTellsIsAskedFor) {
  const fs::path path = item("S2A_33TUL_20200501_0_L2A", R"("datetime": "2020-05-01T00:00:00Z")", {asset("B04", 2000)});
  EXPECT_TRUE(fails_with([&] { read_scene(path); }, {"offset of 1000", "images.offset"}));
  EXPECT_NEAR(read_scene(path, {.reading = {.offset = 0}}).at(1, 1), 0.2, 1e-6);
}

TEST_F(Stac, EachBandComesOnceInSpectralOrderUnderItsSensorsName) {
  const Read read = read_scene(item(
      "S2A_T34LBP_L2A", R"("s2:processing_baseline": "03.01")",
      {asset("B8A", 85, eo("B8A", "rededge"), 4), asset("red_20m", 1, eo("B04", "red"), 4),
       asset("rededge2", 60, eo("rededge2", "rededge"), 4), asset("red", 40, eo("red", "red")),
       asset("nir", 80, eo("nir", "nir")), asset("B05", 50, eo("B05", "rededge"), 4), asset("aot", 1),
       asset("visual-10m", 1, eo("B04", "red") + R"(, "roles": ["data"])"),
       R"("red-jp2": {"href": "s3://bucket/B04.jp2", "type": "image/jp2", "eo:bands": [{"common_name": "red"}]})"}));
  EXPECT_EQ(read.names, (Names{"B04", "B05", "B06", "B08", "B8A"}));
  EXPECT_NEAR(read.at(5, 5, 0), 0.004, 1e-7);
  EXPECT_NEAR(read.at(5, 5, 2), 0.006, 1e-7);
  EXPECT_EQ(find_band(read.info, "rededge1"), 1);
  EXPECT_EQ(find_band(read.info, "nir08"), 4);
}

TEST_F(Stac, BandsOfAnUnknownSensorAreToldApartByTheirKeys) {
  const Read read =
      read_scene(item("x", "",
                      {asset("nir08", 3, eo("nir08", "nir08")), asset("rededge2", 2, eo("rededge2", "rededge")),
                       asset("rededge1", 1, eo("rededge1", "rededge"))}));
  EXPECT_EQ(read.names, (Names{"rededge1", "rededge2", "nir08"}));
  EXPECT_EQ(find_band(read.info, "nir"), 2);
}

TEST_F(Stac, MasksAndAnglesAreReadOnlyByName) {
  Names assets;
  for (const std::string key : {"oa_fmask", "nbart_swir_1", "oa_time_delta", "nbar_red", "nbart_red", "nbart_blue"})
    assets.push_back(
        asset(key, static_cast<double>(assets.size() + 1), fmt::format(R"("eo:bands": [{{"name": "{}"}}])", key)));
  const fs::path path = item("x", "", assets);
  const Read read = read_scene(path);
  EXPECT_EQ(read.names, (Names{"nbart_blue", "nbart_red", "nbart_swir_1"}));
  EXPECT_EQ(read_scene(path, {.bands = {"oa_fmask", "nbar_red"}}).at(1, 1, 1), 4);
  EXPECT_EQ(read_scene(item("x", "", {asset("vh", 1), asset("mask", 1), asset("vv", 1), asset("angle", 1)})).names,
            (Names{"vv", "vh"}));
}

TEST_F(Stac, TheItemsValuesAreDefaultsForItsAssets) {
  const Read read = read_scene(
      item("x", R"("raster:scale": 0.01, "raster:offset": 1, "nodata": 0,
              "bands": [{"name": "x", "eo:center_wavelength": 0.66}, {"name": "y", "eo:common_name": "blue"}])",
           {asset("a", 100, R"("bands": [{"name": "x"}], "type": "image/vnd.stac.geotiff; cloud-optimized=true")"),
            asset("b", 100, R"("bands": [{"name": "y"}], "raster:scale": 0.1, "type": "image/x.geotiff")")}));
  EXPECT_EQ(read.names, (Names{"y", "x"}));
  EXPECT_NEAR(read.at(1, 1, 0), 11, 1e-5);
  EXPECT_NEAR(read.at(1, 1, 1), 2, 1e-5);
  EXPECT_FALSE(read.is_valid(0, 0));
}

TEST_F(Stac, LandsatIsAsItsProductAndItsTemperatureMayHaveHoles) {
  const Names assets = {asset("lwir11", 44000, eo("TIRS_B10", "lwir11")), asset("nir08", 18639, eo("OLI_B5", "nir08")),
                        asset("red", 18639, eo("B4", "red"))};
  testing::write_raster(folder / "lwir11.tif", {.type = GDT_UInt16,
                                                .value = [](int row, int, int) { return row < 4 ? 0 : 44000; },
                                                .transform = testing::kUtmGrid,
                                                .crs = "EPSG:32633"});
  const fs::path path = item("LC08_L2SP_008059_20191201_02_T1", "", assets);
  EXPECT_EQ(read_scene(path).names, (Names{"B4", "B5"}));
  const Read read = read_scene(path, {.bands = {"nir", "nir08", "lwir11"}});
  EXPECT_NEAR(read.at(1, 1, 0), 0.3125725, 1e-6);
  EXPECT_TRUE(read.is_valid(1, 1));
  EXPECT_TRUE(std::isnan(read.at(1, 1, 2)));
  EXPECT_NEAR(read.at(5, 5, 2), 299.39288, 1e-3);
}

TEST_F(Stac, AnAssetIsReadFromTheFirstOfItsAddressesThatAnswers) {
  band("bucket/red.tif", 7);
  const testing::FileServer server(folder.path());
  const std::string url = server.url("bucket/red.tif");
  for (const char* href : {"s3://bucket/absent.tif", "absent.tif", "az://container/red.tif"}) {
    const std::string red =
        fmt::format(R"("red": {{"href": "{}", "alternate": {{"https": {{"href": "{}"}}}}}})", href, url);
    EXPECT_EQ(read_scene(item("x", "", {red})).at(1, 1), 7) << href;
  }
  testing::send_buckets_to_loopback(std::stoi(url.substr(url.rfind(':') + 1)));
  EXPECT_EQ(read_scene(item("x", "", {R"("red": {"href": "s3://bucket/red.tif"})"})).at(1, 1), 7);
  testing::send_buckets_to_loopback();
}

TEST_F(Stac, AModelOfListedValuesGetsThemOrStops) {
  const ImageSettings listed{.trained = {.calibration = Calibration::as_listed}};
  EXPECT_EQ(read_scene(planetary_computer(1400, "02.12"), listed).at(1, 1), 1400);
  EXPECT_TRUE(fails_with([&] { read_scene(planetary_computer(1400, "05.10"), listed); }, {"images.offset: -1000"}));
  EXPECT_TRUE(fails_with([&] { read_scene(earth_search(400, true), listed); }, {"offset of 0", "train it again"}));
  ImageSettings insisting = listed;
  insisting.reading.offset = -1000;
  EXPECT_NEAR(read_scene(earth_search(400, true), insisting).at(1, 1), -0.06, 1e-6);
}

TEST_F(Stac, LooseSentinelTwoBandsGetTheOffsetOfTheirScene) {
  const auto near_infrared = [&](const std::string& place, const std::string& date, double red,
                                 ImageSettings settings = {}) {
    band(fmt::format("{}/T33TUL_{}T100031_B04_10m.tif", place, date), red);
    return read_scene(band(fmt::format("{}/T33TUL_{}T100031_B08_10m.tif", place, date), 3000), settings).at(1, 1);
  };
  EXPECT_NEAR(near_infrared("a", "20240501", 1400), 0.2, 1e-6);
  EXPECT_NEAR(near_infrared("b", "20240501", 400), 0.3, 1e-6);
  EXPECT_NEAR(near_infrared("S2A_MSIL2A_20200501T100031_N0500_R122", "20200501", 1400), 0.2, 1e-6);
  EXPECT_NEAR(near_infrared("S2A_MSIL2A_20200501T100031_N0214_R122", "20200501", 1400), 0.3, 1e-6);
  EXPECT_TRUE(fails_with([&] { near_infrared("c", "20200501", 1400); }, {"images.offset"}));
  EXPECT_EQ(near_infrared("d", "20200501", 1400, {.reading = {.offset = -1000}}), 2000);
  EXPECT_TRUE(
      fails_with([&] { near_infrared("e", "20240501", 400, {.trained = {.offset = -1000}}); }, {"offset of 0"}));
}

}  // namespace
}  // namespace delta::imagery
