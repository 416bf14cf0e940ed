#include "workflows/preparation/starting_model.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "formats/model_file.h"
#include "ml/architectures/encoders.h"
#include "ml/options/data_options.h"
#include "nasa/load_model.h"
#include "workflows/mapping/foreign_model.h"

namespace delta::ml {
namespace {

using config::Config;
using imagery::ClassTable;
using imagery::MapClass;
using Kind = StartingPoint::Kind;

bool names_network(const Config& config) {
  return config.is_set_by_user(option::kNetworkName) || config.is_set_by_user(option::kNetworkFile) ||
         config.is_set_by_user(option::kNetworkLayers) || config.is_set_by_user(option::kEncoder);
}

// By name first, so that classes may be renumbered.
std::optional<int64_t> same_class(const MapClass& wanted, const ClassTable& before, const ClassTable& now) {
  auto found = std::ranges::find(before, wanted.name, &MapClass::name);
  if (found != before.end()) return found - before.begin();
  found = std::ranges::find(before, wanted.value, &MapClass::value);
  if (found == before.end() || std::ranges::count(now, found->name, &MapClass::name) > 0) return std::nullopt;
  return found - before.begin();
}

// For each output, the model's that it continues.
std::vector<std::optional<int64_t>> matching_outputs(const Model& model, int64_t outputs, const Dataset& training) {
  const Task& before = *model.output.task;
  const ClassTable& classes = training.classes;
  const bool is_alike = training.task->units() != nullptr || before.units() != nullptr
                            ? training.task->subject() == before.subject()
                            : model.is_foreign || before.uses_labels == training.task->uses_labels;
  const bool by_position = is_alike && outputs == model.shape().output_channels;
  // A foreign model's classes may be guessed.
  const bool by_class =
      model.output.scores_classes() && outputs == std::ssize(classes) && !(model.is_foreign && by_position);
  std::vector<std::optional<int64_t>> matches(outputs);
  for (int64_t index = 0; index < outputs; ++index) {
    if (by_class) {
      matches[index] = same_class(classes[index], model.classes, classes);
    } else if (by_position) {
      matches[index] = index;
    }
  }
  return matches;
}

// Along `axis`, the weights hold one or more runs of all outputs.
void copy_outputs(const Weight& from, Weight& to, size_t axis, const std::vector<std::optional<int64_t>>& matches) {
  int64_t inner = 1;
  for (size_t later = axis + 1; later < to.shape.size(); ++later) inner *= to.shape[later];
  const int64_t outputs = std::ssize(matches);
  const int64_t outputs_before = from.shape[axis] * outputs / to.shape[axis];
  for (int64_t row = 0; row < std::ssize(to.values) / inner; ++row) {
    if (const std::optional<int64_t> match = matches[row % outputs]) {
      std::copy_n(&from.values[(row / outputs * outputs_before + *match) * inner], inner, &to.values[row * inner]);
    }
  }
}

// Those of the model, with fresh ones for the outputs that it lacks.
Weights resized_weights(const Model& model, const Dataset& training, const Plan& plan) {
  const NetworkShape& shape = plan.shape;
  const ClassTable& classes = training.classes;
  const std::vector<std::optional<int64_t>> matches = matching_outputs(model, shape.output_channels, training);
  bool is_unchanged = model.shape().output_channels == shape.output_channels;
  for (int64_t index = 0; index < shape.output_channels; ++index)
    is_unchanged = is_unchanged && matches[index] == index;
  if (is_unchanged) return model.weights;
  Weights weights = initial_weights(plan.recipe.network, shape.weights, plan.sampling.seed);
  // The axis along which a weight serves the outputs is the one that grows with them.
  const Network wider = read_layers(with_outputs(model, shape.output_channels + 1));
  for (const WeightDeclaration& grown :
       measure_network(wider, std::ssize(model.inputs.bands), model.tile_size).weights) {
    Weight& weight = weights.at(grown.name);
    const Weight& before = model.weights.at(grown.name);
    const size_t axis = std::ranges::mismatch(grown.shape, weight.shape).in1 - grown.shape.begin();
    if (axis == grown.shape.size()) {
      weight = before;
    } else {
      copy_outputs(before, weight, axis, matches);
    }
  }
  std::vector<std::string> fresh;
  for (size_t index = 0; index < matches.size() && matches.size() == classes.size(); ++index) {
    if (!matches[index]) fresh.push_back(classes[index].name);
  }
  if (!fresh.empty()) log::note("The outputs of these classes start afresh: " + join(fresh));
  return weights;
}

void check_weights_fit(const Weights& weights, const NetworkShape& shape) {
  const auto fits = [&](const WeightDeclaration& weight) {
    return weights.contains(weight.name) && weights.at(weight.name).shape == weight.shape;
  };
  const auto misfit = std::ranges::find_if_not(shape.weights, fits);
  if (misfit == shape.weights.end() && shape.weights.size() == weights.size()) return;
  throw Error(fmt::format("train.network has changed, and a run cannot go on with {}",
                          misfit == shape.weights.end() ? "fewer weights" : "a new '" + misfit->name + "'"),
              "change it back, or leave --resume out to start another run");
}

}  // namespace

StartingPoint load_starting_point(const Config& config) {
  StartingPoint start;
  if (const auto init = config.find(option::kInit)) {
    start = {Kind::fine_tuning, *init};
  } else if (const auto resumed = config.find(option::kResumeModel)) {
    start = {names_hdf5(*resumed) && names_network(config) ? Kind::weights_in_order : Kind::whole_model, *resumed};
  } else {
    return start;
  }
  try {
    start.model = load_model(start.path);
  } catch (const Error&) {
    // Its network is not needed, and may be absent. Any other fault shows again when the weights are read.
    if (start.gives_network() || !is_file(start.path)) throw;
    return start;
  }
  Model& model = *start.model;
  if (model.is_foreign && config.is_set_by_user(option::kModelOutput)) interpret_as_told(config, model);
  if (model.is_foreign && start.kind == Kind::fine_tuning) {
    give_last_convolution(model);
    if (start.is_from_onnx() && task_of_labels(config)->has_classes) split_binary_output(model);
  }
  if (start.gives_network() && names_network(config))
    log::note(fmt::format("The network is that of '{}', in place of train.network", start.path.string()));
  return start;
}

void adapt_bands(const Config& config, int64_t bands, StartingPoint& start) {
  if (start.is_from_onnx() && !config.get(option::kAdaptBands) && std::ssize(start.model->inputs.bands) != bands) {
    throw Error(
        fmt::format("'{}' takes {}, but the images have {}", start.path.string(),
                    count_of(std::ssize(start.model->inputs.bands), "band"), bands),
        "choose its bands with dataset.images.bands, or give it to --init with train.network.adapt_bands: true");
  }
  if (!config.get(option::kAdaptBands) || start.is_checkpoint() ||
      (start.kind == Kind::fresh && config.find(option::kEncoder)))
    return;
  if (start.kind != Kind::fine_tuning || !start.model->is_foreign) {
    throw config.error(option::kAdaptBands,
                       "train.network.adapt_bands is for an encoder, or a foreign model given to --init",
                       "remove it; a Pretrained layer takes adapt_bands as an argument");
  }
  try {
    adapt_to_bands(*start.model, bands);
  } catch (const Error& error) {
    throw error.at(start.path.string());
  }
}

std::vector<imagery::ClassDeclaration> classes_with(const StartingPoint& start, const ClassTable& found) {
  if (!start.model || start.model->is_foreign || start.model->classes.empty()) return {};
  const ClassTable& before = start.model->classes;
  std::vector<imagery::ClassDeclaration> classes;
  int64_t highest = 0;
  for (const MapClass& each : before) {
    classes.push_back({each.value, each.name, each.color, each.label_color, each.weight});
    highest = std::max(highest, each.value);
  }
  const ClassTable own = with_label_values(before);
  const ClassTable in_labels = with_label_values(found);
  for (size_t index = 0; index < found.size(); ++index) {
    const MapClass& each = found[index];
    // Colours and long codes are numbered as they are found, so their values say nothing.
    const bool by_color = each.label_color && before[0].label_color;
    const auto is_it = [&](const MapClass& known) {
      return by_color ? known.label_color == each.label_color : known.value == in_labels[index].value;
    };
    if (std::ranges::any_of(own, is_it)) continue;
    const bool by_code = is_named_by_codes(found) || is_named_by_codes(before);
    classes.push_back({.value = by_color || by_code ? ++highest : each.value,
                       .name = by_color                               ? ""
                               : by_code && !is_named_by_codes(found) ? std::to_string(each.value)
                                                                      : each.name,
                       .label_color = each.label_color,
                       .weight = 1});
  }
  return classes;
}

void give_first_weights(const StartingPoint& start, const Dataset& training, Plan& plan) {
  if (start.kind == Kind::fresh) return;
  if (start.is_checkpoint()) return check_weights_fit(start.model->weights, plan.shape);
  Network& network = plan.recipe.network;
  network.given_weights = std::make_shared<const Weights>(
      start.kind == Kind::weights_in_order ? load_weights_in_order(start.path, network, plan.shape.weights)
      : start.kind == Kind::whole_model    ? start.model->weights
                                           : resized_weights(*start.model, training, plan));
  log::note(fmt::format("Starting from the weights of '{}' [{}]", start.path.string(),
                        start.kind == Kind::fine_tuning ? option::kInit.key : option::kResumeModel.key));
}

}  // namespace delta::ml
