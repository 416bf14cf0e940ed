#include "ml/prediction/class_choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <set>

#include "base/shared_work.h"
#include "ml/model/output_meaning.h"

namespace delta::ml {
namespace {

using imagery::kNoClass;
using Rows = std::vector<std::vector<double>>;

// The first of equals wins. Channel by channel and without branches, so that noise is no slower than a smooth map.
void find_most_likely(const float* __restrict outputs, int64_t channels, int64_t pixels, int32_t* __restrict classes,
                      float* __restrict highest) {
  for (int64_t pixel = 0; pixel < pixels; ++pixel) highest[pixel] = outputs[pixel * channels];
  std::fill_n(classes, pixels, 0);
  for (int32_t channel = 1; channel < channels; ++channel) {
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const float value = outputs[pixel * channels + channel];
      const int32_t mask = value > highest[pixel] ? -1 : 0;
      classes[pixel] = std::max(classes[pixel], channel & mask);
      highest[pixel] = std::max(highest[pixel], value);
    }
  }
}

void choose_in_row(const OutputDescription& description, std::span<const float> outputs, std::span<int32_t> classes,
                   std::vector<float>& scratch) {
  const size_t channels = outputs.size() / classes.size();
  if (description.scores_classes()) {
    scratch.resize(classes.size());
    find_most_likely(outputs.data(), static_cast<int64_t>(channels), std::ssize(classes), classes.data(),
                     scratch.data());
  } else if (!description.targets.empty()) {
    for (size_t pixel = 0; pixel < classes.size(); ++pixel)
      classes[pixel] = nearest_target(description, outputs.subspan(pixel * channels, channels));
  } else {
    std::ranges::fill(classes, 0);
  }
}

void keep_marked(const uint8_t* __restrict valid, const uint8_t* __restrict inside, std::span<int32_t> classes) {
  for (size_t pixel = 0; pixel < classes.size(); ++pixel)
    classes[pixel] = valid[pixel] * inside[pixel] != 0 ? classes[pixel] : kNoClass;
}

void check_numbers(const imagery::Scene& scene, const imagery::Window& row, std::span<const float> outputs,
                   const uint8_t* valid, const uint8_t* inside) {
  int any_nan = 0;
  for (const float value : outputs) any_nan |= std::isnan(value) ? 1 : 0;
  for (int64_t at = 0; any_nan != 0 && at < std::ssize(outputs); ++at) {
    const int64_t pixel = at / (std::ssize(outputs) / row.columns);
    if (!std::isnan(outputs[at]) || valid[pixel] == 0 || inside[pixel] == 0) continue;
    throw Error(fmt::format("the network gives NaN at column {}, row {} of '{}'", row.column + pixel, row.row,
                            scene.path().string()),
                "look there for huge values that mean nodata, and declare them with dataset.images.nodata_value; "
                "--watch nan names the layer where it starts");
  }
}

void copy_probabilities(std::span<const float> outputs, std::span<const int32_t> classes, float* copy) {
  const size_t channels = outputs.size() / classes.size();
  std::ranges::copy(outputs, copy);
  for (size_t pixel = 0; pixel < classes.size(); ++pixel) {
    if (classes[pixel] == kNoClass)
      std::fill_n(copy + pixel * channels, channels, std::numeric_limits<float>::quiet_NaN());
  }
}

}  // namespace

int32_t nearest_target(const OutputDescription& description, std::span<const float> outputs) {
  const Rows& targets = description.targets;
  const double shift = 0.5 - description.threshold;
  int32_t nearest = kNoClass;
  double least = std::numeric_limits<double>::infinity();
  for (int32_t index = 0; index < std::ssize(targets); ++index) {
    if (targets[index].empty()) continue;
    double distance = 0;
    for (size_t channel = 0; channel < outputs.size(); ++channel)
      distance += std::pow(outputs[channel] + shift - targets[index][channel], 2);
    // A binary score counts from 0.5, so of two as near the higher wins.
    if (distance < least || (distance == least && (nearest == kNoClass || targets[index] > targets[nearest]))) {
      least = distance;
      nearest = index;
    }
  }
  return nearest;
}

void choose_classes(const imagery::Scene& scene, const OutputDescription& description, const TileInput& input,
                    std::span<const float> outputs, bool keeps_probabilities, MapPiece& piece) {
  const imagery::Window window = piece.window = input.tile->piece;
  const int64_t channels = std::ssize(outputs) / window.area();
  piece.classes.resize(outputs.empty() ? 0 : window.area());
  piece.probabilities.resize(keeps_probabilities ? outputs.size() : 0);
  if (outputs.empty()) return;
  constexpr int64_t kPixelsInTask = 1 << 14;
  const Units* units = description.task->units();
  share_out_ranges(window.rows, ceil_div(kPixelsInTask, window.columns), [&](int64_t first, int64_t end) {
    std::vector<float> scratch;
    for (int64_t row = window.row + first; row < window.row + end; ++row) {
      const int64_t start = window.index_of(row, window.column);
      const auto values = outputs.subspan(start * channels, window.columns * channels);
      const std::span<int32_t> classes(&piece.classes[start], window.columns);
      choose_in_row(description, values, classes, scratch);
      const uint8_t* valid = &input.pixels.valid[input.pixels.window.index_of(row, window.column)];
      const uint8_t* inside = input.inside.empty() ? valid : &input.inside[start];
      check_numbers(scene, {row, window.column, 1, window.columns}, values, valid, inside);
      keep_marked(valid, inside, classes);
      if (!keeps_probabilities) continue;
      const std::span<float> copy(&piece.probabilities[start * channels], values.size());
      copy_probabilities(values, classes, copy.data());
      if (units == nullptr) continue;
      for (float& value : copy) value = units->in_units(value);
    }
  });
}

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

ClassProbabilities::ClassProbabilities(const Model& model) {
  const Rows& targets = model.output.targets;
  if (is_multilabel(model)) {
    // The background is as sure as the highest output is low.
    for (const std::vector<double>& row : targets) {
      const auto own = std::ranges::find(row, 1.0);
      readings_.push_back(own == row.end() ? Reading{.range = -1} : Reading{static_cast<size_t>(own - row.begin())});
    }
  } else if (!targets.empty()) {
    const auto [low, high] = ends_of_scale(targets);
    const double middle = (targets[low][0] + targets[high][0]) / 2;
    const double range = targets[high][0] - targets[low][0];
    for (const std::vector<double>& row : targets)
      readings_.push_back({0, middle, row == targets[high] ? range : -range});
  }
}

// A score beyond its target is as sure as one on it.
float ClassProbabilities::from_targets(std::span<const float> outputs, int32_t index) const {
  const Reading& reading = readings_[index];
  const float output = reading.channel ? outputs[*reading.channel] : std::ranges::max(outputs);
  return static_cast<float>(std::clamp(0.5 + (output - reading.middle) / reading.range, 0.0, 1.0));
}

void find_confidences(const Model& model, const MapPiece& piece, std::vector<float>& confidences) {
  confidences.assign(piece.classes.size(), std::numeric_limits<float>::quiet_NaN());
  const ClassProbabilities probability(model);
  const size_t channels = piece.probabilities.size() / piece.window.area();
  for (size_t pixel = 0; pixel < confidences.size(); ++pixel) {
    if (piece.classes[pixel] == kNoClass) continue;
    confidences[pixel] = probability({&piece.probabilities[pixel * channels], channels}, piece.classes[pixel]);
  }
}

}  // namespace delta::ml
