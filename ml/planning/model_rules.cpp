// Rules for what a run takes over from the model that it starts from, or from a Pretrained layer.
#include <fmt/core.h>

#include "ml/planning/rule.h"

namespace delta::ml {
namespace {

std::optional<InputDescription> inputs_of_pretrained(const NetworkSource& source) {
  try {
    const Network network = make_network(source, 3, 2);
    return network.given_inputs ? std::optional(*network.given_inputs) : std::nullopt;
  } catch (const Error&) {
    // These counts are made up; the error comes again if the true ones have it too.
    return std::nullopt;
  }
}

// For weights from another program, if the user gives no preprocessing.
void plan_foreign_preprocessing(Draft& draft) {
  const StartingPoint& start = draft.request.start;
  const auto explain = [&](const std::string& cause, const Preprocessing& preprocessing, const std::string& end = "") {
    draft.remark(
        fmt::format("{} the images are {}{} [dataset.images.preprocess]", cause, describe(preprocessing), end));
  };
  if (const auto stated = start.model ? stated_preprocessing(*start.model) : std::nullopt) {
    draft.impose({{&option::kPreprocess, preprocessing_as_config(*stated), "the model's file says so"}});
    return explain(fmt::format("As '{}' says,", start.path.string()), *stated);
  }
  if (draft.plan.source.is_pretrained && (start.model || !inputs_of_pretrained(draft.plan.source)))
    explain("The pretrained weights store no preprocessing, so", image_preprocessing(draft.config));
  if (!start.is_from_keras()) return;
  draft.impose({{&option::kPreprocess, {}, "the weights were probably trained with the default"}});
  explain(fmt::format("'{}' stores no preprocessing, so", start.path.string()), image_preprocessing(draft.config),
          fmt::format(", as is {}'s default", draft.request.defaults.program));
}

}  // namespace

// A model that goes on as it is brings its task too.
void plan_source(Draft& draft) {
  const StartingPoint& start = draft.request.start;
  draft.plan.source = draft.request.network;
  if (!start.gives_network()) return;
  draft.plan.source = source_of(start.path.string(), layers_as_config(start.model->network));
  draft.plan.source.built_in = draft.request.network.built_in;
  draft.plan.source.is_pretrained = start.is_from_onnx();
  if (start.is_checkpoint()) return;
  const EarlierModel earlier{start.model->output.task, start.path.string(),
                             start.kind == StartingPoint::Kind::whole_model, start.model->is_foreign};
  const TaskPtr task = choose_task(draft.config, &earlier);
  if (!task->option_value().is_null()) draft.suggest(*task->option, task->option_value(), "the model gives it");
}

// A model that was trained towards mapped targets keeps them.
void plan_inherited_loss(Draft& draft) {
  using config::Value;
  const StartingPoint& start = draft.request.start;
  if (!start.gives_network() || start.is_checkpoint() || !choose_task(draft.config)->has_classes) return;
  const Model& model = *start.model;
  if (model.output.targets.empty()) return;
  Value mapping = model.is_foreign ? Value::list() : Value::map();
  for (size_t index = 0; index < model.classes.size(); ++index) {
    const std::vector<double>& row = model.output.targets[index];
    (model.is_foreign ? mapping.items().emplace_back() : mapping[std::to_string(model.classes[index].value)]) =
        row.empty() ? Value("nodata") : config::list_of(row);
  }
  const NetworkShape shape = model.shape();
  Value loss = shape.ends_in_sigmoid ? "binary_crossentropy" : "mean_squared_error";
  if (shape.ends_in_softmax || (model.output.logits && !shape.ends_in_sigmoid)) {
    const Value binary = Value::map({{"binary_crossentropy", Value::map({{"from_logits", true}})}});
    loss = shape.output_channels > 1 ? Value("categorical_crossentropy") : binary;
  }
  draft.suggest(option::kLoss, Value::map({{"MappedLossSum", Value::map({{"mapping", mapping}, {"losses", loss}})}}),
                "the model was trained towards these targets");
}

// Weights that have been trained need their images read and preprocessed as they were then.
void plan_given_inputs(Draft& draft) {
  const StartingPoint& start = draft.request.start;
  std::optional<InputDescription>& inputs = draft.plan.given_inputs;
  if (!start.is_from_keras() && !start.is_from_onnx())
    inputs = start.model ? start.model->inputs : inputs_of_pretrained(draft.plan.source);
  if (start.is_checkpoint()) return;
  if (!gives_preprocessing(draft.config)) {
    if (!inputs) return plan_foreign_preprocessing(draft);
    return draft.impose(
        {{&option::kPreprocess, preprocessing_as_config(inputs->preprocessing()), "the model was trained with it"}});
  }
  if (!inputs) return;
  const Preprocessing given = image_preprocessing(draft.config);
  if (agrees_with(given, *inputs)) {
    inputs->steps = given.steps;
    return;
  }
  const std::string clash = fmt::format(
      "dataset.images.preprocess has the images {}, but {} was trained on images {}", describe(given),
      start.model ? "'" + start.path.string() + "'" : "the Pretrained model", describe(inputs->preprocessing()));
  if (start.model) throw draft.config.error(option::kPreprocess, clash, "leave the key out");
  draft.remark(clash, "leave the key out to use the model's");
  inputs.reset();
}

}  // namespace delta::ml
