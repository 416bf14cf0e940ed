// The bands and units of training images, and of the images that their model is given.
#include <fmt/core.h>

#include "config/yaml.h"
#include "formats/native/description.h"
#include "imagery/rasters/raster_cache.h"
#include "imagery/scenes/scene.h"
#include "imagery/search/scene_search.h"
#include "tests/ml/data/data_folder.h"
#include "tests/support/products.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;
using testing::RasterRecipe;

const RasterRecipe kLabels{.value = [](int row, int, int) { return row % 2; }};

RasterRecipe image_of(GDALDataType type, double level, std::vector<std::string> names = {"", ""}) {
  return {.bands = static_cast<int>(names.size()),
          .type = type,
          .value = [=](int row, int, int) { return level * (1 + row / 8.0); },
          .band_names = names};
}

config::Value describe_model_of(const InputDescription& inputs) {
  return describe_model({.network = read_layers(config::parse_yaml("[Input: {shape: [~, ~, 1]}, ReLU]")),
                         .inputs = inputs,
                         .classes = {{}},
                         .tile_size = {8, 8}});
}

config::Value describe_inputs(const InputDescription& inputs) { return describe_model_of(inputs)["inputs"]; }

InputDescription read_inputs(const config::Value& inputs) {
  config::Value description = describe_model_of({});
  description["inputs"] = inputs;
  return read_description(description).inputs;
}

class TrainingBands : public testing::DataFolder {
 protected:
  // Of the first pixel.
  static std::vector<float> values_for(const InputDescription& inputs, const fs::path& path) {
    const imagery::FoundFiles found = find_scenes(for_model({{{path}}}, inputs), {}, imagery::Joining::all);
    imagery::Pixels pixels;
    open_for_model(found.files.at(0).read_info(), inputs, std::make_shared<imagery::RasterCache>(1 << 20))
        .read({0, 0, 1, 1}, pixels);
    return pixels.values;
  }

  // Of the ground of write_sentinel2(), with its assets in another order.
  fs::path item(const std::string& properties, int added, const std::string& fields = "") const {
    std::string assets;
    for (const auto& [key, number] : {std::pair("nir", 8), {"red", 4}, {"swir16", 11}, {"blue", 2}, {"green", 3}}) {
      testing::write_raster(
          folder / fmt::format("{}.tif", key),
          {.type = GDT_UInt16, .value = [value = 100 * number + added](int, int, int) { return value; }});
      assets += fmt::format(R"({0}"{1}": {{"href": "{1}.tif", "eo:bands": [{{"common_name": "{1}"}}]{2}}})",
                            assets.empty() ? "" : ",", key, fields);
    }
    return folder.write("item.json", fmt::format(R"({{"type": "Feature", "collection": "sentinel-2-l2a", "properties":
        {{"s2:processing_baseline": "05.10"{}}}, "assets": {{{}}}}})",
                                                 properties, assets));
  }

  fs::path earth_search() const {
    return item(R"(, "earthsearch:boa_offset_applied": true)", 0,
                R"(, "raster:bands": [{"scale": 0.0001, "offset": -0.1}])");
  }
};

TEST_F(TrainingBands, AModelOfAProductGetsTheSameValuesFromEitherCatalogue) {
  const fs::path product = testing::write_sentinel2(folder / "images/a.SAFE", 2, -1000);
  testing::write_raster(folder / "labels/a.tif", kLabels);
  const InputDescription inputs = read_inputs(describe_inputs(survey().inputs));
  const std::vector<float> expected = values_for(inputs, product);
  EXPECT_FLOAT_EQ(expected.at(3), 0.08F);
  EXPECT_EQ(values_for(inputs, item("", 1000)), expected);
  EXPECT_EQ(values_for(inputs, earth_search()), expected);

  const fs::path numbers = testing::write_raster(folder / "stack.tif", image_of(GDT_UInt16, 900, {"", "", "", "", ""}));
  EXPECT_TRUE(fails_with([&] { values_for(inputs, numbers); }, {"whole numbers", "images.scale"}));
}

TEST_F(TrainingBands, AModelOfDigitalNumbersIsNotGivenReflectance) {
  add("a", image_of(GDT_UInt16, 900, {"red", "nir"}), kLabels);
  const InputDescription inputs = survey().inputs;
  EXPECT_EQ(values_for(inputs, item("", 0)), (std::vector<float>{400, 800}));
  EXPECT_TRUE(fails_with([&] { values_for(inputs, item("", 1000)); }, {"images.offset: -1000"}));
  EXPECT_TRUE(fails_with([&] { values_for(inputs, earth_search()); }, {"images.offset"}));
  EXPECT_TRUE(fails_with([&] { values_for(inputs, testing::write_sentinel2(folder / "a.SAFE", 2, 0)); },
                         {"holds reflectance", "images.scale"}));
}

TEST_F(TrainingBands, AnEarlierModelOfStacItemsIsNotGivenOtherValues) {
  const config::Value described =
      describe_inputs({.file_bands = 1, .bands = {{.name = "red", .mean = -0.05, .common_name = "red"}}});
  EXPECT_FLOAT_EQ(values_for(read_inputs(described), earth_search()).at(0), 0.04F);
  config::Value earlier = described;
  std::erase_if(earlier.members(), [](const config::Member& member) { return member.key == "listed_values"; });
  const InputDescription inputs = read_inputs(describe_inputs(read_inputs(earlier)));
  EXPECT_TRUE(fails_with([&] { values_for(inputs, earth_search()); }, {"train it again"}));
}

TEST_F(TrainingBands, ImagesAreMatchedByWhatAnyOfThemSays) {
  add("a", image_of(GDT_UInt16, 100, {"2020-05-01a", "2020-05-01b"}), kLabels);
  add("b", image_of(GDT_UInt16, 100, {"660 nm", "840 nm"}), kLabels);
  add("c", image_of(GDT_UInt16, 100, {"nir", "red"}), kLabels);
  const Dataset dataset = survey();
  EXPECT_EQ(dataset.scenes[2].image->bands(), (std::vector{1, 0}));
  EXPECT_EQ(read_inputs(describe_inputs(dataset.inputs)).bands[1].wavelength, 0.84);
  add("d", image_of(GDT_UInt16, 100, {"green", "red"}), kLabels);
  EXPECT_TRUE(fails_with([&] { survey(); }, {"nir is missing", "d.tif"}));
}

TEST_F(TrainingBands, ImagesInOtherUnitsStopTrainingAndThoseInOtherTypesDoNot) {
  add("a", image_of(GDT_UInt16, 900), kLabels);
  add("b", image_of(GDT_Float32, 1500), kLabels);
  EXPECT_EQ(survey().scenes.size(), 2u);
  for (const RasterRecipe& other : {image_of(GDT_Float32, 0.09), image_of(GDT_Byte, 120)}) {
    add("b", other, kLabels);
    EXPECT_TRUE(fails_with([&] { survey(); }, {"a.tif' holds whole numbers", "b.tif", "images.units"}));
  }
  settings.images.reading.units = "counts";
  EXPECT_EQ(survey().scenes.size(), 2u);
}

}  // namespace
}  // namespace delta::ml
