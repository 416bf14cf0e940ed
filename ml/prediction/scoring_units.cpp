#include "ml/prediction/scoring_units.h"

#include <algorithm>
#include <utility>

#include "base/interrupt.h"
#include "imagery/labels/placed_labels.h"

namespace delta::ml {
namespace {

using imagery::BurntLabels;
using imagery::Window;

constexpr int64_t kMostGroups = 256;
// More features than this have neighbours that are much like them, which blocks allow for.
constexpr size_t kMostFeatureUnits = 2000;
// Larger blocks depend less on each other, and fewer than this give little hold on their spread.
constexpr double kFewestBlocks = 10;
constexpr int64_t kSmallestBlockSide = 16;

const BurntLabels* features_of(const LabelledScene& scene) {
  const auto* labels = dynamic_cast<const BurntLabels*>(scene.labels.get());
  return labels != nullptr && !labels->has_background() ? labels : nullptr;
}

// Features that fill the scenes are as large as their maker cared to draw them, and may be one for each class.
bool has_scattered_features(const Dataset& dataset) {
  int64_t area = 0;
  for (const LabelledScene& scene : dataset.scenes) area += scene.size.area();
  return std::ranges::all_of(dataset.scenes, features_of) && 2 * dataset.labelled_pixels() <= area;
}

// The parts of the window in which features are burnt together, and a pixel counts.
std::vector<Window> burnt_parts(const LabelledScene& scene, const Window& window) {
  std::vector<Window> parts;
  for (const Window& block : imagery::blocks_under(window, scene.size)) {
    if (const Window part = intersection(block, window); scene.coverage.any(part)) parts.push_back(part);
  }
  return parts;
}

std::vector<int64_t> places_of(const Dataset& dataset) {
  std::map<std::pair<std::string, imagery::Transform>, int64_t> first_on_grid;
  std::vector<int64_t> places;
  for (const LabelledScene& scene : dataset.scenes) {
    const imagery::Georeference& where = scene.image->info().georeference;
    const int64_t own = std::ssize(places);
    const bool is_placed = where.transform && !where.crs.empty();
    places.push_back(is_placed ? first_on_grid.try_emplace({where.crs, *where.transform}, own).first->second : own);
  }
  return places;
}

template <class Units>
void deal_into_groups(Units& units) {
  int64_t dealt = 0;
  for (auto& [unit, group] : units) group = dealt++ % kMostGroups;
}

}  // namespace

ScoringUnits::ScoringUnits(const Dataset& dataset) : dataset_(dataset) {
  if (!has_scattered_features(dataset) || !find_features()) find_blocks();
  deal_into_groups(features_);
  deal_into_groups(blocks_);
}

int64_t ScoringUnits::groups() const { return std::clamp<int64_t>(count(), 1, kMostGroups); }

// False if there are too many.
bool ScoringUnits::find_features() {
  name_ = "polygon";
  std::map<int64_t, int64_t> found;
  std::vector<int64_t> features;
  for (const LabelledScene& scene : dataset_.scenes) {
    for (const BurntLabels::Source& source : features_of(scene)->sources()) {
      if (source.burner.features().lines_and_points > 0) name_ = "feature";
    }
    for (const Window& part : burnt_parts(scene, whole(scene.size))) {
      throw_if_interrupted();
      features_of(scene)->read_features(part, features);
      std::vector<uint8_t> counted;
      int64_t last = BurntLabels::kNoFeature;
      for (size_t pixel = 0; pixel < features.size(); ++pixel) {
        if (features[pixel] == last || features[pixel] == BurntLabels::kNoFeature) continue;
        if (counted.empty()) counted = scene.coverage.marks(part);
        if (counted[pixel] != 0) found[last = features[pixel]] = 0;
      }
      if (found.size() > kMostFeatureUnits) return false;
    }
  }
  features_ = std::move(found);
  return !features_.empty();
}

std::map<ScoringUnits::Block, int64_t> ScoringUnits::pixels_by_block() const {
  std::map<Block, int64_t> pixels;
  for (size_t index = 0; index < dataset_.scenes.size(); ++index) {
    const LabelledScene& scene = dataset_.scenes[index];
    for (const Window& block : scene.coverage.windows(whole(scene.size), {side_, side_}))
      pixels[{places_[index], block.row, block.column}] += scene.coverage.count(block);
  }
  return pixels;
}

// The largest that are enough, from whole scenes down. Blocks of unequal weight count as fewer (Kish).
void ScoringUnits::find_blocks() {
  name_ = "block";
  places_ = places_of(dataset_);
  side_ = kSmallestBlockSide;
  for (const LabelledScene& scene : dataset_.scenes) {
    while (side_ < std::max(scene.size.rows, scene.size.columns)) side_ *= 2;
  }
  for (;; side_ /= 2) {
    blocks_ = pixels_by_block();
    double sum = 0;
    double squares = 0;
    for (const auto& [block, pixels] : blocks_) {
      sum += static_cast<double>(pixels);
      squares += static_cast<double>(pixels) * static_cast<double>(pixels);
    }
    if (side_ == kSmallestBlockSide || sum * sum >= kFewestBlocks * squares) return;
  }
}

void ScoringUnits::read_groups(size_t scene, const Window& window, std::vector<int32_t>& groups) const {
  const LabelledScene& labelled = dataset_.scenes[scene];
  groups.assign(window.area(), 0);
  if (features_.empty()) {
    for (int64_t top = window.row / side_ * side_; top < window.end_row(); top += side_) {
      for (int64_t left = window.column / side_ * side_; left < window.end_column(); left += side_) {
        const auto block = blocks_.find({places_[scene], top, left});
        const Window part = intersection({top, left, side_, side_}, window);
        for (int64_t row = part.row; block != blocks_.end() && row < part.end_row(); ++row)
          std::fill_n(&groups[window.index_of(row, part.column)], part.columns, static_cast<int32_t>(block->second));
      }
    }
    return;
  }
  std::vector<int64_t> features;
  auto unit = features_.end();
  for (const Window& part : burnt_parts(labelled, window)) {
    features_of(labelled)->read_features(part, features);
    for (int64_t pixel = 0; pixel < part.area(); ++pixel) {
      if (features[pixel] == BurntLabels::kNoFeature) continue;
      if (unit == features_.end() || unit->first != features[pixel]) unit = features_.find(features[pixel]);
      if (unit == features_.end()) continue;
      groups[window.index_of(part.row + pixel / part.columns, part.column + pixel % part.columns)] =
          static_cast<int32_t>(unit->second);
    }
  }
}

}  // namespace delta::ml
