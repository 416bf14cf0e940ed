// A fixture for labels that are placed by their georeferencing, and pictures of what they come to.
#pragma once

#include "imagery/labels/labels.h"
#include "tests/ml/data/data_folder.h"
#include "tests/support/vectors.h"

namespace delta::testing {

using Picture = std::vector<std::string>;

// Each pixel's class value, or -1 if it does not count.
inline std::vector<int64_t> values_in(const ml::Dataset& dataset, size_t index = 0) {
  std::vector<int32_t> classes;
  dataset.scenes[index].read_truth(whole(dataset.scenes[index].size), classes);
  std::vector<int64_t> values;
  for (const int32_t label : classes) values.push_back(label < 0 ? -1 : dataset.classes[label].value);
  return values;
}

// The same as rows of digits and dots.
inline Picture picture_of(const ml::Dataset& dataset, size_t index = 0) {
  Picture rows;
  for (const int64_t value : values_in(dataset, index)) {
    if (rows.empty() || std::ssize(rows.back()) == dataset.scenes[index].size.columns) rows.emplace_back();
    rows.back() += value < 0 ? '.' : static_cast<char>('0' + value);
  }
  return rows;
}

inline std::string classes_of(const ml::Dataset& dataset) {
  std::string text;
  for (const imagery::MapClass& each : dataset.classes) text += fmt::format("{}={} ", each.value, each.name);
  return text;
}

class LabelledGround : public DataFolder {
 protected:
  void add_image(const std::string& name, const RasterRecipe& recipe) {
    write_raster(folder / "images" / (name + ".tif"), recipe);
  }

  void use(const std::filesystem::path& labels) { settings.labels.selection.files = {labels}; }
  void use_features(const std::vector<FeatureRecipe>& features) {
    use(write_vectors(folder / "fields.gpkg", features));
  }

  ::testing::AssertionResult refuses(std::initializer_list<std::string> parts) const {
    return fails_with([&] { survey(); }, parts);
  }

  imagery::VectorSettings& vectors = settings.labels.vectors;
};

}  // namespace delta::testing
