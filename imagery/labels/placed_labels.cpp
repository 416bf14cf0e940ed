#include "imagery/labels/placed_labels.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "imagery/rasters/raster_cache.h"

namespace delta::imagery {
namespace {

struct Run {
  LabelCode code;
  int64_t end;  // in the block, row by row
};

// A block of one run costs the cache about this much in bookkeeping, which has to count towards its bound.
constexpr size_t kFewestRuns = 16;

}  // namespace

PlacedLabels::PlacedLabels(Size size, std::shared_ptr<RasterCache> cache)
    : size_(size), cache_(std::move(cache)), id_(new_raster_id()) {}

Block PlacedLabels::fetch(const Window& block) const {
  const BlockKey key{id_, block.row, block.column};
  if (Block found = cache_->find(key)) return found;
  std::vector<LabelCode> codes(block.area(), kNoCode);
  fill(block, codes);
  std::vector<Run> runs;
  for (int64_t end = 1; end <= block.area(); ++end) {
    if (end == block.area() || codes[end] != codes[end - 1]) runs.push_back({codes[end - 1], end});
  }
  runs.resize(std::max(runs.size(), kFewestRuns), Run(runs.back()));
  const std::span bytes = std::as_bytes(std::span(runs));
  return cache_->insert(key, {bytes.begin(), bytes.end()});
}

template <class Value, class Translate>
void PlacedLabels::read(const Window& window, std::vector<Value>& values, Translate translate) const {
  values.assign(window.area(), translate(kNoCode));
  for (const Window& block : blocks_under(window, size_)) {
    const Block bytes = fetch(block);
    const std::span runs(reinterpret_cast<const Run*>(bytes->data()), bytes->size() / sizeof(Run));
    const Window part = intersection(block, window);
    for (int64_t row = part.row; row < part.end_row(); ++row) {
      int64_t from = block.index_of(row, part.column);
      const int64_t end = from + part.columns;
      Value* next = &values[window.index_of(row, part.column)];
      for (auto run = std::ranges::upper_bound(runs, from, {}, &Run::end); from < end; from = run++->end) {
        next = std::fill_n(next, std::min(run->end, end) - from, translate(run->code));
      }
    }
  }
}

void PlacedLabels::read_codes(const Window& window, std::vector<LabelCode>& codes) const {
  read(window, codes, [](LabelCode code) { return code; });
}

void PlacedLabels::read_classes(const Window& window, std::vector<int32_t>& classes) const {
  read(window, classes, [this](LabelCode code) { return class_of(code); });
}

BurntLabels::BurntLabels(std::filesystem::path path, std::vector<Source> sources, LabelCode background, Size size,
                         std::shared_ptr<RasterCache> cache)
    : PlacedLabels(size, std::move(cache)),
      path_(std::move(path)),
      sources_(std::move(sources)),
      background_(background) {}

const std::filesystem::path& BurntLabels::path_holding(LabelCode code) const {
  for (const Source& source : sources_) {
    if (std::ranges::count(*source.codes, code) > 0) return source.burner.features().path;
  }
  return path_;
}

bool BurntLabels::surely_unlabelled(const Window& window) const {
  return !has_background() &&
         std::ranges::none_of(sources_, [&](const Source& source) { return source.burner.touches(window); });
}

void BurntLabels::fill(const Window& block, std::vector<LabelCode>& codes) const {
  std::ranges::fill(codes, background_);
  for (const Source& source : sources_) {
    const auto code_of = [&](const Shape& shape) {
      return shape.value == Shape::kNoValue ? kNoCode : (*source.codes)[shape.value];
    };
    source.burner.burn(block, code_of, codes);
  }
}

void BurntLabels::read_features(const Window& window, std::vector<int64_t>& features) const {
  features.assign(window.area(), kNoFeature);
  for (const Source& source : sources_) {
    source.burner.burn(
        window, [&](const Shape& shape) { return source.first_feature + shape.feature; }, features);
  }
}

}  // namespace delta::imagery
