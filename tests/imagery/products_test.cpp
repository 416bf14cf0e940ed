// Satellite products. The expected values are worked out by hand from each vendor's formula.
#include "tests/support/products.h"

#include <cpl_conv.h>

#include "imagery/gdal/locations.h"
#include "imagery/rasters/band_matching.h"
#include "tests/imagery/scenes.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;
using testing::Names;
using testing::Read;
using testing::read_scene;
using testing::write_raster;

class Products : public ::testing::Test {
 protected:
  fs::path landsat(const char* name, int spacecraft, int level) const {
    return testing::write_landsat(folder / name, spacecraft, level,
                                  [=](int band) { return level == 2 ? 18639 : 10000 + 1000 * band; });
  }

  void write_quality(const std::string& name, const std::vector<int>& codes) const {
    write_raster(folder / name, {.type = GDT_UInt16,
                                 .value = [&](int, int column, int) { return codes.at(column); },
                                 .transform = testing::kUtmGrid});
  }

  static std::string valid_columns(const Read& read) {
    std::string columns;
    for (int column = 0; column < 8; ++column) columns += read.is_valid(1, column) ? '#' : '.';
    return columns;
  }

  const ImageSettings with_mask{.reading = {.quality_mask = true}};
  testing::ScratchFolder folder;
};

TEST_F(Products, LandsatLevelOneIsReflectanceUnderTheSunHoweverItIsPacked) {
  for (const std::string packing : {"", "/", "/LC08_MTL.txt", ".tar", ".tar.gz", ".zip"}) {
    const fs::path product = landsat("LC08", 8, 1);
    const Read read =
        read_scene(packing.starts_with('.') ? testing::pack(product, packing) : fs::path(product.string() + packing));
    EXPECT_EQ(read.names, (Names{"B1", "B2", "B3", "B4", "B5", "B6", "B7"})) << packing;
    EXPECT_NEAR(read.at(3, 3, 3), (14000 * 2e-5 - 0.1) / 0.5, 1e-6);
    EXPECT_FALSE(read.is_valid(0, 0));
    EXPECT_EQ(read.info.bands[3].units, "toa_reflectance");
    EXPECT_EQ(read.info.georeference.transform, testing::kUtmGrid);
  }
}

TEST_F(Products, LandsatLevelTwoTakesTheFactorsOfItsOwnGroup) {
  const Read read = read_scene(landsat("LC09", 9, 2));
  EXPECT_NEAR(read.at(1, 1), 0.3125725, 1e-6);
  EXPECT_EQ(read.info.bands[0].units, "surface_reflectance");

  landsat("LT05", 5, 1);
  write_raster(folder / "LT05/LT05_sr_band3.tif", {.type = GDT_Int16,
                                                   .value = [](int row, int, int) { return row == 0 ? -9999 : 1234; },
                                                   .transform = testing::kUtmGrid});
  const Read ordered = read_scene(folder / "LT05", {.bands = {"red"}});
  EXPECT_NEAR(ordered.at(1, 1), 0.1234, 1e-6);
  EXPECT_FALSE(ordered.is_valid(0, 1));
}

TEST_F(Products, BandsAreKnownByWhatTheyMeasure) {
  const Read five = read_scene(landsat("LT05", 5, 1), {.bands = {"red", "B04", "B6"}});
  EXPECT_EQ(five.names, (Names{"B3", "B4", "B6"}));
  EXPECT_NEAR(five.at(1, 1, 2), 16000 * 0.5 + 1, 1e-3);
  EXPECT_EQ(read_scene(folder / "LT05").names, (Names{"B1", "B2", "B3", "B4", "B5", "B7"}));
  const RasterInfo eight = read_scene(landsat("LC08", 8, 1)).info;
  EXPECT_EQ(find_like(eight, {{five.info.bands[3]}, {3}}, false), std::vector{4});
  EXPECT_EQ(find_like(five.info, {{eight.bands[0]}, {0}}, false), std::vector{-1});
}

