#include "imagery/maps/map_writer.h"

#include <cpl_conv.h>
#include <cpl_string.h>
#include <sys/resource.h>

#include <cmath>
#include <csignal>

#include "base/files/places.h"
#include "imagery/pictures/picture.h"
#include "tests/support/checks.h"
#include "tests/support/rasters.h"
#include "tests/support/sharing_threads.h"

namespace delta::imagery {
namespace {

using testing::fails_with;
using testing::names_in;
using testing::RasterRecipe;
using testing::read_band;
using Names = std::vector<std::string>;

ClassTable classes_of(const std::vector<int64_t>& values) {
  std::vector<ClassDeclaration> declarations;
  for (const int64_t value : values) declarations.push_back({.value = value});
  return make_class_table(declarations);
}

class Maps : public ::testing::Test {
 protected:
  // Writes a map on the grid of an image made from `recipe`, and opens both.
  std::pair<GdalDataset, GdalDataset> map_like(const RasterRecipe& recipe) {
    const testing::ScratchFolder inputs;
    const RasterInfo image = read_raster_info(write_raster(inputs / "image.tif", recipe));
    MapWriter(path, image.size, image.georeference, classes_of({1, 2})).commit();
    GdalDataset source = open_raster(image.path);
    GDALGetSpatialRef(source.get());  // while its sidecar is still there
    return {std::move(source), open_raster(path)};
  }

