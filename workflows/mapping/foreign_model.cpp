#include "workflows/mapping/foreign_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/log.h"
#include "base/wording.h"
#include "ml/model/output_meaning.h"
#include "ml/model/output_range.h"
#include "ml/options/data_options.h"
#include "ml/options/file_options.h"
#include "nasa/load_model.h"

namespace delta::ml {
namespace {

using config::Config;
using Classes = std::vector<imagery::ClassDeclaration>;

// A config of NASA DELTA's that has no `preprocess` means its default.
bool describes_dataset(const Config& config) {
  if (config.is_set_by_user(option::kType, kTrainingData.images)) return true;
  return std::ranges::any_of(config.schema().entries(), [&](const config::Schema::Entry& entry) {
    return entry.key.starts_with("dataset.") && config.is_set_by_user(*entry.option, entry.section) &&
           config.value(*entry.option, entry.section).location().line > 0;
  });
}

Preprocessing given_preprocessing(const Config& config) {
  const Preprocessing preprocessing = image_preprocessing(config);
  if (!preprocessing.standardised || !preprocessing.means.empty()) return preprocessing;
  throw config.error(option::kPreprocess,
                     "'standardize' needs the statistics of the training data, which this model does not store",
                     "give the steps that it was trained with, such as scale, or give standardize its mean and stddev");
}

void complete_preprocessing(const Config& config, Model& model) {
  if (gives_preprocessing(config)) return set_preprocessing(given_preprocessing(config), model.inputs);
  const std::optional<Preprocessing> stated = stated_preprocessing(model);
  if (stated) {
    return log::note(
        fmt::format("As the model's file says, the images are {} [{}]", describe(*stated), option::kPreprocess.key));
  }
  if (model.maker == Maker::onnx) {
    return log::note(
        fmt::format("The model does not store its preprocessing, so it gets the images' values as they are [{}]",
                    option::kPreprocess.key));
  }
  const bool is_nasa_config =
      config.is_set_by_user(option::kPreprocess) || (is_nasa_model(model) && describes_dataset(config));
  if (!is_nasa_config) {
    throw Error("the model does not store its preprocessing, and no config gives it",
                "give the config that it was trained with, or set dataset.images.preprocess: [] for the values as they "
                "are, [scale: {factor: 255}] to divide them by 255, or [scale] for NASA DELTA's default");
  }
  const Preprocessing usual =
      read_image_preprocessing(option::kPreprocess.default_value, image_settings(config, kTrainingData).selection.type);
  log::note(fmt::format("The config has no preprocessing, so the images are {}, as in NASA DELTA [{}]", describe(usual),
                        option::kPreprocess.key));
  set_preprocessing(usual, model.inputs);
}

void choose_foreign_bands(const std::vector<imagery::BandChoice>& chosen, InputDescription& inputs) {
  if (chosen.empty()) return;
  if (chosen.size() != inputs.bands.size()) {
    throw Error(fmt::format("dataset.images.bands chooses {}, but the model takes {}",
                            count_of(std::ssize(chosen), "band"), inputs.bands.size()),
                "choose the bands that it was trained on, in that order");
  }
  const auto numbers =
      std::ranges::count_if(chosen, [](const auto& band) { return std::holds_alternative<int>(band); });
  if (numbers != 0 && numbers != std::ssize(chosen)) {
    throw Error("dataset.images.bands mixes names and numbers", "for this model, use only one of the two");
  }
  if (numbers > 0) inputs.file_bands = 0;
  for (size_t index = 0; index < chosen.size(); ++index) {
    if (numbers > 0) inputs.bands[index].number = std::get<int>(chosen[index]);
    if (numbers == 0) inputs.bands[index].name = std::get<std::string>(chosen[index]);
  }
}

bool has_named_classes(const Model& model) { return std::ranges::any_of(model.classes, imagery::has_name); }

// The config's, or else those that the file has named, by rising value.
Classes known_classes(const Config& config, const Model& model) {
  Classes classes = config.find(option::kClasses).value_or(Classes());
  if (classes.empty() && has_named_classes(model)) {
    for (const imagery::MapClass& each : model.classes)
      classes.push_back({each.value, each.name, each.has_default_color ? std::nullopt : std::optional(each.color)});
  }
  std::ranges::stable_sort(classes, {}, &imagery::ClassDeclaration::value);
  return classes;
}

OutputFacts facts_in(const Config& config, const Model& model) {
  const std::vector<std::string> words = config.find(option::kModelOutput).value_or(std::vector<std::string>());
  const auto choice = [&](const char* yes, const char* no) -> std::optional<bool> {
    const bool has_yes = std::ranges::count(words, yes) > 0;
    if (has_yes != (std::ranges::count(words, no) > 0)) return has_yes;
    if (!has_yes) return std::nullopt;
    throw config.error(option::kModelOutput, fmt::format("outputs cannot be both '{}' and '{}'", yes, no), "keep one");
  };
  OutputFacts facts{.are_logits = choice("logits", "probabilities"),
                    .are_exclusive = choice("exclusive", "multilabel"),
                    .classes = known_classes(config, model)};
  if (facts.are_logits == true && output_range(model.network).holds_probabilities()) {
    throw config.error(option::kModelOutput,
                       "the model's last layers keep its outputs from 0 to 1, so they are no logits",
                       "remove 'logits'");
  }
  // What the user leaves out stays as the file has it.
  if (!facts.are_logits && !model.is_output_unclear) facts.are_logits = model.output.logits;
  if (!facts.are_exclusive && !model.is_output_unclear) facts.are_exclusive = !is_multilabel(model);
  if (facts.are_exclusive == true && is_multilabel(model) && !config.find(option::kClasses)) facts.classes.clear();
  if (model.output.threshold != 0.5 && facts.are_exclusive != true && !model.output.logits)
    facts.threshold = Threshold{model.output.threshold, true};
  return facts;
}

Error question_about(const Model& model) {
  const int64_t outputs = model.shape().output_channels;
  if (is_nasa_model(model)) {
    return Error("the config that is stored in the model cannot be read, so its classes are not known",
                 "give the config that it was trained with, or dataset.classes");
  }
  if (!model.output.task->uses_labels && outputs > 1) {
    return Error("the model has an output for each band and no softmax, and does not say whether they are classes",
                 "list the classes in dataset.classes, or add --autoencoder");
  }
  if (outputs == 1) {
    return Error("the model has one output and no sigmoid, and does not say what that output means",
                 "set dataset.model_output: logits if the class starts at 0, or probabilities if it starts at 0.5; "
                 "for a measured value, name it in dataset.quantity");
  }
  return Error(
      fmt::format(
          "each of the model's {} outputs has its own sigmoid or clamp, and it does not say which class a pixel "
          "has if all are low",
          outputs),
      "set dataset.model_output: multilabel to give such pixels a background class, or exclusive if one of "
      "the outputs is the background");
}

void settle_outputs(const Config& config, Model& model) {
  const bool has_classes = config.find(option::kClasses).has_value();
  if (is_nasa_model(model) && has_classes) model.is_output_unclear = false;
  const bool is_told = config.is_set_by_user(option::kModelOutput);
  if (is_told || (model.is_output_unclear && has_classes)) interpret_as_told(config, model);
  if (model.is_output_unclear) throw question_about(model);
  if (is_told || !model.output.logits || is_nasa_model(model)) return;
  log::note(fmt::format("The model has no softmax or sigmoid, so its outputs are taken as logits [{}]",
                        option::kModelOutput.key));
}

void complete_classes(const Config& config, Model& model) {
  const auto declared = config.find(option::kClasses);
  // NASA DELTA reads labels as values, so a class's colour must not make a palette mask count as colours.
  for (imagery::MapClass& entry : model.classes) entry.label_color.reset();
  if (!declared && !is_nasa_model(model) && !has_named_classes(model)) {
    log::note(fmt::format("The model does not store its classes, so they are numbered 0 to {} [{}]",
                          model.classes.size() - 1, option::kClasses.key));
  }
  if (!declared) return;
  // The background need not be listed.
  const bool has_background =
      is_multilabel(model) && (!is_nasa_model(model) || config.is_set_by_user(option::kModelOutput));
  if (declared->size() != model.classes.size() && !(has_background && declared->size() + 1 == model.classes.size())) {
    throw config.error(option::kClasses,
                       fmt::format("dataset.classes has {}, but the model tells {} apart",
                                   count_of(std::ssize(*declared), "class", "classes"), model.classes.size()),
                       "give the classes that it was trained with, or remove the key");
  }
  if (has_background) {
    interpret_outputs({false, false, Threshold{model.output.threshold, true}, known_classes(config, model)}, model);
  } else {
    model.classes = imagery::make_class_table(*declared);
  }
  for (imagery::MapClass& entry : model.classes) {
    const auto found = std::ranges::find(*declared, entry.value, &imagery::ClassDeclaration::value);
    entry.label_color = found != declared->end() ? found->label_color : std::nullopt;
  }
}

void complete_outputs(const Config& config, bool as_autoencoder, Model& model) {
  const int64_t outputs = model.shape().output_channels;
  if (as_autoencoder && outputs == std::ssize(model.inputs.bands)) {
    model.output = {.task = reconstruction_task(), .logits = false};
    model.classes.clear();
    return;
  }
  if (const auto name = config.find(option::kQuantity); name && outputs == 1) {
    // Unless the file gives a factor, the output is in the labels' units.
    Units units = model.output.task->units() != nullptr ? *model.output.task->units() : Units();
    units.name = *name;
    model.output = {.task = quantity_task(units), .logits = false};
    model.classes.clear();
    return;
  }
  // That a model is an autoencoder is only a guess, and a class for each of its outputs says that it is none.
  const auto declared = config.find(option::kClasses);
  if (!model.output.task->uses_labels && declared && std::ssize(*declared) == outputs) {
    model.output.task = classes_task();
    model.classes = imagery::make_class_table(*declared);
  }
  if (model.classes.empty() && !model.is_output_unclear && !config.is_set_by_user(option::kModelOutput)) return;
  settle_outputs(config, model);
  complete_classes(config, model);
}

}  // namespace

void interpret_as_told(const Config& config, Model& model) { interpret_outputs(facts_in(config, model), model); }

void complete_foreign(const Config& config, bool as_autoencoder, Model& model) {
  complete_preprocessing(config, model);
  model.inputs.fill = is_nasa_model(model) ? Fill::nodata : Fill::mean;
  model.inputs.raw_values = true;
  choose_foreign_bands(image_settings(config, kTrainingData).bands, model.inputs);
  complete_outputs(config, as_autoencoder, model);
  model.is_foreign = model.is_output_unclear = false;
}

}  // namespace delta::ml
