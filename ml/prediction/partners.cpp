#include "ml/prediction/partners.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/wording.h"
#include "imagery/rasters/raster_cache.h"

namespace delta::ml {
namespace {

using imagery::Window;

bool has_name(const imagery::MapClass& each) {
  return each.name != imagery::make_class_table({{.value = each.value}})[0].name;
}

std::string describe_outputs(const Model& model) {
  if (!model.output.task->has_classes) return model.output.task->subject();
  std::vector<std::string> classes;
  for (const imagery::MapClass& each : model.classes) {
    const std::string value = std::to_string(each.value);
    classes.push_back(!has_name(each) ? value : fmt::format("{} ({})", value, printable(each.name)));
  }
  return fmt::format("the classes {}{}", join(classes), model.output.targets.empty() ? "" : " by mapped targets");
}

// One model may have been trained without names for its classes.
bool is_same_class(const imagery::MapClass& first, const imagery::MapClass& second) {
  return first.value == second.value && (first.name == second.name || !has_name(first) || !has_name(second));
}

void check_alike(const Model& model, const Model& first, const std::string& path) {
  if (!first.output.task->uses_labels || !model.output.task->uses_labels) {
    throw Error("--with averages classes or a quantity, and not an autoencoder's outputs", "leave it out");
  }
  if (model.output.task->subject() != first.output.task->subject() || model.output.targets != first.output.targets ||
      !std::ranges::equal(model.classes, first.classes, is_same_class)) {
    throw Error(fmt::format("'{}' gives {}, but the first model gives {}", path, describe_outputs(model),
                            describe_outputs(first)),
                "models that are averaged must give the same");
  }
  if (model.output.threshold != first.output.threshold) {
    throw Error(fmt::format("'{}' gives its class from {:g} on, but the first model from {:g}", path,
                            model.output.threshold, first.output.threshold),
                "models that are averaged must give the same");
  }
  if (model.inputs.sources != first.inputs.sources || model.inputs.reading != first.inputs.reading ||
      model.inputs.grid != first.inputs.grid || model.inputs.has_listed_values != first.inputs.has_listed_values) {
    throw Error(
        fmt::format("'{}' was trained on images that were read or stacked otherwise than the first model's", path),
        "models that are averaged must have the same images.sources, and the same options for products");
  }
}

// The imagery is checked against the first model's range, so this need only check the ranges against each other.
void check_units(const InputDescription& inputs, const InputDescription& first, const std::string& path) {
  constexpr double kLargestRatio = 20;
  for (const InputBand& band : inputs.bands) {
    const auto same = std::ranges::find_if(first.bands, [&](const InputBand& other) {
      return band.name.empty() || other.name.empty() ? band.number == other.number : band.name == other.name;
    });
    if (same == first.bands.end() || band.minimum == band.maximum || same->minimum == same->maximum) continue;
    const auto [low, high] = std::minmax(band.deviation, same->deviation);
    if (high <= kLargestRatio * low && band.minimum <= same->maximum && same->minimum <= band.maximum) continue;
    throw Error(
        fmt::format("'{}' was trained on values from {:g} to {:g} in band {}, and the first model on {:g} to {:g}",
                    path, band.minimum, band.maximum, band.number, same->minimum, same->maximum),
        "no imagery suits both, so one of them would spoil the map; leave it out of --with");
  }
}

}  // namespace

Model as_partner(Model model, const Model& first, const std::string& path, int number) {
  check_alike(model, first, path);
  check_units(model.inputs, first.inputs, path);
  const std::string prefix = fmt::format("--with {}/", number);
  for (Layer& layer : model.network.layers) layer.name.insert(0, prefix);
  Weights renamed;
  for (auto& [name, weight] : model.weights) renamed[prefix + name] = std::move(weight);
  model.weights = std::move(renamed);
  return model;
}

std::vector<Partner> open_partners(const Averaging& averaging,
                                   const std::function<imagery::RasterInfo()>& describe_image) {
  constexpr int64_t kCacheBytes = 96 << 20;
  std::vector<Partner> partners;
  const auto cache = std::make_shared<imagery::RasterCache>(kCacheBytes);
  for (const auto& model : averaging.partners) {
    try {
      partners.push_back({model.get(), open_for_model(describe_image(), model->inputs, cache)});
    } catch (const Error& error) {
      throw error.at(fmt::format("model {} of --with", partners.size() + 1));
    }
  }
  return partners;
}

Partners::Partners(const Predictor& first, std::span<const Partner> partners)
    : first_(first.model()), partners_(partners) {
  for (const Partner& partner : partners) predictors_.push_back(first.similar(first.engine(), *partner.model));
}

std::span<const float> Partners::average(const Window& piece, std::span<const float> first_outputs) {
  if (partners_.empty()) return first_outputs;
  sums_.assign(first_outputs.begin(), first_outputs.end());
  counts_.assign(piece.area(), 1);
  for (size_t index = 0; index < partners_.size(); ++index) {
    for (const Tile& tile : predictors_[index].tiles_for(piece, partners_[index].scene.size()))
      add_outputs(index, tile, piece);
  }
  const size_t channels = sums_.size() / counts_.size();
  for (size_t at = 0; at < sums_.size(); ++at) sums_[at] /= counts_[at / channels];
  return sums_;
}

void Partners::add_outputs(size_t index, const Tile& tile, const Window& piece) {
  const auto& [model, scene] = partners_[index];
  input_.tile = &tile;
  read_input(scene, model->inputs, input_);
  if (!input_.has_valid_pixels) return;
  const std::span<const float> outputs = predictors_[index].compute(scene, tile, input_.pixels);
  const int64_t channels = predictors_[index].output_channels();
  const Units* units = first_.output.task->units();
  for (int64_t row = tile.piece.row; row < tile.piece.end_row(); ++row) {
    for (int64_t column = tile.piece.column; column < tile.piece.end_column(); ++column) {
      if (input_.pixels.valid[tile.input.index_of(row, column)] == 0) continue;
      const float* values = &outputs[tile.piece.index_of(row, column) * channels];
      const int64_t pixel = piece.index_of(row, column);
      counts_[pixel] += 1;
      for (int64_t channel = 0; channel < channels; ++channel) {
        sums_[pixel * channels + channel] +=
            units != nullptr ? units->standardised(model->output.task->units()->in_units(values[channel]))
                             : values[channel];
      }
    }
  }
}

}  // namespace delta::ml
