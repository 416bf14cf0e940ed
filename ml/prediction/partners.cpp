#include "ml/prediction/partners.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/collect.h"
#include "base/wording.h"
#include "imagery/rasters/raster_cache.h"

namespace delta::ml {
namespace {

using imagery::Window;

// A config gives all the models its names.
imagery::MapClass as_trained(imagery::MapClass each) {
  if (!each.trained_name.empty()) each.name = each.trained_name;
  return each;
}

std::string describe_outputs(const Model& model) {
  if (!model.output.task->has_classes) return model.output.task->subject();
  std::vector<std::string> classes;
  for (const imagery::MapClass& each : collect(model.classes, as_trained)) {
    const std::string value = std::to_string(each.value);
    classes.push_back(!has_name(each) ? value : fmt::format("{} ({})", value, printable(each.name)));
  }
  return fmt::format("the classes {}{}", join(classes), model.output.targets.empty() ? "" : " by mapped targets");
}

// One model may have been trained without names for its classes, or renamed to have the other's.
bool is_same_class(const imagery::MapClass& first, const imagery::MapClass& second) {
  if (first.value != second.value) return false;
  if (first.name == second.name && (first.trained_name.empty() || second.trained_name.empty())) return true;
  const imagery::MapClass one = as_trained(first);
  const imagery::MapClass other = as_trained(second);
  return one.name == other.name || !has_name(one) || !has_name(other);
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

// Models of format 1 let much imagery pass, but none can suit two whose ranges are this far apart.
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

std::vector<imagery::Scene> open_for_partners(const Averaging& averaging,
                                              const std::function<imagery::RasterInfo()>& describe_image) {
  constexpr int64_t kCacheBytes = 96 << 20;
  std::vector<imagery::Scene> scenes;
  const auto cache = std::make_shared<imagery::RasterCache>(kCacheBytes);
  for (const auto& model : averaging.partners) {
    try {
      scenes.push_back(open_for_model(describe_image(), model->inputs, cache));
    } catch (const Error& error) {
      throw error.at(fmt::format("model {} of --with", scenes.size() + 1));
    }
  }
  return scenes;
}

void average_outputs(const Model& first, std::span<Partner> partners, const Window& piece, std::span<float> outputs) {
  const int64_t channels = std::ssize(outputs) / piece.area();
  std::vector<float> counts(piece.area(), 1);
  for (auto& [predictor, scene, input] : partners) {
    for (const Tile& tile : predictor.tiles_for(piece, scene.size())) {
      input.tile = &tile;
      read_input(scene, predictor.model().inputs, input);
      if (!input.has_valid_pixels) continue;
      const std::span<const float> own = predictor.compute(scene, tile, input.pixels);
      const Units* from = predictor.model().output.task->units();
      const Units* to = first.output.task->units();
      for (int64_t row = tile.piece.row; row < tile.piece.end_row(); ++row) {
        for (int64_t column = tile.piece.column; column < tile.piece.end_column(); ++column) {
          if (input.pixels.valid[tile.input.index_of(row, column)] == 0) continue;
          const int64_t pixel = piece.index_of(row, column);
          counts[pixel] += 1;
          float* sum = &outputs[pixel * channels];
          for (const float value : own.subspan(tile.piece.index_of(row, column) * channels, channels))
            *sum++ += to != nullptr ? to->standardised(from->in_units(value)) : value;
        }
      }
    }
  }
  for (int64_t at = 0; at < std::ssize(outputs); ++at) outputs[at] /= counts[at / channels];
}

}  // namespace delta::ml
