#include "ml/planning/starting_point.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "config/expressions/scope.h"
#include "ml/architectures/encoders.h"
#include "ml/options/data_options.h"
#include "ml/options/training_options.h"
#include "nasa/load_model.h"
#include "workflows/mapping/foreign_model.h"
#include "workflows/mapping/model_config.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using config::Config;
using imagery::ClassTable;
using imagery::MapClass;

bool names_network(const Config& config) {
  return config.is_set_by_user(option::kNetworkName) || config.is_set_by_user(option::kNetworkFile) ||
         config.is_set_by_user(option::kNetworkLayers) || config.is_set_by_user(option::kEncoder);
}

// Sets the width of the last layer that has one, and of the Reshape layers after it.
config::Value with_outputs(const Model& model, int64_t outputs) {
  config::Value layers = layers_as_config(model.network);
  const int64_t before = model.shape().output_channels;
  if (outputs == before) return layers;
  for (auto layer = layers.items().rbegin(); layer != layers.items().rend(); ++layer) {
    config::Value& arguments = layer->members()[0].value;
    if (arguments.find("target_shape") != nullptr) {
      config::Value& channels = arguments["target_shape"].items().back();
      if (channels.integer() == before) channels = outputs;
    }
    for (const char* key : {"filters", "units"}) {
      if (arguments.find(key) == nullptr) continue;
      arguments[key] = arguments[key].integer() * outputs / before;
      return layers;
    }
  }
  return layers;
}

std::optional<InputDescription> inputs_of_pretrained(const NetworkSource& source) {
  try {
    return pretrained_inputs(make_network(source, 3, 2));
  } catch (const Error&) {
    // These counts are made up; the error comes again if the true ones have it too.
    return std::nullopt;
  }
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
  if (training.task->units() != nullptr || model.output.task->units() != nullptr) {
    const bool is_same = training.task->subject() == model.output.task->subject();
    return std::vector(outputs, is_same ? std::optional<int64_t>(0) : std::nullopt);
  }
  const ClassTable& classes = training.classes;
  const bool was_autoencoder = !model.output.task->uses_labels;
  const bool by_position =
      outputs == model.shape().output_channels && (model.is_foreign || was_autoencoder == classes.empty());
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

}  // namespace

StartingPoint::StartingPoint(const Config& config) {
  if (const auto init = config.find(option::kInit)) {
    kind_ = Kind::fine_tuning;
    path_ = *init;
  } else if (const auto resumed = config.find(option::kResumeModel)) {
    path_ = *resumed;
    kind_ = names_hdf5(path_) && names_network(config) ? Kind::weights_in_order : Kind::whole_model;
  } else {
    return;
  }
  try {
    model_ = load_model(path_);
  } catch (const Error&) {
    // Its network is not needed, and may be absent. Any other fault shows again when the weights are read.
    if (gives_network() || !is_file(path_)) throw;
  }
  if (model_ && model_->is_foreign && config.is_set_by_user(option::kModelOutput)) interpret_as_told(config, *model_);
  if (kind_ == Kind::fine_tuning && model_->is_foreign) give_last_convolution(*model_);
  if (kind_ == Kind::fine_tuning && is_from_onnx() && !config.find(option::kQuantity)) split_binary_output(*model_);
  if (gives_network() && names_network(config)) {
    log::note(fmt::format("The network is that of '{}', in place of train.network", path_.string()));
  }
}

StartingPoint::StartingPoint(const Model& model, bool has_other_layers)
    : kind_(has_other_layers ? Kind::checkpoint_weights : Kind::checkpoint), model_(model) {}

void StartingPoint::check_weights_fit(const NetworkShape& shape) const {
  const auto fits = [&](const WeightDeclaration& weight) {
    return model_->weights.contains(weight.name) && model_->weights.at(weight.name).shape == weight.shape;
  };
  const auto misfit = std::ranges::find_if_not(shape.weights, fits);
  if (misfit == shape.weights.end() && shape.weights.size() == model_->weights.size()) return;
  throw Error(fmt::format("train.network has changed, and a run cannot go on with {}",
                          misfit == shape.weights.end() ? "fewer weights" : "a new '" + misfit->name + "'"),
              "change it back, or leave --resume out to start another run");
}