TEST_F(Products, NasaDeltasLandsatKeepsItsBandsAndNumbers) {
  const fs::path archive = testing::pack(landsat("LC08", 8, 1), ".zip");
  const Read read = read_scene(archive, {.selection = {.type = ImageType::landsat}});
  EXPECT_EQ(read.names, (Names{"B1", "B2", "B3", "B4", "B5", "B6", "B7", "B9"}));
  EXPECT_EQ(read.at(1, 1, 7), 19000);
  EXPECT_EQ(read.info.bands[0].units, "digital_numbers");
  EXPECT_TRUE(
      fails_with([&] { read_scene(landsat("LC09", 9, 2), {.selection = {.type = ImageType::landsat}}); }, {"band 9"}));
}

TEST_F(Products, LandsatsQualityBandHidesCloudsAndShadowsOnRequest) {
  landsat("C2", 8, 2);
  EXPECT_TRUE(fails_with([&] { read_scene(folder / "C2", with_mask); }, {"QA_PIXEL", "quality_mask"}));
  // Clear, fill, dilated cloud, cloud, shadow, snow, water and cirrus.
  write_quality("C2/C2_QA_PIXEL.TIF", {21824, 1, 21826, 22280, 23888, 30048, 21952, 54596});
  EXPECT_EQ(valid_columns(read_scene(folder / "C2")), "########");
  EXPECT_EQ(valid_columns(read_scene(folder / "C2", with_mask)), "#....##.");
  // Clear, fill, cloud, shadow, snow, cirrus, and two of medium confidence.
  landsat("C1", 8, 1);
  write_quality("C1/C1_BQA.TIF", {2720, 1, 2800, 2976, 3744, 6816, 2752, 2752});
  EXPECT_EQ(valid_columns(read_scene(folder / "C1", with_mask)), "#...#.##");
}

TEST_F(Products, TwinSentinel2ProductsOfTwoBaselinesHaveOneReflectance) {
  for (const int level : {1, 2}) {
    const std::string name = std::to_string(level);
    const Read old = read_scene(testing::write_sentinel2(folder / (name + "old.SAFE"), level, 0));
    const Read recent =
        read_scene(testing::pack(testing::write_sentinel2(folder / (name + "new.SAFE"), level, -1000), ".zip"));
    EXPECT_EQ(recent.names, (Names{"B02", "B03", "B04", "B08", "B11"}));
    EXPECT_EQ(recent.info.size, (Size{8, 8}));
    for (const Read* read : {&old, &recent}) {
      EXPECT_NEAR(read->at(0, 0, 0), 0.02, 1e-6);
      EXPECT_NEAR(read->at(7, 7, 4), 0.11, 1e-6);
    }
  }
  EXPECT_NEAR(read_scene(folder / "2new.SAFE.zip", {.reading = {.offset = 0}}).at(0, 0), 0.12, 1e-6);
  const Read masked = read_scene(folder / "2old.SAFE", with_mask);
  EXPECT_TRUE(masked.is_valid(5, 7));
  EXPECT_FALSE(masked.is_valid(6, 6));
  EXPECT_TRUE(fails_with([&] { read_scene(folder / "1old.SAFE", with_mask); }, {"only level 2A"}));
}

