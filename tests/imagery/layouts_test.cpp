#include <gdal_utils.h>

#include <thread>

#include "base/interrupt.h"
#include "imagery/scenes/scene.h"
#include "tests/imagery/scenes.h"

namespace delta::testing {
namespace {

using namespace imagery;

class Layouts : public ::testing::Test {
 protected:
  std::filesystem::path vrt_of(const std::vector<std::filesystem::path>& paths) {
    std::vector<const char*> names;
    for (const auto& path : paths) names.push_back(path.c_str());
    const std::filesystem::path vrt = folder / "all.vrt";
    GDALClose(GDALBuildVRT(vrt.c_str(), static_cast<int>(names.size()), nullptr, names.data(), nullptr, nullptr));
    return vrt;
  }

  static Scene open(const std::filesystem::path& path, const std::shared_ptr<RasterCache>& cache) {
    const RasterInfo info = read_raster_info(path);
    return {info, all_bands(info, Alpha::data), {}, cache};
  }

  ScratchFolder folder;
};

TEST_F(Layouts, ABlockThatIsLargerThanTheCacheIsDecodedOnce) {
  constexpr int kBands = 40;
  constexpr int kSide = 380;
  const auto value = [](int row, int column, int band) { return 1 + row + 400 * band + column % 7; };
  const std::vector<std::vector<const char*>> layouts = {
      {"TILED=YES", "BLOCKXSIZE=368", "BLOCKYSIZE=368", "COMPRESS=ZSTD"},
      {"BLOCKYSIZE=380", "COMPRESS=ZSTD", "INTERLEAVE=BAND"}};
  for (const auto& options : layouts) {
    const auto path = write_raster(folder / "cube.tif", {.rows = kSide,
                                                         .columns = kSide,
                                                         .bands = kBands,
                                                         .type = GDT_Float32,
                                                         .value = value,
                                                         .transform = kUtmGrid,
                                                         .options = options});
    for (const std::filesystem::path& file : {path, vrt_of({path})}) {
      const auto cache = std::make_shared<RasterCache>(4 << 20);
      std::atomic<int64_t> right = 0;
      read_in_slices(open(file, cache), {0, 0, kSide, kSide}, [&](Pixels& slice) {
        const Window& at = slice.window;
        const auto expected =
            value(static_cast<int>(at.end_row()) - 1, static_cast<int>(at.end_column()) - 1, kBands - 1);
        if (slice.values.back() == static_cast<float>(expected)) right += at.area();
      });
      EXPECT_EQ(right, kSide * kSide);
      EXPECT_LT(cache->bytes_decoded(), 1.1 * kSide * kSide * kBands * sizeof(float)) << file << options[0];
    }
  }
}

TEST_F(Layouts, GroundBetweenTheSourcesOfAVrtIsKnownToBeEmpty) {
  for (const std::optional<double> nodata : {std::optional<double>(), {-1}}) {
    RasterRecipe tile{
        .rows = 64, .columns = 64, .bands = 3, .type = GDT_Int16, .nodata = nodata, .transform = kUtmGrid};
    tile.value = [](int, int, int) { return 5; };
    const auto first = write_raster(folder / "a.tif", tile);
    (*tile.transform)[0] += 900'000;
    (*tile.transform)[3] -= 900'000;
    const auto second = write_raster(folder / "b.tif", tile);
    const auto vrt = vrt_of({first, second});
    std::filesystem::remove(second);

    const auto cache = std::make_shared<RasterCache>(1 << 24);
    const Scene scene = open(vrt, cache);
    EXPECT_TRUE(scene.surely_invalid({64, 0, 80'000, 90'000}));
    EXPECT_FALSE(scene.surely_invalid({63, 63, 10, 10}));
    EXPECT_EQ(cache->bytes_decoded(), 0);
    EXPECT_FALSE(scene.surely_invalid({90'000, 90'000, 10, 10})) << "a missing source is a fault, not empty ground";
  }
}

TEST_F(Layouts, ReadingHeedsAnInterrupt) {
  const Scene scene = open(write_raster(folder / "a.tif", {}), std::make_shared<RasterCache>(1 << 20));
  const Deadline passed(std::chrono::steady_clock::now());
  EXPECT_THROW(read_in_slices(scene, {0, 0, 8, 8}, [](Pixels&) {}), Interrupted);
}

TEST_F(Layouts, NetcdfIsOpenedSilentlyOnAnyThread) {
  const auto path = write_raster(
      folder / "a.nc", {.value = [](int, int, int) { return 1; }, .driver = "netCDF", .options = {"FORMAT=NC4"}});
  ::testing::internal::CaptureStderr();
  std::jthread([&] { read_scene(path); }).join();
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

}  // namespace
}  // namespace delta::testing