NetworkSource StartingPoint::network(const NetworkSource& configured, std::optional<int64_t> outputs) const {
  if (!gives_network()) return configured;
  const bool resizes = outputs && kind_ == Kind::fine_tuning;
  const config::Value layers = resizes ? with_outputs(*model_, *outputs) : layers_as_config(model_->network);
  return {.name = path_.string(),
          .built_in = configured.built_in,
          .layers = config::with_expressions_escaped(layers),
          .is_pretrained = is_from_onnx()};
}

void StartingPoint::plan_task(Config& config) const {
  if (!gives_network() || is_checkpoint()) return;
  const EarlierModel earlier{model_->output.task, path_.string(), kind_ == Kind::whole_model, model_->is_foreign};
  choose_task(config, &earlier)->record_in(config);
}

TaskPtr StartingPoint::continued(const TaskPtr& task) const {
  return model_ ? task->continuing(*model_->output.task) : task;
}

void StartingPoint::plan_loss(Config& config) const {
  using config::Value;
  if (!gives_network() || is_checkpoint() || config.get(option::kAutoencoder) || config.find(option::kQuantity)) return;
  if (model_->output.targets.empty()) return;
  Value mapping = model_->is_foreign ? Value::list() : Value::map();
  for (size_t index = 0; index < model_->classes.size(); ++index) {
    const std::vector<double>& row = model_->output.targets[index];
    const Value target = row.empty() ? Value("nodata") : config::list_of(row);
    if (model_->is_foreign) {
      mapping.items().push_back(target);
    } else {
      mapping[std::to_string(model_->classes[index].value)] = target;
    }
  }
  const NetworkShape shape = model_->shape();
  Value loss = shape.ends_in_sigmoid ? "binary_crossentropy" : "mean_squared_error";
  if (shape.ends_in_softmax || (model_->output.logits && !shape.ends_in_sigmoid)) {
    const Value binary = Value::map({{"binary_crossentropy", Value::map({{"from_logits", true}})}});
    loss = shape.output_channels > 1 ? Value("categorical_crossentropy") : binary;
  }
  config.plan(option::kLoss, Value::map({{"MappedLossSum", Value::map({{"mapping", mapping}, {"losses", loss}})}}));
}

void StartingPoint::adapt_bands(const Config& config, int64_t bands) {
  if (is_from_onnx() && !config.get(option::kAdaptBands) && std::ssize(model_->inputs.bands) != bands) {
    throw Error(
        fmt::format("'{}' takes {}, but the images have {}", path_.string(),
                    count_of(std::ssize(model_->inputs.bands), "band"), bands),
        "choose its bands with dataset.images.bands, or give it to --init with train.network.adapt_bands: true");
  }
  if (!config.get(option::kAdaptBands) || is_checkpoint() || (kind_ == Kind::fresh && config.find(option::kEncoder)))
    return;
  if (kind_ != Kind::fine_tuning || !model_->is_foreign) {
    throw config.error(option::kAdaptBands,
                       "train.network.adapt_bands is for an encoder, or a foreign model given to --init",
                       "remove it; a Pretrained layer takes adapt_bands as an argument");
  }
  try {
    adapt_to_bands(*model_, bands);
  } catch (const Error& error) {
    throw error.at(path_.string());
  }
}

