#include "ml/prediction/encodings.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <set>
#include <span>

#include "ml/model/output_meaning.h"

namespace delta::ml {
namespace {

using Rows = std::vector<std::vector<double>>;

// A class is that of the highest output, and the background is as sure as that output is low.
void find_multilabel_confidences(const Model& model, const MapPiece& piece, std::vector<float>& confidences) {
  const Rows& targets = model.output.targets;
  const size_t outputs = targets.size() - 1;
  const auto background = std::ranges::find(targets, std::vector<double>(outputs)) - targets.begin();
  for (size_t pixel = 0; pixel < confidences.size(); ++pixel) {
    if (piece.classes[pixel] == imagery::kNoClass) continue;
    const float highest = std::ranges::max(std::span(piece.probabilities).subspan(pixel * outputs, outputs));
    confidences[pixel] = std::clamp(piece.classes[pixel] == background ? 1 - highest : highest, 0.0F, 1.0F);
  }
}

}  // namespace

std::pair<size_t, size_t> ends_of_scale(const Rows& targets) {
  std::optional<size_t> low;
  std::optional<size_t> high;
  for (size_t index = 0; index < targets.size(); ++index) {
    if (targets[index].empty()) continue;
    if (!low || targets[index] < targets[*low]) low = index;
    if (!high || targets[index] > targets[*high]) high = index;
  }
  return {low.value(), high.value()};
}

std::vector<std::string> output_names(const Model& model, int64_t channels) {
  std::vector<std::string> names;
  for (int64_t channel = 0; channel < channels; ++channel) {
    if (model.output.scores_classes()) {
      names.push_back(model.classes[channel].name);
    } else if (!model.has_classes()) {
      const InputBand& band = model.inputs.bands[channel];
      names.push_back(band.name.empty() ? fmt::format("band {}", band.number) : band.name);
    } else if (is_multilabel(model)) {
      const auto row = std::ranges::find(model.output.targets, 1.0, [&](const auto& each) { return each[channel]; });
      names.push_back(model.classes[row - model.output.targets.begin()].name);
    } else {
      names.push_back(channels == 1 ? model.classes[ends_of_scale(model.output.targets).second].name
                                    : fmt::format("output {}", channel + 1));
    }
  }
  return names;
}

bool has_confidence(const Model& model) {
  if (model.output.targets.empty()) return model.output.scores_classes();
  if (is_multilabel(model)) return true;
  const Rows& targets = model.output.targets;
  std::set<std::vector<double>> distinct(targets.begin(), targets.end());
  distinct.erase(std::vector<double>());
  return distinct.size() == 2 && distinct.begin()->size() == 1;
}

void find_confidences(const Model& model, const MapPiece& piece, std::vector<float>& confidences) {
  confidences.assign(piece.classes.size(), std::numeric_limits<float>::quiet_NaN());
  if (is_multilabel(model)) return find_multilabel_confidences(model, piece, confidences);
  const bool is_binary_score = !model.output.targets.empty();
  const Rows& targets = model.output.targets;
  double middle = 0;
  double range = 1;
  if (is_binary_score) {
    const auto [low, high] = ends_of_scale(targets);
    middle = (targets[low][0] + targets[high][0]) / 2;
    range = targets[high][0] - targets[low][0];
  }
  for (size_t pixel = 0; pixel < confidences.size(); ++pixel) {
    const int32_t given = piece.classes[pixel];
    if (given == imagery::kNoClass) continue;
    if (!is_binary_score) {
      confidences[pixel] = piece.probabilities[pixel * model.classes.size() + given];
      continue;
    }
    // A score beyond its target is as sure as one on it.
    const double lead = (piece.probabilities[pixel] - middle) / (targets[given][0] > middle ? range : -range);
    confidences[pixel] = static_cast<float>(std::clamp(0.5 + lead, 0.0, 1.0));
  }
}

}  // namespace delta::ml