TEST_F(Products, Sentinel1IsCalibratedAndPlacedByItsControlPoints) {
  // As on an ascending pass, its rows run north. Each is 0.0001 degrees, and one bright pixel marks 15.002 E, 45.003 N.
  write_raster(
      folder / "S1.SAFE/measurement/s1a-iw-grd-vv-001.tiff",
      {.rows = 61,
       .columns = 41,
       .type = GDT_UInt16,
       .value = [](int row, int column, int) { return row == 30 && column == 20 ? 3000
                                                      : column == 0             ? 0
                                                                                : 300; },
       .adjust =
           [](GDALDatasetH dataset) {
             std::string none;
             std::vector<GDAL_GCP> points;
             for (const double row : {0.5, 30.5, 60.5}) {
               for (const double column : {0.5, 40.5}) {
                 points.push_back(
                     {none.data(), none.data(), column, row, 15 + (column - 0.5) * 1e-4, 45 + (row - 0.5) * 1e-4, 0});
               }
             }
             GDALSetGCPs(dataset, 6, points.data(), SRS_WKT_WGS84_LAT_LONG);
           }});
  folder.write("S1.SAFE/manifest.safe", "<manifest/>");
  EXPECT_TRUE(fails_with([&] { read_scene(folder / "S1.SAFE"); }, {"no calibration table for VV"}));
  folder.write("S1.SAFE/annotation/calibration/calibration-s1a-iw-grd-vv-001.xml",
               R"(<calibration><calibrationVectorList>
    <calibrationVector><line>0</line><pixel count="2">0 40</pixel><sigmaNought count="2">400 600</sigmaNought></calibrationVector>
    <calibrationVector><line>60</line><pixel count="2">0 40</pixel><sigmaNought count="2">6e+02 8e+02</sigmaNought></calibrationVector>
    </calibrationVectorList></calibration>)");
  const testing::CapturedLog log;
  const Read read = read_scene(folder / "S1.SAFE", {.reading = {.resampling = Resampling::nearest}});
  EXPECT_TRUE(testing::mentions(log.text(), {"no terrain correction"}));
  EXPECT_EQ(read.names, Names{"VV"});
  EXPECT_EQ(read.info.georeference.crs_code, "EPSG:32633");
  const auto brightest = std::ranges::max_element(read.pixels.values);
  EXPECT_NEAR(*brightest, 3000.0 * 3000 / (600 * 600), 1e-4);
  // gdaltransform puts that place here.
  const int64_t index = brightest - read.pixels.values.begin();
  const std::array<double, 6>& grid = read.info.georeference.transform.value();
  const int64_t row = index / read.info.size.columns;
  EXPECT_NEAR(grid[0] + grid[1] * (0.5 + static_cast<double>(index % read.info.size.columns)), 500157.6, 9);
  EXPECT_NEAR(grid[3] + grid[5] * (0.5 + static_cast<double>(row)), 4983283.7, 9);

  const fs::path archive = testing::pack(folder / "S1.SAFE", ".zip");
  EXPECT_EQ(read_scene(archive).info.size, read.info.size);
  EXPECT_TRUE(fails_with([&] { read_scene(archive, {.selection = {.type = ImageType::sentinel1}}); },
                         {"SNAP", "leave the type out"}));
}

TEST_F(Products, WorldViewIsRadianceUnlessItIsNasaDeltas) {
  const std::string imd =
      "bandId = \"Multi\";\r\nBEGIN_GROUP = BAND_B\r\n\tabsCalFactor = 1.0e-02;\r\n\teffectiveBandwidth = 5.0e-02;\r\n"
      "END_GROUP = BAND_B\r\nBEGIN_GROUP = BAND_N\r\n\tabsCalFactor = 3.0e-02;\r\n\teffectiveBandwidth = "
      "0.1;\r\nEND_GROUP = BAND_N\r\nBEGIN_GROUP = IMAGE_1\r\n\tsatId = \"WV02\";\r\nEND_GROUP = IMAGE_1\r\nEND;";
  const testing::RasterRecipe image{
      .bands = 2, .type = GDT_UInt16, .value = [](int row, int, int) { return 100 * row; }};
  write_raster(folder / "order/P001_MUL/21-M2AS.TIF", image);
  folder.write("order/P001_MUL/21-M2AS.IMD", imd);
  write_raster(folder / "order/P001_PAN/21-P2AS.TIF", {});
  folder.write("order/P001_PAN/21-P2AS.IMD", "END;");
  write_raster(folder / "nasa/scene.tif", image);
  folder.write("nasa/vendor_metadata/scene.IMD", imd);
  const fs::path zip = testing::pack(folder / "nasa", ".zip");
  for (const fs::path& product : {folder / "order/P001_MUL", folder / "order", zip}) {
    const Read read = read_scene(product, {.bands = {"blue", "nir"}});
    EXPECT_NEAR(read.at(1, 1, 0), 1.002 * 20 - 9.835, 1e-5);
    EXPECT_NEAR(read.at(1, 1, 1), 0.966 * 30 - 5.096, 1e-5);
    EXPECT_FALSE(read.is_valid(0, 0));
  }
  EXPECT_EQ(read_scene(zip, {.selection = {.type = ImageType::worldview}}).at(1, 1), 100);
  EXPECT_EQ(read_scene(folder / "order/P001_MUL/21-M2AS.TIF").at(1, 1), 100);
  EXPECT_NEAR(read_scene(zip, {.trained = {.calibration = Calibration::as_listed}}).at(1, 1), 20, 1e-5);
  folder.write("order/P001_MUL/21-M2AS.IMD", std::string(imd).replace(imd.find("WV02"), 4, "WV09"));
  EXPECT_TRUE(fails_with([&] { read_scene(folder / "order"); }, {"gain and offset", "WV09", "type: worldview"}));
}

