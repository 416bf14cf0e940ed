#include "runs/folder/split_layers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "imagery/gdal/locations.h"
#include "imagery/labels/placed_labels.h"
#include "imagery/scenes/scene.h"
#include "imagery/vectors/feature_writer.h"

namespace delta::ml {
namespace {

using imagery::FeatureWriter;
using imagery::FieldType;
using imagery::ImageGeometry;

// Okabe and Ito's, which readers with colour blindness can tell apart.
constexpr std::array<imagery::Color, 7> kPartColors = {0x0072B2, 0xE69F00, 0x009E73, 0xCC79A7,
                                                       0x56B4E9, 0xD55E00, 0xF0E442};

imagery::FieldValue use_of(const SplitLayout& layout, int part) {
  if (layout.folds > 0) return int64_t{part};
  return std::string(part == 0 ? "training" : "validation");
}

// Its first field is the use or the fold.
imagery::FeatureLayer layer_of_parts(const SplitLayout& layout, std::string name, std::string crs) {
  imagery::FeatureLayer layer{.name = std::move(name), .crs = std::move(crs)};
  if (layout.folds == 0) {
    layer.fields = {{"use"}};
    layer.style = {"use", {{"training", "training", kPartColors[0]}, {"validation", "validation", kPartColors[1]}}};
    return layer;
  }
  layer.fields = {{"fold", FieldType::integer}};
  layer.style.field = "fold";
  for (int64_t fold = 1; fold <= layout.folds; ++fold) {
    layer.style.categories.push_back(
        {std::to_string(fold), fmt::format("fold {}", fold), kPartColors[(fold - 1) % kPartColors.size()]});
  }
  return layer;
}

std::string crs_of_layout(const SplitLayout& layout) {
  std::set<std::string> all;
  for (const SplitSquare& square : layout.squares) all.insert(square.image->info().georeference.crs);
  for (const SplitFeature& feature : layout.features) all.insert(feature.image->info().georeference.crs);
  return imagery::common_crs(std::vector(all.begin(), all.end()));
}

void write_squares(const SplitLayout& layout, const std::string& crs, FeatureWriter& writer) {
  imagery::FeatureLayer layer = layer_of_parts(layout, "squares", crs);
  layer.style.opacity = 0.4;  // They may cover the whole image.
  layer.fields.push_back({"image"});
  for (const char* name : {"row", "column", "rows", "columns", "scored_pixels"})
    layer.fields.push_back({name, FieldType::integer64});
  const size_t number = writer.add_layer(std::move(layer));
  for (const auto& [image, window, part, scored_pixels] : layout.squares) {
    writer.add(number, ImageGeometry(grid_of(image->info())).box(window),
               {use_of(layout, part), imagery::public_name(image->path()).string(), window.row, window.column,
                window.rows, window.columns, scored_pixels});
  }
}

void write_features(const SplitLayout& layout, const imagery::ClassTable& classes, const std::string& crs,
                    FeatureWriter& writer) {
  imagery::FeatureLayer layer = layer_of_parts(layout, "features", crs);
  layer.fields.insert(
      layer.fields.end(),
      {{"class"}, {"file"}, {"feature_id", FieldType::integer64}, {"scored_pixels", FieldType::integer64}});
  const size_t number = writer.add_layer(std::move(layer));
  // Each file is read once, for its features by their numbers in it.
  struct Wanted {
    const imagery::FeatureSet* file = nullptr;
    std::map<int64_t, const SplitFeature*> features;
    std::set<int64_t> numbers;
  };
  std::map<int64_t, Wanted> by_first_feature;
  for (const SplitFeature& feature : layout.features) {
    for (const auto& source : dynamic_cast<const imagery::BurntLabels&>(*feature.labels).sources()) {
      const int64_t in_file = feature.number - source.first_feature;
      if (in_file < 0 || in_file >= source.burner.features().count) continue;
      Wanted& wanted = by_first_feature[source.first_feature];
      wanted.file = &source.burner.features();
      wanted.features[in_file] = &feature;
      wanted.numbers.insert(in_file);
    }
  }
  for (const auto& [first, wanted] : by_first_feature) {
    for (auto& [in_file, drawn] : read_as_drawn(*wanted.file, wanted.numbers)) {
      const SplitFeature& feature = *wanted.features.at(in_file);
      writer.add(number, ImageGeometry(grid_of(feature.image->info())).feature(*wanted.file, std::move(drawn.shapes)),
                 {use_of(layout, feature.part), classes.empty() ? imagery::FieldValue() : classes[feature.label].name,
                  imagery::public_name(wanted.file->path).string(), drawn.id, feature.scored_pixels});
    }
  }
}

}  // namespace

void write_split_layers(const SplitLayout& layout, const imagery::ClassTable& classes,
                        const std::filesystem::path& path) {
  const std::string crs = crs_of_layout(layout);
  FeatureWriter writer(path);
  if (!layout.features.empty()) write_features(layout, classes, crs, writer);
  if (!layout.squares.empty()) write_squares(layout, crs, writer);
  writer.commit();
}

}  // namespace delta::ml
