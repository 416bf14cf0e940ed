#include "ml/model/model.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

void check_output_kind(const Model& model, int64_t channels) {
  const auto& targets = model.output.targets;
  const auto is_given = [](const std::vector<double>& row) { return !row.empty(); };
  const auto fits = [&](const std::vector<double>& row) { return row.empty() || std::ssize(row) == channels; };
  const Task& task = *model.output.task;
  if (targets.empty()) {
    if (channels != task.outputs(std::ssize(model.inputs.bands), std::ssize(model.classes))) throw Error(task.misfit);
  } else if (targets.size() != model.classes.size() || !std::ranges::all_of(targets, fits) ||
             std::ranges::none_of(targets, is_given)) {
    throw Error("its classes' targets do not fit its network's outputs");
  }
}

// A layer such as 2x - 1, or one with ImageNet's means, expects values that have been divided already.
bool scales_raw_values(const Layer& layer) {
  constexpr double kRawSize = 10;
  config::Value arguments = layer.arguments.resolved();
  const auto size_of = [&](const char* key) {
    double largest = 0;
    for (const double number : config::one_or_more(config::number()).read(arguments[key]))
      largest = std::max(largest, std::abs(number));
    return largest;
  };
  if (layer.kind->name == "Normalization") return std::max(size_of("mean"), std::sqrt(size_of("variance"))) >= kRawSize;
  if (layer.kind->name != "Rescaling" || size_of("scale") == 0) return false;
  return size_of("scale") <= 1 / kRawSize || size_of("offset") >= kRawSize;
}

}  // namespace

void check_weights(const Weights& weights, const std::vector<WeightDeclaration>& declarations) {
  if (declarations.size() != weights.size()) throw Error("its weights are not those of its network");
  for (const WeightDeclaration& declared : declarations) {
    const auto found = weights.find(declared.name);
    if (found == weights.end() || found->second.shape != declared.shape) {
      throw Error(fmt::format("the weight '{}' is missing or has the wrong shape", declared.name));
    }
    if (!is_finite(found->second)) {
      throw Error(fmt::format("the weight '{}' is not finite", declared.name),
                  "train again with a lower learning rate");
    }
  }
}

void check_model(const Model& model) {
  const NetworkShape shape = model.shape();
  check_output_kind(model, shape.output_channels);
  check_weights(model.weights, shape.weights);
}

Model foreign_model(Network network) {
  const auto bands = static_cast<int>(input_bands(network));
  Model model{
      .network = std::move(network), .inputs = {.file_bands = bands, .standardised = false}, .is_foreign = true};
  for (int number = 1; number <= bands; ++number) model.inputs.bands.push_back({.number = number});
  return model;
}

std::optional<Preprocessing> stated_preprocessing(const Model& model) {
  Preprocessing stated = model.inputs.preprocessing();
  for (size_t band = 0; stated.standardised && band < model.inputs.bands.size(); ++band) {
    stated.means.push_back(model.inputs.bands[band].mean_after_steps);
    stated.deviations.push_back(model.inputs.bands[band].deviation_after_steps);
  }
  if (!stated.steps.empty()) return stated;
  if (model.maker != Maker::keras) return std::nullopt;
  for (const Layer& layer : std::span(model.network.layers).subspan(1)) {
    if (scales_raw_values(layer)) return Preprocessing();
    if (layer.arguments.resolved().find("use_bias") != nullptr) break;
  }
  return std::nullopt;
}

}  // namespace delta::ml