TEST_F(Products, AFolderGivesEachProductOnceAndNoneOfItsFiles) {
  landsat("in/a/LC08", 8, 1);
  testing::pack(landsat("in/LC09", 9, 2), ".tar");
  testing::write_sentinel2(folder / "in/S2.SAFE", 2, 0);
  write_raster(folder / "in/plain.tif", {});
  folder.write("in/LC07_MTL.txt", "of a product that is not here");
  // Two downloads that were unpacked into one folder.
  for (const char* name : {"one", "two"}) fs::copy(landsat(name, 8, 1), folder / "in/flat");
  Names found;
  for (const FoundFile& file : find_scenes({{{folder / "in"}}}, {}, Joining::all).files) {
    found.push_back(file.relative.string() + " " + std::to_string(count_data_bands(file.read_info(), Alpha::data)));
  }
  EXPECT_EQ(found,
            (Names{"LC09.tar 7", "S2.SAFE 5", "a/LC08 7", "flat/one_MTL.txt 7", "flat/two_MTL.txt 7", "plain.tif 1"}));
}

TEST_F(Products, RastersBesideAndBelowAProductAreImagesToo) {
  landsat("L", 8, 1);
  testing::write_sentinel2(folder / "L/S.SAFE", 2, 0);
  for (const char* name : {"drone.tif", "sub/b.tif", "gap_mask/L_GM_B1.TIF", "L_QA_PIXEL.TIF"})
    write_raster(folder / "L" / name, {});
  Names found;
  for (const FoundFile& file : find_files({{folder / "L"}}).files) found.push_back(file.path.filename().string());
  EXPECT_EQ(found, (Names{"L", "S.SAFE", "drone.tif", "b.tif"}));
}

TEST_F(Products, ABandThatTheMetadataNamesAndThatIsMissingGetsAWarning) {
  const testing::CapturedLog log;
  fs::remove(landsat("L", 8, 1) / "L_B3.TIF");
  EXPECT_EQ(read_scene(folder / "L").names, (Names{"B1", "B2", "B4", "B5", "B6", "B7"}));
  EXPECT_TRUE(testing::mentions(log.text(), {"no file for B3,"}));
  testing::write_sentinel2(folder / "S.SAFE", 1, 0);
  folder.write("S.SAFE/MTD_MSIL1C.xml",
               "<P><QUANTIFICATION_VALUE>10000</QUANTIFICATION_VALUE><IMAGE_FILE>IMG_DATA/T33_B02</IMAGE_FILE>"
               "<IMAGE_FILE>IMG_DATA/T33_B8A</IMAGE_FILE></P>");
  read_scene(folder / "S.SAFE");
  EXPECT_TRUE(testing::mentions(log.text(), {"no file for B8A,"}));
}

