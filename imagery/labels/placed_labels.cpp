#include "imagery/labels/placed_labels.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "base/error.h"
#include "imagery/rasters/raster_cache.h"

namespace delta::imagery {
namespace {

struct Run {
  LabelCode code;
  int64_t end;  // in the block, row by row
};

// A block of one run costs the cache about this much in bookkeeping, which has to count towards its bound.
constexpr size_t kFewestRuns = 16;
// Of a label raster that is much finer than its image, no more than this is read at a time.
constexpr int64_t kMostSourcePixels = 1 << 20;

// Copies labels into a block from the raster's pixels under its centres.
void read_nearest(const ResampledLabels::Source& source, const Window& block, std::span<LabelCode> codes) {
  Positions positions;
  source.mapping.source_positions(block, positions);
  // A centre on an edge goes right and down, as in gdalwarp, also if rounding put it just short.
  for (auto* places : {&positions.columns, &positions.rows}) {
    for (double& place : *places) place = std::floor(place + 1e-7);
  }
  const auto rows = static_cast<double>(source.raster->size().rows);
  const auto columns = static_cast<double>(source.raster->size().columns);
  const auto for_each_inside = [&](const Window& part, auto visit) {
    for (int64_t row = part.row; row < part.end_row(); ++row) {
      for (int64_t index = block.index_of(row, part.column), end = index + part.columns; index < end; ++index) {
        const Point place{positions.columns[index], positions.rows[index]};
        if (place.x >= 0 && place.x < columns && place.y >= 0 && place.y < rows) visit(index, place);
      }
    }
  };
  std::vector<LabelCode> found;
  for (std::vector<Window> waiting = {block}; !waiting.empty();) {
    const Window part = waiting.back();
    waiting.pop_back();
    Box box;
    for_each_inside(part, [&](int64_t, Point place) { box.add(place); });
    if (box.empty()) continue;
    const Window under{static_cast<int64_t>(box.low.y), static_cast<int64_t>(box.low.x),
                       static_cast<int64_t>(box.height()) + 1, static_cast<int64_t>(box.width()) + 1};
    if (under.area() > kMostSourcePixels) {
      const std::vector<Window> quarters = cut_into_windows(part, {(part.rows + 1) / 2, (part.columns + 1) / 2});
      waiting.insert(waiting.end(), quarters.rbegin(), quarters.rend());
      continue;
    }
    source.raster->read_codes(under, found);
    for_each_inside(part, [&](int64_t index, Point place) {
      const LabelCode code = found[under.index_of(static_cast<int64_t>(place.y), static_cast<int64_t>(place.x))];
      if (code != kNoCode) codes[index] = code;
    });
  }
}

// Points without a value are left out of the mean, as in gdalwarp.
void read_means(const ResampledLabels::Source& source, const Window& block, std::span<LabelCode> codes) {
  constexpr int64_t kPointsAlongPart = 512;
  const int64_t points = source.points;
  const int64_t side = kPointsAlongPart / points;
  std::vector<LabelCode> found;
  for (const Window& part : cut_into_windows(intersection(block, source.reach), {side, side})) {
    const Window fine{part.row * points, part.column * points, part.rows * points, part.columns * points};
    found.assign(fine.area(), kNoCode);
    read_nearest(source, fine, found);
    std::vector<double> sums(part.area());
    std::vector<int> counts(part.area());
    for (int64_t point = 0; point < fine.area(); ++point) {
      if (found[point] == kNoCode) continue;
      const int64_t pixel = point / fine.columns / points * part.columns + point % fine.columns / points;
      sums[pixel] += value_of_code(found[point]);
      ++counts[pixel];
    }
    for (int64_t pixel = 0; pixel < part.area(); ++pixel) {
      if (counts[pixel] == 0) continue;
      codes[block.index_of(part.row + pixel / part.columns, part.column + pixel % part.columns)] =
          code_of_value(sums[pixel] / counts[pixel]);
    }
  }
}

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

ResampledLabels::ResampledLabels(std::vector<Source> sources, Size size, std::shared_ptr<RasterCache> cache)
    : PlacedLabels(size, std::move(cache)), sources_(std::move(sources)) {
  DELTA_ASSERT(!sources_.empty());
}

const std::filesystem::path& ResampledLabels::path_holding(LabelCode code) const {
  if (sources_.size() == 1) return path();
  std::vector<LabelCode> codes;
  for (const Source& source : sources_) {
    for (const Window& block : blocks_under(source.reach, size())) {
      codes.assign(block.area(), kNoCode);
      read_nearest(source, block, codes);
      if (std::ranges::count(codes, code) > 0) return source.raster->path();
    }
  }
  return path();
}

bool ResampledLabels::surely_unlabelled(const Window& window) const {
  return std::ranges::all_of(sources_,
                             [&](const Source& source) { return intersection(source.reach, window).empty(); });
}

void ResampledLabels::fill(const Window& block, std::vector<LabelCode>& codes) const {
  for (const Source& source : sources_) {
    if (intersection(source.reach, block).empty()) continue;
    source.points > 1 ? read_means(source, block, codes) : read_nearest(source, block, codes);
  }
}

}  // namespace delta::imagery
