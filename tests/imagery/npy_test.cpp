// NumPy files.
#include "imagery/rasters/raster_info.h"
#include "imagery/search/files.h"
#include "tests/support/checks.h"
#include "tests/support/rasters.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;
using testing::read_band;
using Values = std::vector<double>;

class Npy : public ::testing::Test {
 protected:
  fs::path npy(const std::string& type, const char* by_column, const char* shape, const std::string& data) const {
    const std::string header =
        "{'descr': '" + type + "', 'fortran_order': " + by_column + ", 'shape': " + shape + ", }\n";
    return folder.write("a&b.npy",
                        std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header + data);
  }

  testing::ScratchFolder folder;
};

TEST_F(Npy, IsRowsColumnsBandsInEitherOrder) {
  EXPECT_EQ(read_band(npy("|u1", "False", "(2, 3, 2)", "abcdefghijkl"), 2), (Values{'b', 'd', 'f', 'h', 'j', 'l'}));
  EXPECT_EQ(read_band(npy("|u1", "True", "(2, 3, 2)", "abcdefghijkl"), 2), (Values{'g', 'i', 'k', 'h', 'j', 'l'}));
  EXPECT_EQ(read_band(npy(">i2", "False", "(1, 2)", "\x01\x02\xff\xfe")), (Values{258, -2}));
  EXPECT_EQ(read_raster_info(npy("|i1", "False", "(1, 1)", "a")).bands[0].type, PixelType::int8);
  EXPECT_EQ(find_files({.files = {folder.path()}, .type = ImageType::npy}).files.size(), 1);
}

TEST_F(Npy, OtherFilesAreRefused) {
  EXPECT_TRUE(fails_with([&] { read_raster_info(npy("<f4", "False", "(2, 2)", "short")); }, {"truncated"}));
  EXPECT_TRUE(fails_with([&] { read_raster_info(npy("|O", "False", "(1, 1)", "pickle")); }, {"'|O'"}));
  EXPECT_TRUE(fails_with([&] { read_raster_info(npy("|u1", "False", "(3,)", "abc")); }, {"shape is (3,)"}));
  EXPECT_TRUE(fails_with([&] { read_raster_info(folder.write("text.npy", "no array")); }, {"no NumPy file"}));
}

}  // namespace
}  // namespace delta::imagery
