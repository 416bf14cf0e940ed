#include "imagery/scenes/value_samples.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "imagery/rasters/raster_cache.h"

namespace delta::imagery {

std::vector<std::vector<Pixels>> sample_windows(const RasterInfo& info, const std::vector<int>& bands) {
  constexpr int64_t kSide = 64;
  // The middle and the four quarters, in quarters of the raster. A swath that covers half of a tile meets some.
  constexpr std::pair<int, int> kPlaces[] = {{1, 1}, {1, 3}, {2, 2}, {3, 1}, {3, 3}};
  std::vector<Window> windows;
  for (const auto& [row, column] : kPlaces) {
    const Window around{info.size.rows * row / 4 - kSide / 2, info.size.columns * column / 4 - kSide / 2, kSide, kSide};
    windows.push_back(intersection(around, whole(info.size)));
  }
  if (info.size.area() <= std::ssize(windows) * kSide * kSide) windows = {whole(info.size)};
  const auto cache = std::make_shared<RasterCache>(32 << 20);
  std::vector<std::vector<Pixels>> samples;
  for (const int band : bands) {
    const Scene scene(info, {band}, {.alpha = Alpha::data}, cache);
    samples.emplace_back();
    for (const Window& window : windows) {
      throw_if_interrupted();
      scene.read(window, samples.back().emplace_back());
    }
  }
  return samples;
}

std::vector<float> sorted_values(const std::vector<Pixels>& windows) {
  std::vector<float> values;
  for (const Pixels& pixels : windows) {
    for (size_t at = 0; at < pixels.valid.size(); ++at) {
      if (pixels.valid[at] != 0 && std::isfinite(pixels.values[at])) values.push_back(pixels.values[at]);
    }
  }
  std::ranges::sort(values);
  return values;
}

}  // namespace delta::imagery
