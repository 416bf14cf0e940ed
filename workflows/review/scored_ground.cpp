#include "workflows/review/scored_ground.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/collect.h"
#include "base/files/places.h"
#include "base/log.h"
#include "ml/options/data_options.h"

namespace delta::ml {
namespace {

OpenedSet open_scored_set(const DatasetSettings& settings, const Dataset& labelled, const InputDescription& inputs,
                          const char* purpose) {
  try {
    OpenedSet set = open_set(settings, inputs, &labelled.classes, purpose);
    set.look_up(labelled.classes);
    return set;
  } catch (const Error& error) {
    throw error.at(fmt::format("the {} data, off which label_next must keep", purpose));
  }
}

}  // namespace

ScoredGround::ScoredGround(const config::Config& config, const Dataset& labelled, const InputDescription& inputs) {
  const imagery::LabelSettings training = unlabelled_dataset_settings(config, kTrainingData).labels;
  for (const auto& [sections, purpose] : {std::pair(kValidationData, "validation"), std::pair(kTestData, "test")}) {
    if (image_settings(config, sections).selection.empty()) continue;
    log::note(fmt::format("Opening the {} data, to keep the places to label off it [{}]", purpose, sections.images));
    const DatasetSettings settings = dataset_settings(config, sections, labelled.task);
    const bool has_own_area = settings.labels.aoi != training.aoi || settings.labels.aoi_layer != training.aoi_layer;
    for (const OpenedScene& scene : open_scored_set(settings, labelled, inputs, purpose).scenes) {
      by_file_.emplace(identity_of(scene.image->path()), scenes_.size());
      scenes_.push_back({scene, has_own_area});
    }
  }
}

bool ScoredGround::has_image(const std::filesystem::path& path) const { return by_file_.contains(identity_of(path)); }

void ScoredGround::place_among(const std::vector<std::filesystem::path>& paths, std::vector<imagery::Grid> grids) {
  if (scenes_.empty()) return;
  files_ = collect(paths, identity_of);
  for (const ScoredScene& scene : scenes_) grids.push_back(grid_of(scene.image->info()));
  common_.emplace(std::move(grids));
}

bool ScoredGround::ScoredScene::is_scored_in(const imagery::Window& window) const {
  if (area && !area->touches(window)) return false;
  std::vector<uint8_t> inside(window.area(), 1);
  if (area) area->mask(window, inside);
  if (!labels || (area && has_own_area)) return std::ranges::find(inside, 1) != inside.end();
  if (labels->surely_unlabelled(window)) return false;
  std::vector<int32_t> classes;
  labels->read_classes(window, classes);
  for (size_t pixel = 0; pixel < classes.size(); ++pixel) {
    if (inside[pixel] != 0 && classes[pixel] != imagery::kNoClass) return true;
  }
  return false;
}

bool ScoredGround::is_scored(const Piece& piece) const {
  // An image without georeferencing shares ground only with itself.
  const auto [first, end] = by_file_.equal_range(files_[piece.scene]);
  if (std::any_of(first, end, [&](const auto& same) { return scenes_[same.second].is_scored_in(piece.window); }))
    return true;
  return std::ranges::any_of(common_.value().elsewhere(piece.scene, piece.window), [&](const auto& other) {
    return other.first >= files_.size() && scenes_[other.first - files_.size()].is_scored_in(other.second);
  });
}

void ScoredGround::drop_scored(const Piece& block, std::vector<imagery::Window>& squares) const {
  if (scenes_.empty()) return;
  std::erase_if(squares, [&](const imagery::Window& square) { return is_scored({block.scene, square}); });
}

}  // namespace delta::ml
