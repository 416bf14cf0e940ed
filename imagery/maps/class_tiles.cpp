#include "imagery/maps/class_tiles.h"

#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/shared_work.h"

namespace delta::imagery {
namespace {

constexpr int64_t kSide = TileStore::kSide;
// A row of tiles of a map of bytes that is 130,000 pixels wide.
constexpr int64_t kMostPendingBytes = 64 << 20;

TilePlace place_of(const Window& area) { return {0, area.row / kSide, area.column / kSide}; }

constexpr int64_t kHalf = kSide / 2;

// The first of equally common ones, and nodata only if all four are. Later lines overrule earlier ones, which takes no
// branch and so is vectorised.
template <class Sample>
Sample most_common(Sample a, Sample b, Sample c, Sample d, Sample nodata) {
  Sample best = c != nodata ? c : d;
  best = b != nodata ? b : best;
  best = a != nodata ? a : best;
  const bool c_repeats = (c != nodata) & (c == d);
  const bool b_repeats = (b != nodata) & ((b == c) | (b == d));
  const bool a_repeats = (a != nodata) & ((a == b) | (a == c) | (a == d));
  best = c_repeats ? c : best;
  best = b_repeats ? b : best;
  return a_repeats ? a : best;
}

template <class Sample>
void halve(const Sample* __restrict tile, Sample* __restrict quarter, Sample nodata) {
  for (int64_t row = 0; row < kHalf; ++row) {
    const Sample* upper = tile + 2 * row * kSide;
    const Sample* lower = upper + kSide;
    for (int64_t at = 0; at < kHalf; ++at) {
      quarter[row * kSide + at] =
          most_common(upper[2 * at], upper[2 * at + 1], lower[2 * at], lower[2 * at + 1], nodata);
    }
  }
}

void halve_by_mean(const float* tile, float* quarter) {
  for (int64_t row = 0; row < kHalf; ++row) {
    for (int64_t at = 0; at < kHalf; ++at) {
      const float* first = tile + 2 * (row * kSide + at);
      double sum = 0;
      int count = 0;
      for (const float value : {first[0], first[1], first[kSide], first[kSide + 1]}) {
        sum += std::isnan(value) ? 0 : value;
        count += std::isnan(value) ? 0 : 1;
      }
      quarter[row * kSide + at] = count > 0 ? static_cast<float>(sum / count) : std::numeric_limits<float>::quiet_NaN();
    }
  }
}

void make_tile(TileStore& store, const TilePlace& place, bool by_mean) {
  TileStore::Samples coarse = store.blank_tile();
  for (const Window& quarter : cut_into_windows({0, 0, 2, 2}, {1, 1})) {
    const TileStore::Samples fine =
        store.get({place.level - 1, 2 * place.row + quarter.row, 2 * place.column + quarter.column});
    const int64_t start = (quarter.row * kSide + quarter.column) * kHalf;
    if (by_mean) {
      halve_by_mean(reinterpret_cast<const float*>(fine.data()), reinterpret_cast<float*>(coarse.data()) + start);
      continue;
    }
    with_sample_of(store.sample_bytes(), [&]<class Sample>(Sample) {
      halve(reinterpret_cast<const Sample*>(fine.data()), reinterpret_cast<Sample*>(coarse.data()) + start,
            static_cast<Sample>(store.nodata()));
    });
  }
  store.put(place, coarse);
}

// Makes each further level from the one before. A pixel is the most common class of the four below it, or else the mean
// of those that are not NaN.
void add_overviews(TileStore& store, bool by_mean) {
  for (int level = 1; level < store.levels(); ++level) {
    std::set<TilePlace> distinct;
    for (const TilePlace& fine : store.places_in(level - 1)) distinct.insert({level, fine.row / 2, fine.column / 2});
    const std::vector<TilePlace> places(distinct.begin(), distinct.end());
    share_out(std::ssize(places), [&](int64_t index) {
      throw_if_interrupted();
      make_tile(store, places[index], by_mean);
    });
  }
}

}  // namespace

ClassTiles::ClassTiles(const std::filesystem::path& target, Size size, const ClassTable& classes, int sample_bytes,
                       int32_t nodata)
    : store_(target, size, sample_bytes, nodata), values_{nodata} {
  for (const MapClass& entry : classes) values_.push_back(static_cast<int32_t>(entry.value));
}

void ClassTiles::copy_values(const Window& window, std::span<const int32_t> classes, const Window& area,
                             TileStore::Samples& samples) const {
  static_assert(kNoClass == -1);
  const Window tile{area.row, area.column, kSide, kSide};
  const Window part = intersection(area, window);
  with_sample_of(store_.sample_bytes(), [&]<class Sample>(Sample) {
    for (int64_t row = part.row; row < part.end_row(); ++row) {
      const int32_t* from = &classes[window.index_of(row, part.column)];
      Sample* to = reinterpret_cast<Sample*>(samples.data()) + tile.index_of(row, part.column);
      if (values_.size() == 1) {
        std::copy_n(from, part.columns, to);
        continue;
      }
      std::transform(from, from + part.columns, to,
                     [values = values_.data() + 1](int32_t index) { return static_cast<Sample>(values[index]); });
    }
  });
}

void ClassTiles::write(const Window& window, std::span<const int32_t> classes) {
  DELTA_ASSERT(intersection(window, whole(store_.size())) == window);
  DELTA_ASSERT(classes.empty() || std::ssize(classes) == window.area());
  const std::vector<Window> areas = blocks_under(window, store_.size(), {kSide, kSide});
  for (const Window& area : areas) unfinished_[place_of(area)].pixels_received += intersection(area, window).area();
  const auto is_complete = [&](const Window& area) {
    return unfinished_.at(place_of(area)).pixels_received == area.area();
  };
  share_out(std::ssize(areas), [&](int64_t index) {
    const Window& area = areas[index];
    TileStore::Samples& samples = unfinished_.at(place_of(area)).samples;
    if (!classes.empty()) {
      if (samples.empty()) samples = store_.get(place_of(area));
      copy_values(window, classes, area, samples);
    }
    if (is_complete(area) && !samples.empty()) store_.put(place_of(area), std::exchange(samples, {}));
  });
  for (const Window& area : areas) {
    if (is_complete(area)) unfinished_.erase(place_of(area));
  }
  if (!classes.empty()) store_all_but(kMostPendingBytes);
}

// The last tiles are those whose missing parts come latest.
void ClassTiles::store_all_but(int64_t bytes) {
  std::vector<TilePlace> leaving;
  for (const auto& [place, tile] : unfinished_) {
    bytes -= std::ssize(tile.samples);
    if (bytes < 0 && !tile.samples.empty()) leaving.push_back(place);
  }
  share_out(std::ssize(leaving), [&](int64_t index) {
    store_.put(leaving[index], std::exchange(unfinished_.at(leaving[index]).samples, {}));
  });
}

TileStore& ClassTiles::finish() {
  store_all_but(0);
  add_overviews(store_, values_.size() == 1);
  return store_;
}

}  // namespace delta::imagery
