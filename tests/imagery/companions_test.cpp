// The masks, angles and previews among the files of a delivery.
#include "tests/imagery/scenes.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;
using testing::Names;
using testing::RasterRecipe;

RasterRecipe ground(int bands, GDALDataType type = GDT_UInt16, int side = 32) {
  return {.rows = side,
          .columns = side,
          .bands = bands,
          .type = type,
          .value = [](int row, int column, int band) { return (row * 37 + column * column * 11 + band * 5) % 251; },
          .transform = {{500'000, 320.0 / side, 0, 4'000'000, 0, -320.0 / side}},
          .crs = "EPSG:32633"};
}

RasterRecipe codes(int bands, GDALDataType type = GDT_Byte) {
  RasterRecipe recipe = ground(bands, type);
  recipe.value = [](int row, int, int) { return row % 3; };
  return recipe;
}

RasterRecipe picture(int side) {
  RasterRecipe recipe = ground(3, GDT_Byte, side);
  recipe.transform.reset();
  recipe.crs.clear();
  recipe.driver = "PNG";
  return recipe;
}

class Companions : public ::testing::Test {
 protected:
  void write(const std::string& name, const RasterRecipe& recipe) const {
    testing::write_raster(folder / name, recipe);
  }

  Names scenes(const fs::path& name, ImageSettings settings = {}) const {
    settings.selection.files = {folder / name};
    Names names;
    for (const FoundFile& file : find_scenes(settings, {}, Joining::all).files) {
      file.read_info();
      names.push_back(file.path.filename().string());
    }
    return names;
  }

  testing::ScratchFolder folder;
};

TEST_F(Companions, PlanetsMasksAreLeftOutOfFoldersGlobsMosaicsAndArchives) {
  Names images;
  for (const std::string scene : {"20230601_101010_12_2484_3B_", "20230601_101012_40_24af_3B_"}) {
    images.push_back(scene + "AnalyticMS_SR_8b_clip.tif");
    write("in/" + images.back(), ground(8));
    write("in/" + scene + "udm2_clip.tif", codes(8));
  }
  const testing::CapturedLog log;
  EXPECT_EQ(scenes("in"), images);
  EXPECT_TRUE(testing::mentions(log.text(), {"Leaving out", "udm2", "images.stack"}));
  EXPECT_EQ(scenes("in/*.tif"), images);
  EXPECT_EQ(scenes("in/*udm2*").size(), 2u);
  EXPECT_EQ(scenes("in", {.stack = false}).size(), 4u);
  EXPECT_EQ(testing::read_scene(folder / "in", {.mosaic = true}).at(1, 0), 37);
  EXPECT_EQ(scenes(testing::pack(folder / "in", ".zip")), images);
}

TEST_F(Companions, AnUnknownVendorsAreKnownByWhatTheyHold) {
  write("in/acme_0042_ms.tif", ground(4));
  write("in/acme_0042_xq.tif", codes(1));
  write("in/acme_0042_xr.tif", codes(4, GDT_UInt16));
  RasterRecipe angles = ground(2, GDT_Float32);
  angles.value = [](int row, int column, int) { return 30 + 0.01 * row + 0.02 * column; };
  write("in/acme_0042_geo.tif", angles);
  write("in/acme_0042.png", picture(8));
  write("in/acme_0042_look.tif", ground(3, GDT_Byte));
  RasterRecipe described = ground(2);
  described.band_names = {"sun zenith", "sun azimuth"};
  write("in/extra/acme_0042_z.tif", described);
  EXPECT_EQ(scenes("in"), Names{"acme_0042_ms.tif"});
}

TEST_F(Companions, ThoseOfBandFilesAndOfTilesAreLeftOut) {
  for (const char* name : {"VV", "VH", "inc_map", "area"})
    write(std::string("rtc/S1A_IW_20200101T000000_RTC30_") + name + ".tif", ground(1, GDT_Float32));
  write("rtc/S1A_IW_20200101T000000_RTC30_ls_map.tif", codes(1));
  write("rtc/S1A_IW_20200101T000000_RTC30_rgb.png", picture(32));
  EXPECT_EQ(testing::read_scene(folder / "rtc").names, (Names{"VV", "VH"}));

  const std::string hls = "hls/HLS.L30.T33TUL.2023150T100031.v2.0.";
  for (const char* name : {"B04", "B05", "SZA"}) write(hls + name + ".tif", ground(1, GDT_Int16));
  write(hls + "Fmask.tif", codes(1));
  write(hls + "png", picture(16));
  EXPECT_EQ(testing::read_scene(folder / "hls").names, (Names{"B04", "B05"}));

  write("maxar/21MAR18021224-M2AS_R1C1-505570424020_01_P001.TIF", ground(4));
  write("maxar/21MAR18021224-M2AS-505570424020_01_P001-BROWSE.PNG", picture(8));
  EXPECT_EQ(scenes("maxar").size(), 1u);
}

TEST_F(Companions, ALayerOfBytesThatIsNamedAfterARicherImageIsLeftOut) {
  write("in/s_20200101.tif", ground(4));
  write("in/s_20200101_cldp.tif", ground(1, GDT_Byte));
  EXPECT_EQ(scenes("in"), Names{"s_20200101.tif"});
}

TEST_F(Companions, CalmWaterSnowCloudAndSmoothTerrainAreImages) {
  RasterRecipe calm = ground(3, GDT_Byte);
  calm.value = [](int row, int column, int) { return 20 + (row + column * column) % 6; };
  for (const char* name : {"pre_002", "summer", "clear/tile_1", "site_7"})
    write(std::string("in/") + name + ".tif", ground(3, GDT_Byte));
  for (const char* name : {"post_002", "winter", "cloud/tile_1", "area_7"})
    write(std::string("in/") + name + ".tif", calm);
  EXPECT_EQ(scenes("in").size(), 8u);

  RasterRecipe terrain = ground(1, GDT_Float32);
  terrain.value = [](int row, int column, int) { return 300 + 0.5 * row + 0.21 * column; };
  write("heights/a_1_dsm.tif", ground(1, GDT_Float32));
  write("heights/a_1_dtm.tif", terrain);
  EXPECT_EQ(scenes("heights").size(), 2u);
}

TEST_F(Companions, ASmallPictureBesideALargeOneIsAPreviewOnlyIfItsNameSaysSo) {
  for (const char* name : {"site_north", "img_1", "bay_2020"}) write(std::string("in/") + name + ".png", picture(32));
  for (const char* name : {"site_south", "img_1_a", "bay_area_2020", "img_1_thumb"})
    write(std::string("in/") + name + ".png", picture(8));
  EXPECT_EQ(scenes("in"), (Names{"bay_2020.png", "bay_area_2020.png", "img_1.png", "img_1_a.png", "site_north.png",
                                 "site_south.png"}));
  write("same/ortho.tif", ground(3, GDT_Byte));
  write("same/ortho.png", picture(8));
  EXPECT_EQ(scenes("same"), Names{"ortho.tif"});
}

TEST_F(Companions, AFolderOfOrdinaryChipsLosesNone) {
  RasterRecipe elsewhere = codes(1);
  (*elsewhere.transform)[0] += 1000;
  write("in/clear_001.tif", ground(3));
  write("in/cloud_001.tif", ground(3));
  RasterRecipe blank = ground(3);
  blank.value = [](int, int, int) { return 7; };
  write("in/blank_001.tif", blank);
  write("in/height_001.tif", ground(1, GDT_Float32));
  write("in/lake_001.tif", elsewhere);
  write("in/photo_1.png", picture(32));
  write("in/photo_2.png", picture(8));
  write("in/photo_1_2.png", picture(8));
  write("in/beach.png", picture(32));
  write("in/forest.png", picture(8));
  write("in/area_1.png", picture(8));
  write("in/aerial.tif", ground(3, GDT_Byte, 16));
  write("in/satellite.tif", ground(4));
  EXPECT_EQ(scenes("in").size(), 13u);
}

}  // namespace
}  // namespace delta::imagery
