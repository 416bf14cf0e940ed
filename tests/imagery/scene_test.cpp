#include "imagery/scenes/scene.h"

#include <sys/resource.h>

#include <cmath>
#include <limits>
#include <thread>

#include "imagery/rasters/raster_cache.h"
#include "imagery/scenes/band_statistics.h"
#include "tests/support/checks.h"
#include "tests/support/rasters.h"
#include "tests/support/sharing_threads.h"

namespace delta::imagery {
namespace {

using testing::fails_with;
using testing::RasterRecipe;
using Floats = std::vector<float>;
using Mask = std::vector<uint8_t>;

// The search for fill around the pattern's zeros would be counted among the decoded bytes.
const ValidityRules kAllValid{.nodata_value = {NodataValue::Source::none}};

double pattern(int row, int column, int band) { return (row * 7 + column * 13 + band * 31 + row * column) % 251; }

class Scenes : public ::testing::Test {
 protected:
  std::filesystem::path write(const RasterRecipe& recipe, const std::string& name = "scene.tif") {
    return write_raster(folder / name, recipe);
  }

  Scene open(const std::filesystem::path& path, const ValidityRules& rules = {},
             const std::vector<BandChoice>& bands = {}) {
    const RasterInfo info = read_raster_info(path);
    return {info, choose_bands(info, bands, rules.alpha), rules, cache};
  }

  static Pixels read(const Scene& scene, std::optional<Window> window = {}) {
    Pixels pixels;
    scene.read(window.value_or(whole(scene.size())), pixels);
    return pixels;
  }

  // One row, from each pixel's bands.
  static RasterRecipe row_of(GDALDataType type, const std::vector<std::vector<double>>& pixels) {
    return {.rows = 1,
            .columns = static_cast<int>(pixels.size()),
            .bands = static_cast<int>(pixels[0].size()),
            .type = type,
            .value = [=](int, int column, int band) { return pixels[column][band]; }};
  }

  static bool holds_pattern(const Scene& scene, const Window& window) { return is_pattern(scene, read(scene, window)); }

  static bool is_pattern(const Scene& scene, const Pixels& pixels) {
    const Window& window = pixels.window;
    for (int index = 0; index < window.area(); ++index) {
      const auto row = static_cast<int>(window.row + index / window.columns);
      const auto column = static_cast<int>(window.column + index % window.columns);
      const bool inside = row >= 0 && column >= 0 && row < scene.size().rows && column < scene.size().columns;
      if (pixels.valid[index] != inside) return false;
      for (int band = 0; band < scene.band_count(); ++band) {
        if (pixels.values[index * scene.band_count() + band] != (inside ? pattern(row, column, band) : 0)) return false;
      }
    }
    return true;
  }