std::optional<InputDescription> StartingPoint::take_inputs(Config& config, const NetworkSource& source) const {
  if (is_checkpoint()) return model_->inputs;
  const bool is_given = gives_preprocessing(config);
  if (const auto stated = model_ && model_->is_foreign && !is_given ? stated_preprocessing(*model_) : std::nullopt) {
    config.replace(option::kPreprocess, preprocessing_as_config(*stated));
    log::note(
        fmt::format("As '{}' says, the images are {} [dataset.images.preprocess]", path_.string(), describe(*stated)));
    return std::nullopt;
  }
  if (source.is_pretrained && !is_given && !(model_ ? !model_->is_foreign : inputs_of_pretrained(source).has_value())) {
    log::note(
        fmt::format("The pretrained weights store no preprocessing, so the images are {} [dataset.images.preprocess]",
                    describe(image_preprocessing(config))));
  }
  if (is_from_onnx()) return std::nullopt;
  if (is_foreign()) {
    if (is_given) return std::nullopt;
    config.replace(option::kPreprocess, {});
    log::note(
        fmt::format("'{}' stores no preprocessing, so the images are {}, as is NASA DELTA's default "
                    "[dataset.images.preprocess]",
                    path_.string(), describe(image_preprocessing(config))));
    return std::nullopt;
  }
  std::optional<InputDescription> inputs = model_ ? model_->inputs : inputs_of_pretrained(source);
  if (!inputs) return std::nullopt;
  if (model_) merge_image_settings(image_settings(config, kTrainingData), *inputs);
  if (!is_given) {
    config.replace(option::kPreprocess, preprocessing_as_config(inputs->preprocessing()));
    return inputs;
  }
  const Preprocessing given = image_preprocessing(config);
  if (agrees_with(given, *inputs)) {
    inputs->steps = given.steps;
    return inputs;
  }
  const std::string clash =
      fmt::format("dataset.images.preprocess has the images {}, but {} was trained on images {}", describe(given),
                  model_ ? "'" + path_.string() + "'" : "the Pretrained model", describe(inputs->preprocessing()));
  if (model_) throw config.error(option::kPreprocess, clash, "leave the key out");
  log::warning(clash, "leave the key out to use the model's");
  return std::nullopt;
}

std::vector<imagery::ClassDeclaration> StartingPoint::classes_with(const ClassTable& found) const {
  if (!model_ || model_->is_foreign || model_->classes.empty()) return {};
  std::vector<imagery::ClassDeclaration> classes;
  int64_t highest = 0;
  for (const MapClass& each : model_->classes) {
    classes.push_back({each.value, each.name, each.color, each.label_color, each.weight});
    highest = std::max(highest, each.value);
  }
  const ClassTable own = with_label_values(model_->classes);
  const ClassTable in_labels = with_label_values(found);
  for (size_t index = 0; index < found.size(); ++index) {
    const MapClass& each = found[index];
    // Colours and long codes are numbered as they are found, so their values say nothing.
    const bool by_color = each.label_color && model_->classes[0].label_color;
    const auto is_it = [&](const MapClass& known) {
      return by_color ? known.label_color == each.label_color : known.value == in_labels[index].value;
    };
    if (std::ranges::any_of(own, is_it)) continue;
    const bool by_code = is_named_by_codes(found) || is_named_by_codes(model_->classes);
    classes.push_back({.value = by_color || by_code ? ++highest : each.value,
                       .name = by_color                               ? ""
                               : by_code && !is_named_by_codes(found) ? std::to_string(each.value)
                                                                      : each.name,
                       .label_color = each.label_color,
                       .weight = 1});
  }
  return classes;
}

void StartingPoint::give_weights(Network& network, const NetworkShape& shape, const Dataset& training,
                                 uint64_t seed) const {
  if (kind_ == Kind::fresh) return;
  if (is_checkpoint()) return check_weights_fit(shape);
  Weights weights = kind_ == Kind::weights_in_order ? load_weights_in_order(path_, network, shape.weights)
                    : kind_ == Kind::whole_model    ? model_->weights
                                                    : fitting_weights(network, shape, training, seed);
  network.given_weights = std::make_shared<const Weights>(std::move(weights));
  log::note(fmt::format("Starting from the weights of '{}' [{}]", path_.string(),
                        kind_ == Kind::fine_tuning ? option::kInit.key : option::kResumeModel.key));
}

Weights StartingPoint::fitting_weights(const Network& network, const NetworkShape& shape, const Dataset& training,
                                       uint64_t seed) const {
  const ClassTable& classes = training.classes;
  const std::vector<std::optional<int64_t>> matches = matching_outputs(*model_, shape.output_channels, training);
  bool is_unchanged = model_->shape().output_channels == shape.output_channels;
  for (int64_t index = 0; index < shape.output_channels; ++index)
    is_unchanged = is_unchanged && matches[index] == index;
  if (is_unchanged) return model_->weights;
  Weights weights = initial_weights(network, shape.weights, seed);
  // The axis along which a weight serves the outputs is the one that grows with them.
  const Network wider = read_layers(with_outputs(*model_, shape.output_channels + 1));
  for (const WeightDeclaration& grown :
       measure_network(wider, std::ssize(model_->inputs.bands), model_->tile_size).weights) {
    Weight& weight = weights.at(grown.name);
    const Weight& before = model_->weights.at(grown.name);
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

}  // namespace delta::ml