TEST_F(Products, BrokenMetadataIsAnErrorThatNamesTheKey) {
  const auto with = [&](const std::string& before, const std::string& after) {
    std::string text = testing::contents_of(landsat("L", 8, 1) / "L_MTL.txt");
    folder.write("L/L_MTL.txt", text.replace(text.find(before), before.size(), after));
    read_scene(folder / "L");
  };
  EXPECT_TRUE(fails_with([&] { with("SUN_ELEVATION", "MOON"); }, {"has no SUN_ELEVATION"}));
  EXPECT_TRUE(fails_with([&] { with("= 30.0", "= -30.0"); }, {"at night"}));
  EXPECT_TRUE(fails_with([&] { with("2.0000E-05", "2,0E-05"); }, {"REFLECTANCE_MULT_BAND_1", "no number"}));
  EXPECT_TRUE(fails_with([&] { with("LANDSAT_8", "LANDSAT_2"); }, {"LANDSAT_2"}));
  testing::write_sentinel2(folder / "S.SAFE", 1, 0);
  folder.write("S.SAFE/MTD_MSIL1C.xml", "<cut><short>");
  EXPECT_TRUE(fails_with([&] { read_scene(folder / "S.SAFE"); }, {"MTD_MSIL1C.xml"}));
}

TEST_F(Products, MetadataPastItsLimitsIsRefused) {
  const fs::path product = landsat("LC08", 8, 1);
  folder.write("LC08/LC08_MTL.txt", "GROUP = " + std::string(5000, 'x'));
  EXPECT_TRUE(fails_with([&] { read_scene(product); }, {"LC08_MTL.txt", "over the limit"}));
}

TEST_F(Products, StrayMetadataOfSentinel2DoesNotMakeOneOfSentinel1) {
  for (const char* name : {"manifest.safe", "measurement/a.tiff", "old_MTD_MSIL1C.xml"})
    folder.write(fs::path("S1") / name, "");
  EXPECT_TRUE(fails_with([&] { read_scene(folder / "S1"); }, {"S1"}));
}

TEST_F(Products, NoMemberOfAnArchiveLiesOutsideIt) {
  start_gdal();
  void* zip = CPLCreateZip((folder / "a.zip").c_str(), nullptr);
  for (const char* name : {"../above.tif", "/absolute.tif", "in/../../above.tif", ".hidden/b.tif", "in/b}.tif"}) {
    ASSERT_EQ(CPLCreateFileInZip(zip, name, nullptr), CE_None);
    CPLCloseFileInZip(zip);
  }
  CPLCloseZip(zip);
  const std::vector<fs::path> members = members_of(folder / "a.zip");
  EXPECT_EQ(std::ranges::count(members, "in/b}.tif"), 1);
  for (const fs::path& member : members)
    EXPECT_TRUE(member.is_relative() && !member.string().starts_with('.')) << member;
  EXPECT_EQ(file_holding(gdal_name(folder / "a.zip/in/b}.tif")), folder / "a.zip");
}

TEST_F(Products, RealOnesHaveTheValuesOfTheirFilesAndMetadata) {
  if (testing::real_data().empty()) GTEST_SKIP() << "DELTA_TEST_DATA is not set";
  const fs::path products = testing::real_data() / "products";
  EXPECT_EQ(find_scenes({{{products}}}, {}, Joining::all).files.size(), 5u);
  const std::string id = "LC08_L2SP_008059_20191201_20200825_02_T1";
  const Read read = read_scene(products / id, {.bands = {"nir", "B10"}});
  const int middle = 256 * 512 + 256;
  EXPECT_NEAR(read.at(256, 256, 0), testing::read_band(products / id / (id + "_SR_B5.TIF"))[middle] * 0.0000275 - 0.2,
              1e-6);
  EXPECT_NEAR(read.at(256, 256, 1), testing::read_band(products / id / (id + "_ST_B10.TIF"))[middle] * 0.00341802 + 149,
              1e-4);
  EXPECT_LT(std::ranges::count(read_scene(products / id, with_mask).pixels.valid, 1),
            std::ranges::count(read.pixels.valid, 1));
}

}  // namespace
}  // namespace delta::imagery
