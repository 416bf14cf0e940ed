// Multi-scale structural similarity (Wang et al. 2003), with TensorFlow's constants.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "delta/graph/ops/convolution.h"
#include "delta/graph/ops/resampling.h"
#include "ml/losses/loss_kind.h"

namespace delta::ml {
namespace {

constexpr std::array kScalePowers = {0.0448, 0.2856, 0.3001, 0.2363, 0.1333};
constexpr int64_t kWidestWindow = 11;
constexpr double kWindowDeviation = 1.5;
constexpr double kValueRange = 4;
constexpr double kBrightnessFloor = (0.01 * kValueRange) * (0.01 * kValueRange);
constexpr double kContrastFloor = (0.03 * kValueRange) * (0.03 * kValueRange);

Formula blurred(Formula image, int64_t window) {
  if (window == 1) return image;
  const int64_t channels = image.shape().channels();
  std::vector<double> taps;
  for (int64_t tap = 0; tap < window; ++tap) {
    const double distance = (static_cast<double>(tap) - static_cast<double>(window - 1) / 2) / kWindowDeviation;
    taps.insert(taps.end(), channels, std::exp(-distance * distance / 2));
  }
  const double total = std::accumulate(taps.begin(), taps.end(), 0.0) / static_cast<double>(channels);
  for (double& tap : taps) tap /= total;
  Graph& graph = *image.graph;
  const Value down = depthwise_conv(graph, image.value, constant(graph, {{window, 1, channels, 1}}, taps));
  return image.with(depthwise_conv(graph, down, constant(graph, {{1, window, channels, 1}}, taps)));
}

Formula halved(Formula image) {
  const Extent size = image.shape().extent();
  const Extent odd{size.rows % 2, size.columns % 2};
  const Value even = odd == Extent{} ? image.value : pad(*image.graph, image.value, {}, odd, Remapping::symmetric);
  return image.with(average_pool(*image.graph, even, {2, 2}, {2, 2}));
}

Formula local_similarity(Formula first, Formula second, int64_t window, bool with_brightness) {
  const Formula first_mean = blurred(first, window);
  const Formula second_mean = blurred(second, window);
  const Formula product = 2 * first_mean * second_mean;
  const Formula squares = first_mean.squared() + second_mean.squared();
  const Formula covariance = 2 * blurred(first * second, window) - product;
  const Formula variances = blurred(first.squared() + second.squared(), window) - squares;
  const Formula structure = (covariance + kContrastFloor) / (variances + kContrastFloor);
  return with_brightness ? structure * (product + kBrightnessFloor) / (squares + kBrightnessFloor) : structure;
}

}  // namespace

// A window counts by the weights of its pixels, and so does a tile. Unlabelled ground thus earns nothing for being
// zero on both sides.
Formula multiscale_dissimilarity(const config::Config&, const Comparison& comparison) {
  Formula predicted = comparison.predicted;
  Formula wanted = comparison.wanted;
  Formula weights = comparison.weights;
  const Shape shape = predicted.shape();
  const Shape per_tile{shape.batch(), 1, 1, 1};
  const int64_t coarsest_side = std::min(shape.extent().rows, shape.extent().columns) >> (kScalePowers.size() - 1);
  const int64_t window = std::clamp<int64_t>(coarsest_side, 1, kWidestWindow);

  Formula similarity = predicted.number(1);
  for (size_t scale = 0; scale < kScalePowers.size(); ++scale) {
    if (scale > 0) {
      for (Formula* image : {&predicted, &wanted, &weights}) *image = halved(*image);
    }
    const Formula local = local_similarity(predicted, wanted, window, scale + 1 == kScalePowers.size());
    const Formula window_weights = blurred(weights, window);
    const Formula mean = (local * window_weights).summed_to(per_tile.with_channels(shape.channels())) /
                         window_weights.summed_to(per_tile).at_least(1e-12);
    similarity = similarity * mean.at_least(0).apply(Function::power, kScalePowers[scale]);
  }
  return ((1 - similarity.channel_mean()) * comparison.weights.summed_to(per_tile)).total().over_team() /
         comparison.pixels;
}

}  // namespace delta::ml
