#include "imagery/maps/class_tiles.h"

#include <utility>

#include "base/error.h"
#include "base/shared_work.h"

namespace delta::imagery {
namespace {

constexpr int64_t kSide = TileStore::kSide;
// A row of tiles of a map of bytes that is 130,000 pixels wide.
constexpr int64_t kMostPendingBytes = 64 << 20;

TilePlace place_of(const Window& area) { return {0, area.row / kSide, area.column / kSide}; }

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
  return store_;
}

}  // namespace delta::imagery
