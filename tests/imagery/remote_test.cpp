// URLs and STAC items, from a server on loopback.
#include "tests/imagery/scenes.h"
#include "tests/support/file_server.h"
#include "tests/support/products.h"

namespace delta::imagery {
namespace {

using testing::fails_with;
using testing::Names;
using testing::Read;
using testing::read_scene;

class Remote : public ::testing::Test {
 protected:
  void band(const std::string& name, int side, double value) const {
    const double pixel = 80.0 / side;
    testing::write_raster(folder / name,
                          {.rows = side,
                           .columns = side,
                           .type = GDT_UInt16,
                           .value = [=](int row, int column, int) { return row + column == 0 ? 9 : value; },
                           .transform = {{500'000, pixel, 0, 4'000'000, 0, -pixel}},
                           .crs = "EPSG:32633"});
  }

  testing::ScratchFolder folder;
};

TEST_F(Remote, OnlyTheBlocksInUseAreFetched) {
  testing::write_raster(
      folder / "a.tif",
      {.rows = 2048, .columns = 1024, .value = [](int row, int, int) { return row % 200; }, .options = {"TILED=YES"}});
  const testing::FileServer server(folder.path());
  Pixels pixels;
  testing::open_scene(find_scenes({{{server.url("a.tif")}}}, {}, Joining::all).files.at(0))
      .read({1234, 600, 1, 1}, pixels);
  EXPECT_EQ(pixels.values, std::vector<float>{34});
  EXPECT_LT(server.bytes_sent(), 2048 * 1024 / 4);
}

TEST_F(Remote, ASignatureIsSentButNeverShown) {
  band("a.tif", 8, 5);
  const testing::FileServer server(folder.path(), "?sig=secret");
  const FoundFile found =
      find_scenes({{.file_list = folder.write("list.txt", server.url("a.tif"))}}, {}, Joining::all).files.at(0);
  EXPECT_EQ(found.relative, "a.tif");
  EXPECT_TRUE(found.path.string().ends_with("/a.tif"));
  EXPECT_EQ(read_scene(server.url("a.tif")).at(1, 1), 5);
  try {
    read_scene(server.url("absent.tif"));
    FAIL();
  } catch (const Error& error) {
    EXPECT_TRUE(testing::mentions(error.what(), {"absent.tif", "404"}));
    EXPECT_EQ(std::string(error.what()).find("secret"), std::string::npos) << error.what();
  }
}

TEST_F(Remote, ATiffWithoutGeoreferencingGetsThatOfItsWorldFile) {
  testing::write_raster(folder / "a.tif", {});
  folder.write("a.tfw", "10\n0\n0\n-10\n500005\n3999995\n");
  const testing::FileServer server(folder.path());
  EXPECT_EQ(read_scene(server.url("a.tif")).info.georeference.transform, testing::kUtmGrid);
}

TEST_F(Remote, AProductIsReadInsideItsArchive) {
  testing::pack(testing::write_sentinel2(folder / "S2.SAFE", 2, -1000), ".zip");
  const testing::FileServer server(folder.path());
  EXPECT_NEAR(read_scene(server.url("S2.SAFE.zip")).at(0, 0), 0.02, 1e-6);
}

TEST_F(Remote, OtherStoresAreRefusedByName) {
  for (const char* path : {"az://bucket/a.tif", "/vsis3/bucket/a.tif", "/vsizip//vsiaz/a.zip/a.tif"}) {
    EXPECT_TRUE(fails_with([&] { gdal_name(path); }, {"only http(s), s3:// and gs://"}));
  }
}

TEST_F(Remote, AStacItemsSpectralAssetsAreItsBands) {
  band("data/red.tif", 8, 1500);
  band("data/swir.tif", 4, 3000);
  band("data/scl.tif", 4, 4);
  const testing::FileServer server(folder.path());
  folder.write("items/scene.json", R"({"type": "Feature", "assets": {
    "thumbnail": {"href": "absent.jpg", "type": "image/jpeg", "roles": ["thumbnail"]},
    "visual": {"href": "absent.tif", "type": "image/tiff; application=geotiff", "roles": ["visual"]},
    "scl": {"href": "../data/scl.tif", "type": "image/tiff"},
    "B11": {"href": "../data/swir.tif", "type": "image/tiff", "bands": [{"eo:common_name": "swir16"}], "raster:scale": 0.001},
    "B04": {"href": ")" + server.url("data/red.tif") +
                                       R"(", "type": "image/tiff; application=geotiff; profile=cloud-optimized",
            "eo:bands": [{"common_name": "red"}], "raster:bands": [{"scale": 0.0001, "offset": -0.1, "nodata": 0}]},
    "B04-jp2": {"href": "s3://bucket/B04.jp2", "type": "image/jp2", "eo:bands": [{"common_name": "red"}]}}})");
  for (const std::string& item : {server.url("items/scene.json"), (folder / "items/scene.json").string()}) {
    EXPECT_EQ(read_scene(item).names, (Names{"B04", "B11"}));
    const Read read = read_scene(item, {.bands = {"red", "swir16"}, .reading = {.quality_mask = true}});
    EXPECT_EQ(read.info.size, (Size{8, 8}));
    EXPECT_NEAR(read.at(5, 5, 0), 0.05, 1e-6);
    EXPECT_NEAR(read.at(5, 5, 1), 3, 1e-6);
    EXPECT_FALSE(read.is_valid(1, 1));
  }
  folder.write("catalog.json", R"({"type": "Catalog"})");
  EXPECT_TRUE(fails_with([&] { read_scene(server.url("catalog.json")); }, {"no STAC item"}));
}

TEST_F(Remote, ALocalStacItemMayHaveFileUrlsAndLackAssetsThatAreNotUsed) {
  band("a b+c/red.tif", 8, 1500);
  const std::filesystem::path item = folder.write("item.json", R"({"type": "Feature", "assets": {
    "scl": {"href": "absent.tif", "type": "image/tiff"},
    "qa": {"href": "absent.tif", "type": "image/tiff"},
    "red": {"eo:bands": [{}], "href": "file://)" + (folder / "a%20b+c/red.tif").string() +
                                                                   R"("}}})");
  EXPECT_EQ(read_scene(item).at(5, 5), 1500);
  EXPECT_TRUE(fails_with([&] { read_scene(item, {.reading = {.quality_mask = true}}); }, {"absent.tif"}));
  const testing::FileServer server(folder.path());
  // A server's item may not name a local file, which leaves only the absent ones.
  EXPECT_TRUE(fails_with([&] { read_scene(server.url("item.json")); }, {"absent.tif"}));
}

}  // namespace
}  // namespace delta::imagery
