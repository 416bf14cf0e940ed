#include <tiffio.h>

#include <array>

#include "imagery/labels/labels.h"
#include "tests/imagery/scenes.h"

namespace delta::testing {
namespace {

using namespace imagery;
using Values = std::vector<float>;

class Picture : public ::testing::Test {
 protected:
  static double counting(int row, int column, int) { return row * 3 + column; }

  ScratchFolder folder;
};

TEST_F(Picture, AColourTableGivesItsColoursInEveryFormat) {
  for (const std::string driver : {"GTiff", "PNG", "GIF", "BMP"}) {
    const auto path = write_raster(
        folder / ("a." + driver),
        {.rows = 1, .columns = 3, .value = counting, .palette = {0x102030, 0xff0001, 0x00fe07}, .driver = driver});
    EXPECT_EQ(read_scene(path).pixels.values, (Values{16, 32, 48, 255, 0, 1, 0, 254, 7})) << driver;
    EXPECT_EQ(read_scene(path, {.bands = {3, 1}}).pixels.values, (Values{48, 16, 1, 255, 7, 0}));
    EXPECT_EQ(read_scene(path, {.reading = {.expand_palette = false}}).pixels.values, (Values{0, 1, 2}));
  }
}

TEST_F(Picture, ANodataIndexAndTransparentColoursAreInvalid) {
  RasterRecipe recipe{
      .rows = 1, .columns = 3, .value = counting, .nodata = 1, .palette = {0x102030, 0xff0001, 0x00fe07}};
  EXPECT_EQ(read_scene(write_raster(folder / "a.tif", recipe)).pixels.valid, (std::vector<uint8_t>{1, 0, 1}));
  recipe.nodata.reset();
  recipe.driver = "PNG";
  recipe.adjust = [](GDALDatasetH file) {
    const GDALColorEntry clear{9, 9, 9, 0};
    for (const int index : {0, 2})
      GDALSetColorEntry(GDALGetRasterColorTable(GDALGetRasterBand(file, 1)), index, &clear);
  };
  EXPECT_EQ(read_scene(write_raster(folder / "a.png", recipe)).pixels.valid, (std::vector<uint8_t>{0, 1, 0}));
}

TEST_F(Picture, GreysStayOneBandAndWhiteIsZeroIsInverted) {
  RasterRecipe recipe{.rows = 1, .columns = 3, .value = counting, .palette = {0x505050, 0x070707, 0xffffff}};
  EXPECT_EQ(read_scene(write_raster(folder / "greys.tif", recipe)).pixels.values, (Values{80, 7, 255}));
  recipe.palette.clear();
  recipe.options = {"PHOTOMETRIC=MINISWHITE"};
  EXPECT_EQ(read_scene(write_raster(folder / "8.tif", recipe)).pixels.values, (Values{255, 254, 253}));
  recipe.type = GDT_UInt16;
  EXPECT_EQ(read_scene(write_raster(folder / "16.tif", recipe)).pixels.values, (Values{65535, 65534, 65533}));
}

void set_orientation(const std::filesystem::path& path, int tag) {
  TIFF* file = TIFFOpen(path.c_str(), "r+");
  TIFFSetField(file, TIFFTAG_ORIENTATION, tag);
  TIFFRewriteDirectory(file);
  TIFFClose(file);
}

TEST_F(Picture, EachOrientationIsShownAsTheTiffStandardSays) {
  const std::array<Values, 8> shown = {Values{0, 1, 2, 3, 4, 5}, {2, 1, 0, 5, 4, 3}, {5, 4, 3, 2, 1, 0},
                                       {3, 4, 5, 0, 1, 2},       {0, 3, 1, 4, 2, 5}, {3, 0, 4, 1, 5, 2},
                                       {5, 2, 4, 1, 3, 0},       {2, 5, 1, 4, 0, 3}};
  for (int tag = 1; tag <= 8; ++tag) {
    const auto path =
        write_raster(folder / (std::to_string(tag) + ".tif"), {.rows = 2, .columns = 3, .value = counting});
    set_orientation(path, tag);
    const Read scene = read_scene(path);
    EXPECT_EQ(scene.info.size.rows, tag < 5 ? 2 : 3);
    EXPECT_EQ(scene.pixels.values, shown.at(tag - 1)) << tag;

    const LabelRaster labels(read_label_info(path), LabelEncoding::index, {}, {},
                             std::make_shared<RasterCache>(1 << 20));
    std::vector<LabelCode> codes;
    labels.read_codes(whole(scene.info.size), codes);
    EXPECT_EQ(Values(codes.begin(), codes.end()), shown.at(tag - 1)) << "as labels, " << tag;
  }
}

TEST_F(Picture, APhotographIsTurnedByItsExifTagUnlessItIsGeoreferenced) {
  RasterRecipe recipe{.rows = 304, .columns = 600, .bands = 3, .driver = "JPEG"};
  recipe.value = [](int row, int column, int) { return row < 32 && column < 32 ? 200 : 50; };
  recipe.adjust = [](GDALDatasetH file) { GDALSetMetadataItem(file, "EXIF_Orientation", "6", nullptr); };
  const Read turned = read_scene(write_raster(folder / "a.jpg", recipe));
  EXPECT_EQ(turned.info.size, (Size{600, 304}));
  EXPECT_NEAR(turned.at(5, 298), 200, 3);
  EXPECT_NEAR(turned.at(5, 5), 50, 3);
  recipe.transform = kUtmGrid;
  EXPECT_NEAR(read_scene(write_raster(folder / "b.jpg", recipe)).at(5, 5), 200, 3);
}

}  // namespace
}  // namespace delta::testing