  testing::ScratchFolder folder;
  std::shared_ptr<RasterCache> cache = std::make_shared<RasterCache>(16 << 20);
};

TEST_F(Scenes, WindowsCrossBlocksAndBordersInEveryLayout) {
  RasterRecipe recipe{.rows = 300, .columns = 290, .bands = 3, .value = pattern};
  const Scene strips = open(write(recipe, "strips.tif"));
  recipe.options = {"TILED=YES", "BLOCKXSIZE=48", "BLOCKYSIZE=32", "INTERLEAVE=BAND", "COMPRESS=LZW"};
  const Scene tiles = open(write(recipe, "tiles.tif"));
  recipe.options = {};
  recipe.driver = "PNG";
  for (const Scene& scene : {strips, tiles, open(write(recipe, "scene.png"))}) {
    for (const Window window : {Window{240, 230, 80, 80}, Window{-5, -7, 20, 20}, Window{400, 0, 3, 3}}) {
      EXPECT_TRUE(holds_pattern(scene, window)) << scene.path();
    }
  }
  EXPECT_EQ(testing::names_in(folder.path()), (std::vector<std::string>{"scene.png", "strips.tif", "tiles.tif"}));
}

TEST_F(Scenes, EveryPixelTypeIsRead) {
  for (const GDALDataType type : {GDT_Int16, GDT_Int32, GDT_Int64, GDT_Float32, GDT_Float64}) {
    EXPECT_EQ(read(open(write(row_of(type, {{-300}, {7}})))).values, (Floats{-300, 7})) << type;
  }
  EXPECT_EQ(read(open(write(row_of(GDT_UInt64, {{0x1p63}})))).values, Floats{0x1p63F});

  RasterRecipe signed_bytes = row_of(GDT_Byte, {{0xFE}, {0x80}, {5}});
  signed_bytes.options = {"PIXELTYPE=SIGNEDBYTE"};
  signed_bytes.nodata = -128;
  const Pixels pixels = read(open(write(signed_bytes)));
  EXPECT_EQ(pixels.values, (Floats{-2, 0, 5}));
  EXPECT_EQ(pixels.valid, (Mask{1, 0, 1}));

  const RasterRecipe complex{.rows = 1, .columns = 1, .type = GDT_CInt16, .adjust = [](GDALDatasetH dataset) {
                               GDALFillRaster(GDALGetRasterBand(dataset, 1), 3, -4);
                             }};
  EXPECT_EQ(read(open(write(complex))).values, Floats{5});
}

TEST_F(Scenes, ZeroIsNodataOnlyInAllBandsAndAnotherValueInAny) {
  RasterRecipe recipe = row_of(GDT_UInt16, {{0, 0}, {0, 9}, {9, 9}});
  recipe.nodata = 0;
  const auto path = write(recipe);
  EXPECT_EQ(read(open(path)).valid, (Mask{0, 1, 1}));
  EXPECT_EQ(read(open(path, {.nodata_rule = NodataRule::any})).valid, (Mask{0, 0, 1}));
  EXPECT_EQ(read(open(path, {.nodata_value = {NodataValue::Source::none}})).valid, (Mask{1, 1, 1}));
  EXPECT_EQ(read(open(path, {.nodata_value = {NodataValue::Source::given, 9}})).valid, (Mask{1, 0, 0}));
  EXPECT_EQ(read(open(path, {.nodata_value = {NodataValue::Source::given, 65536}})).valid, (Mask{1, 1, 1}));
}

TEST_F(Scenes, NodataIsComparedAsTheFileStoresItAndBeforeScaling) {
  RasterRecipe recipe = row_of(GDT_Float32, {{0.1}, {3000}, {std::numeric_limits<float>::lowest()}});
  recipe.adjust = [](GDALDatasetH dataset) {
    GDALSetRasterScale(GDALGetRasterBand(dataset, 1), 0.0001);
    GDALSetRasterOffset(GDALGetRasterBand(dataset, 1), -0.1);
  };
  const auto path = write(recipe);
  const Pixels pixels = read(open(path, {.nodata_value = {NodataValue::Source::given, 0.1}}));
  EXPECT_EQ(pixels.valid, (Mask{0, 1, 0})) << "the lowest float is fill, declared or not";
  EXPECT_FLOAT_EQ(pixels.values[1], 0.2F);
  EXPECT_EQ(read(open(path, {.nodata_value = {NodataValue::Source::given, -3.40282e38}})).valid, (Mask{1, 1, 0}));
}

TEST_F(Scenes, ValuesThatAreNotFiniteAreMaskedAndCounted) {
  const Pixels pixels =
      read(open(write(row_of(GDT_Float64, {{NAN, 1}, {1, -INFINITY}, {1e300, 1}, {-12, -20}, {1, 2}, {3, 4}}))));
  EXPECT_EQ(pixels.valid, (Mask{0, 0, 0, 1, 1, 1}));
  EXPECT_EQ(pixels.values, (Floats{0, 0, 0, 0, 0, 0, -12, -20, 1, 2, 3, 4}));
  EXPECT_EQ(pixels.not_finite, 3);
}

TEST_F(Scenes, AMaskBandIsHonoured) {
  RasterRecipe recipe = row_of(GDT_Byte, {{4}, {5}});
  recipe.adjust = [](GDALDatasetH dataset) {
    GDALCreateDatasetMaskBand(dataset, GMF_PER_DATASET);
    uint8_t mask[] = {0, 255};
    ASSERT_EQ(
        GDALRasterIO(GDALGetMaskBand(GDALGetRasterBand(dataset, 1)), GF_Write, 0, 0, 2, 1, mask, 2, 1, GDT_Byte, 0, 0),
        CE_None);
  };
  EXPECT_EQ(read(open(write(recipe))).valid, (Mask{0, 1}));
}

TEST_F(Scenes, AnAlphaBandIsAMaskOnlyIfItLooksLikeOne) {
  RasterRecipe recipe{.rows = 40, .columns = 40, .bands = 4, .options = {"PHOTOMETRIC=RGB", "ALPHA=YES"}};
  recipe.value = [](int row, int column, int band) { return row < 30 ? 0 : pattern(row, column, band); };
  EXPECT_EQ(judge_alpha({read_raster_info(write(recipe, "infrared.tif"))}, cache), Alpha::data);
  recipe.value = [](int row, int column, int band) {
    return band < 3 ? pattern(row, column, band) : row < 30 ? 0 : 255;
  };
  const auto path = write(recipe);
  EXPECT_EQ(judge_alpha({read_raster_info(path)}, cache), Alpha::mask);

  const Scene masked = open(path, {.alpha = Alpha::mask});
  EXPECT_EQ(masked.band_count(), 3);
  EXPECT_EQ(read(masked, Window{29, 0, 2, 1}).valid, (Mask{0, 1}));
  EXPECT_EQ(read(open(path, {.alpha = Alpha::data}), Window{29, 0, 2, 1}).valid, (Mask{1, 1}));
}

TEST_F(Scenes, BandsAreChosenByNumberOrName) {
  RasterRecipe recipe = row_of(GDT_Byte, {{1, 2, 3}});
  recipe.band_names = {"red", "green", "NIR"};
  const auto path = write(recipe);
  EXPECT_EQ(read(open(path, {}, {"nir", 1})).values, (Floats{3, 1}));
  EXPECT_TRUE(fails_with([&] { open(path, {}, {"gren"}); }, {"scene.tif", "'green'"}));
  EXPECT_TRUE(fails_with([&] { open(path, {}, {4}); }, {"band 4", "3 data bands"}));
}

TEST_F(Scenes, ATruncatedFileIsAnErrorAndNeverZeros) {
  const std::pair<const char*, std::vector<const char*>> kinds[] = {{"GTiff", {}},
                                                                    {"GTiff", {"COMPRESS=DEFLATE"}},
                                                                    {"GTiff", {"COMPRESS=JPEG", "TILED=YES"}},
                                                                    {"PNG", {}},
                                                                    {"JPEG", {}},
                                                                    {"ENVI", {}}};
  int serial = 0;
  for (const auto& [driver, options] : kinds) {
    const std::string name = "cut" + std::to_string(serial++) + ".dat";
    const auto path =
        write({.rows = 200, .columns = 200, .bands = 3, .value = pattern, .driver = driver, .options = options}, name);
    std::filesystem::resize_file(path, std::filesystem::file_size(path) * 3 / 4);
    EXPECT_TRUE(fails_with([&] { read(open(path)); }, {name})) << driver;
  }
  EXPECT_TRUE(fails_with([&] { open(folder.write("text.tif", "no raster")); }, {"text.tif", "as a raster"}));
}

TEST_F(Scenes, AFileThatDecodesOnlyFromTheTopIsDecodedAtMostTwiceHoweverSmallTheCache) {
  const int64_t capacity = 140'000;
  cache = std::make_shared<RasterCache>(capacity);
  const Scene scene =
      open(write({.rows = 1024, .columns = 512, .value = pattern, .driver = "PNG"}, "scene.png"), kAllValid);
  for (int round = 0; round < 3; ++round) {
    for (const int row : {900, 10, 600, 300}) EXPECT_TRUE(holds_pattern(scene, {row, 250, 10, 10}));
  }
  EXPECT_LE(cache->bytes_decoded(), 2 * 1024 * 512);
  EXPECT_LE(cache->bytes_in_memory(), capacity);
}

TEST_F(Scenes, ManyThreadsReadOneWindowAndDecodeEachBlockOnce) {
  const testing::SharingThreads threads(40);
  const std::pair<const char*, std::vector<const char*>> kinds[] = {
      {"GTiff", {"TILED=YES", "COMPRESS=DEFLATE"}}, {"GTiff", {"COMPRESS=LZW"}}, {"PNG", {}}};
  for (const auto& [driver, options] : kinds) {
    cache = std::make_shared<RasterCache>(16 << 20);
    const Scene scene =
        open(write({.rows = 800, .columns = 600, .bands = 3, .value = pattern, .driver = driver, .options = options}));
    Pixels pixels{{-3, 5, 810, 600}, Floats(810 * 600 * 3, -1), Mask(810 * 600, 2)};
    read_in_slices(scene, pixels.window, [&](const Pixels& slice) { copy_pixels(slice, pixels); });
    EXPECT_TRUE(is_pattern(scene, pixels)) << driver;
    EXPECT_EQ(cache->bytes_decoded(), 800 * 600 * 3) << driver;
  }
}

TEST_F(Scenes, ChosenBandsOfInterleavedTiffsAreThoseThatGdalReads) {
  const std::pair<GDALDataType, std::vector<const char*>> kinds[] = {
      {GDT_Byte, {"COMPRESS=LZW", "TILED=YES", "BLOCKXSIZE=48", "BLOCKYSIZE=80"}},
      {GDT_Byte, {"COMPRESS=DEFLATE", "TILED=YES", "BLOCKXSIZE=512", "BLOCKYSIZE=16"}},
      {GDT_Int16, {"COMPRESS=DEFLATE", "TILED=YES", "PREDICTOR=2", "ENDIANNESS=BIG"}},
      {GDT_UInt16, {"COMPRESS=DEFLATE", "NBITS=12"}},
      {GDT_UInt16, {"COMPRESS=DEFLATE", "TILED=YES", "SPARSE_OK=TRUE"}},
      {GDT_Float32, {"COMPRESS=ZSTD", "PREDICTOR=3", "BLOCKYSIZE=7"}},
      {GDT_Float32, {"COMPRESS=DEFLATE", "NBITS=16"}},
      {GDT_Float64, {"COMPRESS=DEFLATE", "BLOCKYSIZE=300"}}};
  const auto value = [](int row, int column, int band) {
    return row < 256 || column < 256 ? pattern(row, column, band) : 0;
  };
  for (const auto& [type, options] : kinds) {
    const auto path =
        write({.rows = 260, .columns = 270, .bands = 3, .type = type, .value = value, .options = options});
    for (const std::vector<int>& bands : {std::vector{0, 1, 2}, {2, 0}, {0, 0, 2}}) {
      const Pixels pixels = read(Scene(read_raster_info(path), bands, {}, cache));
      Floats expected(pixels.values.size());
      for (size_t place = 0; place < bands.size(); ++place) {
        const std::vector<double> band = testing::read_band(path, bands[place] + 1);
        for (size_t at = 0; at < band.size(); ++at) expected[at * bands.size() + place] = static_cast<float>(band[at]);
      }
      EXPECT_TRUE(pixels.values == expected) << options[0] << " " << options[1];
    }
  }
}

TEST_F(Scenes, OneTallCompressedStripDecodesOnlyFromTheTop) {
  const auto is_sequential = [&](const char* strip) {
    return read_raster_info(write({.rows = 3000, .value = pattern, .options = {"COMPRESS=DEFLATE", strip}})).sequential;
  };
  EXPECT_TRUE(is_sequential("BLOCKYSIZE=3000"));
  EXPECT_FALSE(is_sequential("BLOCKYSIZE=1"));
}

TEST_F(Scenes, StripsTooWideForTheCacheAreDecodedOnce) {
  cache = std::make_shared<RasterCache>(300'000);
  const Scene scene =
      open(write({.rows = 512, .columns = 2048, .value = pattern, .options = {"COMPRESS=DEFLATE"}}), kAllValid);
  for (const Window& window : cut_into_windows(whole(scene.size()), {512, 256}))
    EXPECT_TRUE(holds_pattern(scene, window));
  EXPECT_EQ(cache->bytes_decoded(), 512 * 2048);
}

TEST_F(Scenes, CompressedTilesAreDecodedOnceWhereRevisitsAreExpected) {
  cache = std::make_shared<RasterCache>(140'000);
  cache->expect_revisits();
  const Scene scene = open(
      write({.rows = 512, .columns = 768, .value = pattern, .options = {"TILED=YES", "COMPRESS=DEFLATE"}}), kAllValid);
  for (int round = 0; round < 3; ++round) EXPECT_TRUE(holds_pattern(scene, whole(scene.size())));
  EXPECT_TRUE(holds_pattern(scene, {250, 240, 16, 30}));
  EXPECT_EQ(cache->bytes_decoded(), 512 * 768);
  EXPECT_LE(cache->bytes_in_memory(), 140'000);
}

TEST_F(Scenes, ThousandsOfScenesAreReadFromSeveralThreadsWithFewOpenFiles) {
  const RasterInfo info = read_raster_info(write({.value = pattern}));
  std::vector<Scene> scenes;
  for (int index = 0; index < 2000; ++index) scenes.emplace_back(info, std::vector{0}, ValidityRules{}, cache);
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit few{256, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &few);
  const auto read_all = [&] {
    for (const Scene& scene : scenes) ASSERT_TRUE(holds_pattern(scene, {0, 0, 2, 2}));
  };
  std::thread other(read_all);
  read_all();
  other.join();
  setrlimit(RLIMIT_NOFILE, &before);
}

TEST_F(Scenes, EmptyPartsOfASparseFileAreKnownWithoutDecoding) {
  RasterRecipe recipe{.rows = 100'000, .columns = 100'000, .nodata = 0, .options = {"TILED=YES", "SPARSE_OK=TRUE"}};
  recipe.adjust = [](GDALDatasetH dataset) {
    uint8_t island = 9;
    ASSERT_EQ(
        GDALRasterIO(GDALGetRasterBand(dataset, 1), GF_Write, 70'000, 60'000, 1, 1, &island, 1, 1, GDT_Byte, 0, 0),
        CE_None);
  };
  const auto path = write(recipe);
  EXPECT_TRUE(open(path).surely_invalid({0, 0, 5000, 5000}));
  EXPECT_FALSE(open(path).surely_invalid({59'000, 69'000, 2000, 2000}));
  EXPECT_FALSE(open(path, {.nodata_value = {NodataValue::Source::none}}).surely_invalid({0, 0, 10, 10}));
  EXPECT_EQ(cache->bytes_decoded(), 0);
}

TEST_F(Scenes, StatisticsLeaveOutInvalidPixelsAndSurviveALargeMean) {
  BandStatistics statistics(1);
  statistics.add(read(open(write(row_of(GDT_Float32, {{NAN}, {1e7 + 2}, {1e7 + 4}}), "a.tif"))));
  statistics.add(read(open(write(row_of(GDT_Float32, {{1e7 + 4}, {1e7 + 2}}), "b.tif"))));
  EXPECT_EQ(statistics.count(), 4);
  EXPECT_EQ(statistics.mean(0), 1e7 + 3);
  EXPECT_EQ(statistics.deviation(0), 1);
  EXPECT_EQ(statistics.minimum(0), 1e7 + 2);
}

TEST_F(Scenes, RealRastersInUnusualFormsReadAsGdalReadsThem) {
  if (testing::real_data().empty()) GTEST_SKIP() << "DELTA_TEST_DATA is not set";
  for (const char* name : {"RGB.byte.tif", "RGB.byte.gcp.vrt", "RGBA.uint16.tif", "bigendian_uint16.tif", "cogeo.tif",
                           "envi_bil.img", "float_nan.tif", "float_raster_with_nodata.tif", "goes.tif", "lossless.jp2",
                           "png_worldfile.png", "rotated.tif"}) {
    const auto path = testing::real_data() / "rasters" / name;
    const Scene scene = open(path);
    const Pixels pixels = read(scene);
    const std::vector<double> expected = testing::read_band(path);
    int64_t equal = 0;
    for (size_t index = 0; index < expected.size(); ++index) {
      equal += pixels.valid[index] != 0 && pixels.values[index * scene.band_count()] == expected[index];
    }
    EXPECT_GT(equal, 0) << name;
    EXPECT_EQ(equal, std::count(pixels.valid.begin(), pixels.valid.end(), 1)) << name;
  }
  EXPECT_TRUE(
      fails_with([&] { open(testing::real_data() / "rasters/RGB.nc"); }, {"3 subdatasets", "images.subdatasets"}));
}

}  // namespace
}  // namespace delta::imagery
