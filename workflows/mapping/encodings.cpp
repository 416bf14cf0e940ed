#include "workflows/mapping/encodings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>

#include "ml/model/output_meaning.h"

namespace delta::ml {
namespace {

using imagery::Storage;
using Rows = std::vector<std::vector<double>>;

// Of the classes with the lowest and the highest target.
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
    } else if (!model.output.task->uses_labels) {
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

// NASA DELTA shows bands 5, 3 and 2, counted from 1.
std::array<size_t, 3> shown_bands(size_t bands) {
  if (bands >= 5) return {4, 2, 1};
  return bands >= 3 ? std::array<size_t, 3>{0, 1, 2} : std::array<size_t, 3>{};
}

void add_color(imagery::Color color, float weight, float* values) {
  for (const int shift : {16, 8, 0}) *values++ += weight * static_cast<float>(color >> shift & 0xff);
}

float cut_to(float value, float low) { return std::clamp(std::floor(value), low, 255.0F); }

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

EncodedRaster::EncodedRaster(const OutputRaster& output, const Model& model, int64_t channels,
                             const imagery::Scene& scene, const std::string& stamp)
    : encoding_(output.encoding), model_(model), channels_(channels) {
  const auto open = [&](const std::vector<std::string>& names, Storage storage) {
    bands_ = std::ssize(names);
    raster_.emplace(output.path, scene.size(), scene.info().georeference, names, storage, stamp);
  };
  if (model.output.task->units() != nullptr) {
    DELTA_ASSERT(encoding_ == Encoding::map);
    map_.emplace(output.path, scene.size(), scene.info().georeference, model.output.task->units()->name, stamp);
    return;
  }
  const bool reconstructs = !model.output.task->uses_labels;
  if (reconstructs && (encoding_ == Encoding::map || encoding_ == Encoding::indices)) encoding_ = Encoding::outputs;
  switch (encoding_) {
    case Encoding::map: map_.emplace(output.path, scene.size(), scene.info().georeference, model.classes, stamp); break;
    case Encoding::outputs: open(output_names(model, channels), Storage::float32); break;
    case Encoding::confidence: open({"confidence"}, Storage::float32); break;
    case Encoding::output_bytes: open(output_names(model, channels), Storage::bytes); break;
    case Encoding::colors: open({"red", "green", "blue"}, Storage::colors); break;
    case Encoding::indices: open({"class index"}, Storage::indices); break;
    case Encoding::error: open({"error"}, Storage::bytes); break;
    case Encoding::absolute_error: open({"absolute error"}, Storage::bytes); break;
  }
}

void EncodedRaster::blend_colors(std::span<const float> outputs, int32_t given, float* values) const {
  if (!model_.output.task->uses_labels) {
    for (const size_t band : shown_bands(outputs.size())) *values++ = cut_to(100 * outputs[band], 0);
    return;
  }
  std::fill_n(values, 3, 0.0F);
  if (model_.output.scores_classes()) {
    for (size_t index = 0; index < outputs.size(); ++index)
      add_color(model_.classes[index].color, outputs[index], values);
    return;
  }
  const Rows& targets = model_.output.targets;
  const auto [low, high] = ends_of_scale(targets);
  if (outputs.size() > 1 || low == high) return add_color(model_.classes[given].color, 1, values);
  const double share = std::clamp((outputs[0] - targets[low][0]) / (targets[high][0] - targets[low][0]), 0.0, 1.0);
  add_color(model_.classes[low].color, static_cast<float>(1 - share), values);
  add_color(model_.classes[high].color, static_cast<float>(share), values);
}

void EncodedRaster::encode(std::span<const float> outputs, int32_t given, int32_t truth, float* values) const {
  if (encoding_ == Encoding::output_bytes) {
    for (const float output : outputs) *values++ = cut_to(1 + std::floor(254 * output), 1);
  } else if (encoding_ == Encoding::colors) {
    blend_colors(outputs, given, values);
  } else if (encoding_ == Encoding::indices) {
    *values = static_cast<float>(given);
  } else if (truth != imagery::kNoClass) {
    const float error = outputs[0] - static_cast<float>(model_.output.targets[truth][0]);
    *values = cut_to(encoding_ == Encoding::error ? 128 + 127 * error : 1 + 254 * std::abs(error), 1);
  }
}

void EncodedRaster::write(const MapPiece& piece, std::span<const int32_t> truth) {
  if (model_.output.task->units() != nullptr) return map_->write_values(piece.window, piece.probabilities);
  if (map_) return map_->write(piece.window, piece.classes);
  if (encoding_ == Encoding::outputs || piece.probabilities.empty()) {
    return raster_->write(piece.window, piece.probabilities);
  }
  if (encoding_ == Encoding::confidence) {
    find_confidences(model_, piece, values_);
    return raster_->write(piece.window, values_);
  }
  values_.assign(piece.window.area() * bands_, encoding_ == Encoding::indices ? -1 : 0);
  for (int64_t pixel = 0; pixel < piece.window.area(); ++pixel) {
    const auto outputs = std::span(piece.probabilities).subspan(pixel * channels_, channels_);
    if (std::isnan(outputs[0])) continue;
    encode(outputs, piece.classes.empty() ? 0 : piece.classes[pixel], truth.empty() ? imagery::kNoClass : truth[pixel],
           &values_[pixel * bands_]);
  }
  raster_->write(piece.window, values_);
}

void EncodedRaster::finish(const imagery::ClassAreas& areas) { map_ ? map_->finish(areas) : raster_->finish(); }

void EncodedRaster::commit() { map_ ? map_->commit() : raster_->commit(); }

}  // namespace delta::ml
