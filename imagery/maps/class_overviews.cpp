#include <cmath>
#include <limits>
#include <set>

#include "base/interrupt.h"
#include "base/shared_work.h"
#include "imagery/maps/tile_store.h"

namespace delta::imagery {
namespace {

constexpr int64_t kSide = TileStore::kSide;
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

void add_class_overviews(TileStore& store) { add_overviews(store, false); }

void add_mean_overviews(TileStore& store) { add_overviews(store, true); }

}  // namespace delta::imagery
