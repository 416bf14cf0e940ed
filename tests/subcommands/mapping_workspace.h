// A folder with a model whose answers can be worked out by hand, in which tests run the real program.
#pragma once

#include <cmath>

#include "config/yaml.h"
#include "formats/model_file.h"
#include "ml/model/model.h"
#include "tests/subcommands/workspace.h"
#include "tests/support/polygons.h"

namespace delta::testing {

inline constexpr int kLand = 10;
inline constexpr int kWater = 80;
inline constexpr int kNodata = 255;

// Looks at the first band of each pixel: above 5 is water, with the logit value - 5. It never gives the third class.
inline ml::Model threshold_model(const Words& band_names = {""}) {
  ml::Model model{
      .network = ml::read_layers(config::parse_yaml("[Input: {shape: [~, ~, " + std::to_string(band_names.size()) +
                                                    "]}, Conv2D: {filters: 3, kernel_size: 1, name: head}]")),
      .inputs = {.file_bands = static_cast<int>(band_names.size())},
      .classes =
          imagery::make_class_table({{kLand, "land, \"dry\"", 0xc8b478}, {kWater, "=lac gelé", 0x2050c0}, {90, "007"}}),
      .tile_size = {32, 32}};
  for (const std::string& name : band_names) {
    const int number = static_cast<int>(model.inputs.bands.size()) + 1;
    model.inputs.bands.push_back({number, name, 5, 2, 1, 9});
  }
  std::vector<float> kernel(3 * band_names.size());
  kernel[1] = 2;
  model.weights = {{"head/kernel", {{1, 1, std::ssize(band_names), 3}, kernel}}, {"head/bias", {{3}, {0, 0, -100}}}};
  return model;
}

inline double confidence_for(double value) { return 1 / (1 + std::exp(-std::abs(value - 5))); }

// 40 rows of 50 columns in UTM: land of value 2, a lake of 10 x 20 pixels of value 7, and a pond of one pixel of 9.
inline RasterRecipe lake_scene() {
  const auto value = [](int row, int column, int) {
    if (row == 30 && column == 40) return 9;
    return row >= 10 && row < 20 && column >= 5 && column < 25 ? 7 : 2;
  };
  return {.rows = 40, .columns = 50, .type = GDT_Float32, .value = value, .transform = kUtmGrid, .crs = "EPSG:32633"};
}

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class MappingWorkspace : public Workspace {
 protected:
  void SetUp() override { save_model(threshold_model(), folder / "m.delta"); }

  // Writes scene.tif, and every output of it into out/.
  Outcome map_all(const RasterRecipe& scene, const Words& more = {}) const {
    write_raster(folder / "scene.tif", scene);
    return succeeds(Words{"classify", "m.delta", "scene.tif", "--overwrite"} + all_outputs() + more);
  }

  static Words all_outputs() {
    return {"-o",         "out", "--probabilities", "out", "--confidence", "out",
            "--polygons", "out", "--quicklook",     "out", "--areas",      "out/areas.csv"};
  }

  // A column of out/areas.csv as GDAL reads it.
  Words csv_column(const char* name) const {
    const imagery::GdalDataset table(
        GDALOpenEx((folder / "out/areas.csv").c_str(), GDAL_OF_VECTOR, nullptr, nullptr, nullptr));
    DELTA_ASSERT(table != nullptr);
    Words cells;
    while (OGRFeatureH row = OGR_L_GetNextFeature(GDALDatasetGetLayer(table.get(), 0))) {
      cells.emplace_back(OGR_F_GetFieldAsString(row, OGR_F_GetFieldIndex(row, name)));
      OGR_F_Destroy(row);
    }
    return cells;
  }

  std::vector<MapPolygon> polygons() const { return read_polygons(folder / "out/scene.gpkg"); }
};

}  // namespace delta::testing