  testing::ScratchFolder folder;
  std::filesystem::path path = folder / "map.tif";
};

TEST(Classes, AreSortedNamedAndColouredAndChecked) {
  const ClassTable table = make_class_table({{.value = 80}, {.value = 10, .name = "water"}});
  EXPECT_EQ(table, (ClassTable{{10, "water", 0x2166c4}, {80, "class 80", table[1].color}}));
  EXPECT_TRUE(fails_with([] { classes_of({3, 3}); }, {"class 3 is declared twice"}));
  EXPECT_TRUE(fails_with(
      [] {
        make_class_table({{.value = 1, .weight = 2}, {.value = 2}});
      },
      {"class 2 has no weight"}));
}

TEST_F(Maps, AMapIsACogOfTheUsersValuesWithColoursNamesAndOverviews) {
  folder.write("map.tif.aux.xml", "<PAMDataset><Metadata><MDI key=\"STALE\">1</MDI></Metadata></PAMDataset>");
  folder.write("map.tif.ovr", "stale");
  const Size size{530, 700};
  MapWriter writer(path, size, {}, make_class_table({{10, "forêt & <bush>", 0x00ff00}, {80, "water", 0x0000ff}}));
  std::vector<double> expected(size.area(), 255);
  for (const Window& window : cut_into_windows(whole(size), {190, 333})) {
    std::vector<int32_t> classes;
    for (int64_t index = 0; window.column != 333 && index < window.area(); ++index) {
      classes.push_back(static_cast<int32_t>(index % 3) - 1);
      expected[(window.row + index / window.columns) * size.columns + window.column + index % window.columns] =
          std::array{255, 10, 80}[index % 3];
    }
    writer.write(window, classes);
  }
  EXPECT_FALSE(std::filesystem::exists(path));
  writer.commit();

  EXPECT_TRUE(read_band(path) == expected);
  const GdalDataset map = open_raster(path);
  GDALRasterBandH band = GDALGetRasterBand(map.get(), 1);
  EXPECT_STREQ(GDALGetMetadataItem(map.get(), "LAYOUT", "IMAGE_STRUCTURE"), "COG");
  EXPECT_EQ(GDALGetMetadataItem(map.get(), "STALE", nullptr), nullptr);
  EXPECT_EQ(GDALGetColorEntry(GDALGetRasterColorTable(band), 80)->c3, 255);
  EXPECT_STREQ(GDALGetRasterCategoryNames(band)[10], "forêt & <bush>");
  EXPECT_STREQ(GDALRATGetValueAsString(GDALGetDefaultRAT(band), 1, 1), "water");

  ASSERT_EQ(GDALGetOverviewCount(band), 1);
  std::vector<uint8_t> overview(size.area() / 4);
  ASSERT_EQ(GDALRasterIO(GDALGetOverview(band, 0), GF_Read, 0, 0, 350, 265, overview.data(), 350, 265, GDT_Byte, 0, 0),
            CE_None);
  EXPECT_TRUE(std::all_of(overview.begin(), overview.end(),
                          [](int value) { return value == 10 || value == 80 || value == 255; }));

  std::filesystem::remove(folder / "map.tif.aux.xml");
  EXPECT_STREQ(GDALGetMetadataItem(GDALGetRasterBand(open_raster(path).get(), 1), "CLASS_10", nullptr),
               "forêt & <bush>");
  EXPECT_FALSE(std::filesystem::exists(folder / "map.tif.ovr"));
}

TEST_F(Maps, TheUsersSettingsForOverviewsChangeNothing) {
  const auto write = [&] {
    const Size size{530, 700};
    MapWriter writer(path, size, {}, classes_of({1, 2}));
    writer.write(whole(size), std::vector<int32_t>(size.area(), 1));
    writer.commit();
    return read_file(path);
  };
  const std::string usual = write();
  const auto file_count = [&] { return std::distance(std::filesystem::directory_iterator(path.parent_path()), {}); };
  const auto files = file_count();
  for (const auto& [key, value] : {std::pair{"COMPRESS_OVERVIEW", "LZW"},
                                   {"COMPRESS_OVERVIEW", "JPEG"},
                                   {"PREDICTOR_OVERVIEW", "2"},
                                   {"PHOTOMETRIC_OVERVIEW", "YCBCR"},
                                   {"INTERLEAVE_OVERVIEW", "BAND"},
                                   {"USE_RRD", "YES"},
                                   {"TIFF_USE_OVR", "YES"}}) {
    const CPLConfigOptionSetter setting(key, value, false);
    EXPECT_TRUE(write() == usual) << key;
    EXPECT_EQ(file_count(), files) << key;
  }
}

TEST_F(Maps, OverviewsHoldTheMostCommonClassAndAreEmptyWhereTheMapIs) {
  MapWriter writer(path, {1001, 2047}, {}, classes_of({1, 2}));
  writer.write({600, 2040, 2, 7}, std::vector<int32_t>{0, 1, -1, -1, 0, 0, 1, 1, 1, -1, 0, 0, 1, 1});
  writer.commit();
  const GdalDataset map = open_raster(path);
  const auto overview = [&](int level) {
    GDALRasterBandH band = GDALGetOverview(GDALGetRasterBand(map.get(), 1), level);
    const int rows = GDALGetRasterBandYSize(band);
    const int columns = GDALGetRasterBandXSize(band);
    std::vector<uint8_t> values(static_cast<size_t>(rows) * columns);
    EXPECT_EQ(GDALRasterIO(band, GF_Read, 0, 0, columns, rows, values.data(), columns, rows, GDT_Byte, 0, 0), CE_None);
    return values;
  };
  std::vector<uint8_t> expected(501 * 1024, 255);
  std::ranges::copy(std::array{2, 1, 1, 2}, &expected[300 * 1024 + 1020]);
  EXPECT_TRUE(overview(0) == expected);
  EXPECT_EQ(std::ranges::count(overview(1), 255), 251 * 512 - 2);
}

TEST_F(Maps, TheFileIsTheSameForAnyThreadsAndWindowsAndItsTilesLieAsACogsMust) {
  const Size size{1030, 600};
  const auto write = [&](int threads, Size piece) {
    const testing::SharingThreads sharing(threads);
    MapWriter writer(path, size, {}, classes_of({1, 2, 300}));
    for (const Window& window : cut_into_windows(whole(size), piece)) {
      std::vector<int32_t> classes;
      for (int64_t row = window.row; row < window.end_row(); ++row) {
        for (int64_t column = window.column; column < window.end_column(); ++column)
          classes.push_back(static_cast<int32_t>(row * column / 7 % 4) - 1);
      }
      writer.write(window, classes);
    }
    writer.commit();
    return testing::contents_of(path);
  };
  const std::string bytes = write(1, size);
  EXPECT_TRUE(write(5, {700, 333}) == bytes);

  const GdalDataset map = open_raster(path);
  GDALRasterBandH full = GDALGetRasterBand(map.get(), 1);
  ASSERT_EQ(GDALGetOverviewCount(full), 2);
  size_t end = 0;
  for (GDALRasterBandH band : {GDALGetOverview(full, 1), GDALGetOverview(full, 0), full}) {
    for (const Window& tile :
         cut_into_windows({0, 0, GDALGetRasterBandYSize(band), GDALGetRasterBandXSize(band)}, {512, 512})) {
      const auto number = [&](const std::string& name) {
        const std::string key = name + std::to_string(tile.column / 512) + "_" + std::to_string(tile.row / 512);
        return std::stoul(GDALGetMetadataItem(band, key.c_str(), "TIFF"));
      };
      const size_t offset = number("BLOCK_OFFSET_");
      const auto length = static_cast<uint32_t>(number("BLOCK_SIZE_"));
      EXPECT_TRUE(end == 0 || offset == end + 4);
      EXPECT_EQ(bytes.substr(offset - 4, 4), std::string(reinterpret_cast<const char*>(&length), 4));
      EXPECT_EQ(bytes.substr(offset + length - 4, 4), bytes.substr(offset + length, 4));
      end = offset + length + 4;
    }
  }
  EXPECT_EQ(end, bytes.size());
}

TEST_F(Maps, AMapSurvivesMoreUnfinishedTilesThanMemoryHolds) {
  // Each row leaves 70 tiles of a megabyte unfinished.
  const Size size{3, 70 * 512};
  MapWriter writer(path, size, {}, classes_of({1, 70'000}));
  writer.write({0, 0, 1, size.columns}, std::vector<int32_t>(size.columns, 1));
  writer.write({2, 0, 1, size.columns}, std::vector<int32_t>(size.columns, 0));
  writer.commit();
  std::vector<double> expected;
  for (const double value : {70'000, 2'147'483'647, 1}) expected.insert(expected.end(), size.columns, value);
  EXPECT_TRUE(read_band(path) == expected);
}

TEST_F(Maps, NodataIsTheLargestValueOfTheTypeThatIsNoClass) {
  const std::tuple<int64_t, int64_t, double> cases[] = {
      {0, 255, 254}, {1, 300, 65535}, {-1, 1, 32767}, {0, 70'000, 2147483647}};
  for (const auto& [low, high, nodata] : cases) {
    MapWriter writer(path, {1, 3}, {}, classes_of({low, high}));
    writer.write({0, 0, 1, 3}, std::vector<int32_t>{0, 1, kNoClass});
    writer.commit();
    EXPECT_EQ(read_band(path), (std::vector<double>{static_cast<double>(low), static_cast<double>(high), nodata}));
    EXPECT_EQ(GDALGetRasterNoDataValue(GDALGetRasterBand(open_raster(path).get(), 1), nullptr), nodata);
  }
}

TEST_F(Maps, AnyTransformAndCrsIsCopied) {
  const std::array<double, 6> rotated_oblong_south_up{1000, 9, 2, 2000, -1, 30};
  for (const char* crs : {"EPSG:4326", "+proj=laea +lat_0=12.5 +lon_0=33 +ellps=GRS80", "+proj=eqearth +datum=WGS84"}) {
    const auto [image, map] = map_like({.transform = rotated_oblong_south_up, .crs = crs});
    std::array<double, 6> transform{};
    GDALGetGeoTransform(map.get(), transform.data());
    EXPECT_EQ(transform, rotated_oblong_south_up);
    ASSERT_NE(GDALGetSpatialRef(map.get()), nullptr) << crs;
    EXPECT_TRUE(OSRIsSame(GDALGetSpatialRef(map.get()), GDALGetSpatialRef(image.get()))) << crs;
    EXPECT_EQ(names_in(folder.path()), (Names{"map.tif", "map.tif.aux.xml"}));
  }
}

TEST_F(Maps, APixelIsPointImageDoesNotMove) {
  const auto [image, map] =
      map_like({.transform = testing::kUtmGrid, .crs = "EPSG:32633", .adjust = [](GDALDatasetH dataset) {
                  GDALSetMetadataItem(dataset, "AREA_OR_POINT", "Point", nullptr);
                }});
  std::array<double, 6> transform{};
  GDALGetGeoTransform(map.get(), transform.data());
  EXPECT_EQ(transform, testing::kUtmGrid);
}

TEST_F(Maps, ControlPointsAndRpcsAreCopiedAndNothingIsInvented) {
  const auto [image, map] = map_like({.adjust = [](GDALDatasetH dataset) {
    char text[] = "";
    const GDAL_GCP points[] = {{text, text, 0, 0, 15, 50, 0}, {text, text, 8, 2, 16, 49, 0}};
    GDALSetGCPs(dataset, 2, points, SRS_WKT_WGS84_LAT_LONG);
    for (const std::string axis : {"LINE", "SAMP", "LAT", "LONG", "HEIGHT"}) {
      for (const char* part : {"_OFF", "_SCALE"}) GDALSetMetadataItem(dataset, (axis + part).c_str(), "4", "RPC");
    }
    for (const char* name : {"LINE_NUM_COEFF", "LINE_DEN_COEFF", "SAMP_NUM_COEFF", "SAMP_DEN_COEFF"}) {
      GDALSetMetadataItem(dataset, name, "1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0", "RPC");
    }
  }});
  ASSERT_EQ(GDALGetGCPCount(map.get()), 2);
  EXPECT_EQ(GDALGetGCPs(map.get())[1].dfGCPPixel, 8);
  EXPECT_EQ(GDALGetGCPs(map.get())[1].dfGCPX, 16);
  EXPECT_STREQ(OSRGetAuthorityCode(GDALGetGCPSpatialRef(map.get()), nullptr), "4326");
  EXPECT_STREQ(GDALGetMetadataItem(map.get(), "LAT_OFF", "RPC"), "4");
  std::array<double, 6> transform{};
  EXPECT_NE(GDALGetGeoTransform(map.get(), transform.data()), CE_None);
}

TEST_F(Maps, FloatBandsAreNamedAndSurviveMoreUnfinishedBlocksThanMemoryHolds) {
  // Each row leaves 100 blocks of half a megabyte unfinished.
  const Size size{3, 25'600};
  FloatRasterWriter writer(path, size, {}, {"forest", "water"});
  for (const int64_t row : {0, 2}) {
    std::vector<float> values;
    for (int64_t column = 0; column < size.columns; ++column) {
      values.insert(values.end(), {static_cast<float>(row), static_cast<float>(column)});
    }
    writer.write({row, 0, 1, size.columns}, values);
  }
  writer.commit();
  const std::vector<double> columns = read_band(path, 2);
  for (int64_t column = 0; column < size.columns; column += 97) {
    ASSERT_EQ(columns[column], column);
    ASSERT_TRUE(std::isnan(columns[size.columns + column]));
    ASSERT_EQ(columns[2 * size.columns + column], column);
  }
  EXPECT_EQ(read_band(path, 1).back(), 2);
  EXPECT_STREQ(GDALGetDescription(GDALGetRasterBand(open_raster(path).get(), 2)), "water");
  EXPECT_EQ(names_in(folder.path()), Names{"map.tif"});
}

TEST_F(Maps, AWriteThatFailsAtAnyPointLeavesNothing) {
  std::vector<int32_t> classes(600 * 600);
  uint32_t noise = 1;
  for (int32_t& index : classes) index = static_cast<int32_t>((noise = noise * 1664525 + 1013904223) >> 31);
  const auto write = [&] {
    MapWriter writer(path, {600, 600}, {}, classes_of({1, 2}));
    writer.write({0, 0, 600, 600}, classes);
    writer.commit();
  };
  write();
  const rlim_t whole_size = std::filesystem::file_size(path);
  for (const std::string& name : names_in(folder.path())) std::filesystem::remove(folder / name);

  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const rlim_t bytes : {rlim_t{100}, whole_size / 2, whole_size - 10}) {
    const rlimit small{bytes, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    const auto failure = fails_with(write, {"cannot write", "map.tif"});
    setrlimit(RLIMIT_FSIZE, &before);
    EXPECT_TRUE(failure) << bytes;
    EXPECT_EQ(names_in(folder.path()), Names{}) << bytes;
  }
  std::signal(SIGXFSZ, handler);
}

TEST_F(Maps, APictureBecomesAPng) {
  Picture picture({1, 2}, 0x102030);
  picture.at(0, 1) = 0x405060;
  write_png(folder / "picture.png", picture);
  EXPECT_EQ(read_band(folder / "picture.png", 2), (std::vector<double>{0x20, 0x50}));
  EXPECT_EQ(names_in(folder.path()), Names{"picture.png"});
}

}  // namespace
}  // namespace delta::imagery
