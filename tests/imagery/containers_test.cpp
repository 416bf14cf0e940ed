// NumPy files and the archives of products.
#include <cpl_vsi.h>

#include "imagery/files.h"
#include "imagery/raster_info.h"
#include "tests/support/checks.h"
#include "tests/support/rasters.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;
using testing::read_band;
using Values = std::vector<double>;

class Containers : public ::testing::Test {
 protected:
  fs::path npy(const std::string& type, const char* by_column, const char* shape, const std::string& data) const {
    const std::string header =
        "{'descr': '" + type + "', 'fortran_order': " + by_column + ", 'shape': " + shape + ", }\n";
    return folder.write("a&b.npy",
                        std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header + data);
  }

  void add_member(const char* archive, const std::string& name, const std::string& bytes) const {
    start_gdal();
    VSILFILE* file = VSIFOpenL(("/vsizip/" + (folder / archive / name).string()).c_str(), "wb");
    ASSERT_NE(file, nullptr);
    VSIFWriteL(bytes.data(), 1, bytes.size(), file);
    VSIFCloseL(file);
  }

  std::string tiff_of(int value) const {
    return testing::contents_of(testing::write_raster(
        folder / "band.tif", {.value = [=](int, int, int) { return value; }, .transform = testing::kUtmGrid}));
  }

  testing::ScratchFolder folder;
};

TEST_F(Containers, NpyIsRowsColumnsBandsInEitherOrder) {
  EXPECT_EQ(read_band(npy("|u1", "False", "(2, 3, 2)", "abcdefghijkl"), 2), (Values{'b', 'd', 'f', 'h', 'j', 'l'}));
  EXPECT_EQ(read_band(npy("|u1", "True", "(2, 3, 2)", "abcdefghijkl"), 2), (Values{'g', 'i', 'k', 'h', 'j', 'l'}));
  EXPECT_EQ(read_band(npy(">i2", "False", "(1, 2)", "\x01\x02\xff\xfe")), (Values{258, -2}));
  EXPECT_EQ(read_raster_info(npy("|i1", "False", "(1, 1)", "a")).bands[0].type, PixelType::int8);
  EXPECT_EQ(find_files({.files = {folder.path()}, .type = ImageType::npy}).files.size(), 1);
}

TEST_F(Containers, OtherNpyFilesAreRefused) {
  EXPECT_TRUE(fails_with([&] { read_raster_info(npy("<f4", "False", "(2, 2)", "short")); }, {"truncated"}));
  EXPECT_TRUE(fails_with([&] { read_raster_info(npy("|O", "False", "(1, 1)", "pickle")); }, {"'|O'"}));
  EXPECT_TRUE(fails_with([&] { read_raster_info(npy("|u1", "False", "(3,)", "abc")); }, {"shape is (3,)"}));
  EXPECT_TRUE(fails_with([&] { read_raster_info(folder.write("text.npy", "no array")); }, {"no NumPy file"}));
}

TEST_F(Containers, Landsat8GivesBandsOneToSevenAndNine) {
  std::string mtl = "  SPACECRAFT_ID = \"LANDSAT_8\"\n";
  for (int band = 1; band <= 9; ++band) {
    const std::string name = "x_B" + std::to_string(band) + ".TIF";
    mtl += "  FILE_NAME_BAND_" + std::to_string(band) + " = \"" + name + "\"\n";
    add_member("l8.zip", "x/" + name, tiff_of(10 * band));
  }
  add_member("l8.zip", "x/x_MTL.txt", mtl);
  add_member("bare.zip", "x_MTL.txt", mtl);
  const RasterInfo info = read_raster_info(folder / "l8.zip");
  ASSERT_EQ(info.bands.size(), 8);
  EXPECT_EQ(info.bands[7].name, "B9");
  EXPECT_EQ(info.georeference.transform, testing::kUtmGrid);
  EXPECT_EQ(read_band(folder / "l8.zip", 8)[0], 90);
  EXPECT_TRUE(fails_with([&] { read_raster_info(folder / "bare.zip"); }, {"bare.zip", "band 1"}));
}

TEST_F(Containers, WorldViewGivesItsImageAndRawSentinel1IsRefused) {
  add_member("wv.zip", "scene.tif", tiff_of(7));
  add_member("wv.zip", "vendor_metadata/scene.IMD", "END;");
  EXPECT_EQ(read_raster_info(folder / "wv.zip").bands.size(), 1);
  EXPECT_EQ(read_band(folder / "wv.zip")[0], 7);
  EXPECT_TRUE(fails_with([&] { find_files({.files = {folder / "wv.zip"}, .type = ImageType::sentinel1}); }, {"SNAP"}));
  EXPECT_EQ(find_files({.files = {folder.path()}, .type = ImageType::sentinel1}).files.at(0).relative, "band.tif");
}

}  // namespace
}  // namespace delta::imagery
