#include "ml/training/calibration.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ml/model/model.h"
#include "ml/networks/layer_kind.h"
#include "ml/networks/network.h"

namespace delta::ml {
namespace {

// From a quarter to four, in equal ratios.
constexpr int64_t kTemperatures = 17;
constexpr int64_t kPlaceOfOne = 8;
constexpr double kPlacesInDoubling = 4;
constexpr int64_t kMostPixels = 200'000;
constexpr double kFewestMistakes = 50;
constexpr float kLeastProbability = 1e-30F;

double temperature_at(double place) { return std::exp2((place - kPlaceOfOne) / kPlacesInDoubling); }

// Null if there is none.
const Layer* layer_of_logits(const Network& network) {
  static const std::set<std::string> weighted = {"Conv2D", "Conv2DTranspose", "Dense"};
  static const std::set<std::string> passing = {"Softmax", "Activation", "UpSampling2D", "Resizing", "ResizingLike",
                                                "Reshape", "Cropping2D", "Flatten",      "Dropout"};
  for (const Layer* layer = &network.layers.back();; layer = &network.layers[layer->inputs[0]]) {
    const std::string activation = activation_of(*layer);
    if (activation != "linear" && (activation != "softmax" || layer != &network.layers.back())) return nullptr;
    if (weighted.contains(layer->kind->name)) return layer;
    if (!passing.contains(layer->kind->name)) return nullptr;
  }
}

}  // namespace

// An odd spacing does not keep to the same columns of a scene whose width is a power of two.
TemperatureSearch::TemperatureSearch(int64_t labelled_pixels)
    : spacing_(labelled_pixels / kMostPixels | 1), losses_(kTemperatures), confidences_(kTemperatures) {}

void TemperatureSearch::add_pixel(const float* probabilities, int64_t channels, int32_t label) {
  const float highest = *std::max_element(probabilities, probabilities + channels);
  logits_.resize(channels);
  for (int64_t channel = 0; channel < channels; ++channel)
    logits_[channel] = std::log(std::max(probabilities[channel], kLeastProbability) / highest);
  for (int64_t place = 0; place < kTemperatures; ++place) {
    const auto factor = static_cast<float>(1 / temperature_at(static_cast<double>(place)));
    float total = 0;
    for (const float logit : logits_) total += std::exp(logit * factor);
    losses_[place] += std::log(total) - logits_[label] * factor;
    confidences_[place] += 1 / total;
  }
  pixels_ += 1;
  mistakes_ += probabilities[label] < highest ? 1 : 0;
}

void TemperatureSearch::add(const ScoredPiece& piece) {
  // Counted afresh in each piece, so that the sample does not depend on which rank gets which.
  int64_t seen = 0;
  for (int64_t pixel = 0; pixel < std::ssize(piece.labels); ++pixel) {
    if (piece.labels[pixel] < 0 || seen++ % spacing_ != 0) continue;
    add_pixel(&piece.outputs[pixel * piece.channels], piece.channels, piece.labels[pixel]);
  }
}

void TemperatureSearch::add_up(const WorkShare& share) {
  std::vector<std::vector<double>> sums = {losses_, confidences_, {pixels_, mistakes_}};
  share.add_up(sums);
  losses_ = sums[0];
  confidences_ = sums[1];
  pixels_ = sums[2][0];
  mistakes_ = sums[2][1];
}

std::optional<Calibration> TemperatureSearch::result() const {
  if (mistakes_ < kFewestMistakes) return std::nullopt;
  // The lowest point of a parabola through the best three.
  const int64_t middle = std::clamp<int64_t>(std::ranges::min_element(losses_) - losses_.begin(), 1, kTemperatures - 2);
  const double slope = (losses_[middle + 1] - losses_[middle - 1]) / 2;
  const double bend = losses_[middle + 1] - 2 * losses_[middle] + losses_[middle - 1];
  if (!std::isfinite(slope) || (slope == 0 && bend == 0)) return std::nullopt;
  const double shift = bend > 0 ? std::clamp(-slope / bend, -1.0, 1.0) : std::copysign(1.0, -slope);
  const double confidence =
      std::lerp(confidences_[middle], confidences_[middle + (shift < 0 ? -1 : 1)], std::abs(shift));
  // Rounded, so that sums in another order give the same model.
  return Calibration{std::round(100 * temperature_at(static_cast<double>(middle) + shift)) / 100,
                     confidences_[kPlaceOfOne] / pixels_, confidence / pixels_};
}

bool can_calibrate(const Model& model) {
  if (!model.output.scores_classes()) return false;
  const Layer* layer = layer_of_logits(model.network);
  return layer != nullptr && (model.output.logits || activation_of(model.network.layers.back()) == "softmax");
}

void apply_temperature(Model& model, double temperature) {
  const std::string& layer = layer_of_logits(model.network)->name;
  for (const char* part : {"/kernel", "/bias"}) {
    const auto weight = model.weights.find(layer + part);
    if (weight == model.weights.end()) continue;
    for (float& value : weight->second.values) value /= static_cast<float>(temperature);
  }
}

}  // namespace delta::ml
