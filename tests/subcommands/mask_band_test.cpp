// A mask that is a band of the image's own file, from training to the map.
#include <algorithm>
#include <string>

#include "tests/subcommands/workspace.h"
#include "tests/support/vectors.h"

namespace delta::testing {
namespace {

class MaskBand : public Workspace {
 protected:
  void SetUp() override {
    Workspace::SetUp();
    write_scene({});
  }

  // Its last band marks the top 5 rows as cloud.
  void write_scene(const Words& band_names) const {
    RasterRecipe scene = image_at(0, 0, 52, 45);
    scene.bands = 3;
    scene.band_names = band_names;
    scene.value = [](int row, int column, int band) { return band < 2 ? 10 + row + column * band : row < 5 ? 4 : 0; };
    write_raster(folder / "scene.tif", scene);
  }

  void configure(const std::string& images) const {
    folder.write("data.yaml", "dataset: {images: " + images + ", labels: labels/a.tif}");
  }
  void train() const { succeeds(small_run({"--steps", "1", "--epochs", "1", "-o", "m.delta", "--overwrite"})); }

  int64_t rows_left_out(Words words) const {
    words.insert(words.begin(), {"classify", "m.delta"});
    words.insert(words.end(), {"-o", "map.tif", "--overwrite"});
    succeeds(words);
    return std::ranges::count_if(read_band(folder / "map.tif"),
                                 [](double value) { return value != 10 && value != 80; }) /
           45;
  }
};

TEST_F(MaskBand, IsNoInputAndTheModelRemembersIt) {
  configure("{files: scene.tif, mask: {band: 3, values: [2, 4]}}");
  train();
  EXPECT_EQ(rows_left_out({"scene.tif"}), 5);
  EXPECT_EQ(rows_left_out({"scene.tif", "--set", "dataset.images.mask.band=none"}), 0);
  EXPECT_EQ(rows_left_out({"scene.tif", "--set", "dataset.images.mask.values=2"}), 0);
  EXPECT_TRUE(refuses({"classify", "m.delta", "images/a.tif", "-o", "other.tif"}, 1, {"no band 3", "mask.band"}));
}

TEST_F(MaskBand, MayBeOfASource) {
  configure("{sources: {may: {files: scene.tif, band_names: [red, nir, flags], mask: {band: flags, bits: 2}}}}");
  train();
  configure("{sources: {may: scene.tif}}");
  EXPECT_EQ(rows_left_out({"data.yaml"}), 5);
  configure("{sources: {may: {files: scene.tif, mask: ~}}}");
  EXPECT_EQ(rows_left_out({"data.yaml"}), 0);
}

TEST_F(MaskBand, AnImageNamedAsItsOwnMaskNeedsItsBandUnlessThatIsPlain) {
  configure("{sources: {may: {files: scene.tif, mask: {files: scene.tif, values: 4}}}}");
  EXPECT_TRUE(refuses({"validate", "data.yaml"}, 1, {"its own mask", "mask: {band: 3"}));
  write_scene({"red", "nir", "Fmask"});
  train();
  EXPECT_EQ(rows_left_out({"data.yaml"}), 5);
}

TEST_F(MaskBand, AResumedRunTakesAMaskThatHasShrunkForAChangeOfItsData) {
  write_raster(folder / "clouds.tif", image_at(0, 0, 52, 45));
  configure("{sources: {may: {files: scene.tif, mask: {files: clouds.tif, values: 255}}}}");
  succeeds(small_run({"--steps", "1", "--epochs", "1", "--output-dir", "begun"}));
  write_raster(folder / "clouds.tif", image_at(0, 0, 20, 45));
  EXPECT_TRUE(refuses({"validate", "data.yaml"}, 1, {"mask.partial"}));
  succeeds({"train", "--resume", "begun", "--epochs", "2", "--allow-changes"});
}

}  // namespace
}  // namespace delta::testing
