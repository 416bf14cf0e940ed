#include "ml/novelty/novelty.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ml/novelty/mixture.h"

namespace delta::ml {
namespace {

// The network gets the mean for a band that is missing, which seldom goes with the other bands. Gaps lie elsewhere in
// each scene, so such a pixel is also familiar if the bands that it has are within a few deviations of their means.
float novelty_with_gaps(const SeenPixels& seen, std::span<const float> values, std::span<const float> fed) {
  constexpr double kFamiliarDeviations = 3;
  double squares = 0;
  int present = 0;
  bool has_gap = false;
  for (size_t band = 0; band < values.size(); ++band) {
    if (seen.gains[band] == 0) continue;
    has_gap = has_gap || std::isnan(values[band]);
    if (std::isnan(values[band])) continue;
    squares += std::pow((fed[band] - seen.centre[band]) * seen.gains[band], 2);
    ++present;
  }
  if (!has_gap || present == 0) return std::numeric_limits<float>::max();
  return static_cast<float>(std::min(std::sqrt(squares / present) / kFamiliarDeviations, 1e30));
}

}  // namespace

std::vector<float> as_fed(const InputDescription& inputs, std::span<const float> values) {
  std::vector<float> fed(values.begin(), values.end());
  preprocess(inputs, fed, std::vector<uint8_t>(fed.size() / inputs.bands.size(), 1));
  return fed;
}

std::vector<float> novelty_of(const SeenPixels& seen, const InputDescription& inputs, std::span<const float> values) {
  const size_t bands = inputs.bands.size();
  const std::vector<float> fed = as_fed(inputs, values);
  std::vector<float> novelties(values.size() / bands);
  measure_distances(seen, fed, novelties);
  for (size_t pixel = 0; pixel < novelties.size(); ++pixel) {
    const std::span<const float> own = values.subspan(pixel * bands, bands);
    if (std::ranges::none_of(own, [](float value) { return std::isnan(value); })) continue;
    novelties[pixel] = std::min(novelties[pixel], novelty_with_gaps(seen, own, {&fed[pixel * bands], bands}));
  }
  return novelties;
}

std::vector<float> read_novelty(const imagery::Scene& scene, const InputDescription& inputs,
                                const imagery::Window& window) {
  const int64_t bands = scene.band_count();
  std::vector<float> novelties(window.area(), std::numeric_limits<float>::quiet_NaN());
  read_in_slices(scene, window, [&](imagery::Pixels& slice) {
    std::vector<float> values;
    for (int64_t pixel = 0; pixel < slice.window.area(); ++pixel) {
      const float* own = &slice.values[pixel * bands];
      if (slice.valid[pixel] != 0) values.insert(values.end(), own, own + bands);
    }
    const std::vector<float> measured = novelty_of(inputs.seen.value(), inputs, values);
    auto next = measured.begin();
    const imagery::Window& part = slice.window;
    for (int64_t row = part.row; row < part.end_row(); ++row) {
      for (int64_t column = part.column; column < part.end_column(); ++column) {
        if (slice.valid[part.index_of(row, column)] != 0) novelties[window.index_of(row, column)] = *next++;
      }
    }
  });
  return novelties;
}

double unfamiliar_share(std::span<const float> novelties) {
  const auto count = std::ranges::count_if(novelties, [](float novelty) { return novelty > kFamiliar; });
  return static_cast<double>(count) / static_cast<double>(std::max<size_t>(novelties.size(), 1));
}

}  // namespace delta::ml
