#include "ml/prediction/model_config.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/wording.h"
#include "ml/options/data_options.h"
#include "ml/options/devices.h"
#include "ml/options/training_options.h"

namespace delta::ml {
namespace {

using config::Config;
using OutputKind = OutputDescription::Kind;

void require_agreement(bool agrees, std::string_view key) {
  if (agrees) return;
  throw Error(fmt::format("the config's {} is not what the model was trained with", key),
              "remove that key, as the model stores it, or train a model with it");
}

template <class Rule>
void merge_rule(Rule& stored, const Rule& given, const Rule& unset, std::string_view key) {
  if (given == unset) return;
  require_agreement(stored == unset || stored == given, key);
  stored = given;
}

void check_bands(const imagery::ImageSettings& given, const InputDescription& inputs) {
  const auto is_excluded = [&](const InputBand& band) {
    return std::ranges::any_of(given.bands_exclude,
                               [&](const imagery::BandChoice& choice) { return is_band(choice, band); });
  };
  std::vector<imagery::BandChoice> chosen = given.bands;
  std::erase_if(chosen,
                [&](const imagery::BandChoice& choice) { return std::ranges::count(given.bands_exclude, choice) > 0; });
  require_agreement(chosen.empty() || std::ranges::equal(chosen, inputs.read_bands(), is_band), "dataset.images.bands");
  require_agreement(std::ranges::none_of(inputs.read_bands(), is_excluded), "dataset.images.bands_exclude");
  require_agreement(given.indices.empty() || given.indices == inputs.indices, "dataset.images.indices");
}

bool same_values(const imagery::ClassTable& first, const imagery::ClassTable& second) {
  return std::equal(first.begin(), first.end(), second.begin(), second.end(),
                    [](const imagery::MapClass& a, const imagery::MapClass& b) { return a.value == b.value; });
}

bool gives_preprocessing(const Config& config) {
  return config.is_set_by_user(option::kPreprocess) && config.get(option::kPreprocess) != config::Value::map();
}

Preprocessing foreign_preprocessing(const Config& config, const Model& model) {
  if (model.is_from_onnx && !gives_preprocessing(config)) {
    log::warning("the model does not store its preprocessing, so it is given the images' values as they are",
                 "if it was trained otherwise, the result is wrong; set dataset.images.preprocess (see docs/onnx.md)");
    return {};
  }
  const imagery::ImageType type = image_settings(config, kTrainingData).selection.type;
  const bool is_given = gives_preprocessing(config);
  const Preprocessing preprocessing =
      read_image_preprocessing(is_given ? config.get(option::kPreprocess) : option::kPreprocess.default_value, type);
  if (preprocessing.standardised && preprocessing.means.empty()) {
    throw config.error(
        option::kPreprocess, "'standardize' needs the statistics of the training data, which this model does not store",
        "give the steps that it was trained with, such as scale, or give standardize its mean and stddev");
  }
  if (!is_given) {
    log::warning(fmt::format("the model does not store its preprocessing, so NASA DELTA's default is assumed: {}",
                             describe(preprocessing)),
                 "if it was trained otherwise, the result is wrong; give its config, or set dataset.images.preprocess");
  }
  return preprocessing;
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

void complete_classes(const Config& config, Model& model) {
  const auto declared = config.find(option::kClasses);
  // NASA DELTA reads labels as values, so a class's colour must not make a palette mask count as colours.
  for (imagery::MapClass& entry : model.classes) entry.label_color.reset();
  if (model.output.kind == OutputKind::reconstruction) return;
  if (!declared && model.is_from_onnx) {
    log::warning(
        fmt::format("the model does not store its classes, so they are numbered 0 to {}", model.classes.size() - 1),
        "dataset.classes gives them values, names and colours, in the order of the outputs");
  }
  if (!declared) return;
  if (declared->size() != model.classes.size()) {
    throw config.error(option::kClasses,
                       fmt::format("dataset.classes has {}, but the model tells {} apart",
                                   count_of(std::ssize(*declared), "class", "classes"), model.classes.size()),
                       "give the classes that it was trained with, or remove the key");
  }
  model.classes = imagery::make_class_table(*declared);
  for (imagery::MapClass& entry : model.classes) {
    entry.label_color = std::ranges::find(*declared, entry.value, &imagery::ClassDeclaration::value)->label_color;
  }
}

void complete_foreign(const Config& config, bool as_autoencoder, Model& model) {
  set_preprocessing(foreign_preprocessing(config, model), model.inputs);
  model.inputs.fill = model.is_from_onnx ? Fill::mean : Fill::nodata;
  model.inputs.raw_values = true;
  choose_foreign_bands(image_settings(config, kTrainingData).bands, model.inputs);
  if (as_autoencoder && model.shape().output_channels == std::ssize(model.inputs.bands)) {
    model.output = {.kind = OutputKind::reconstruction, .logits = false};
    model.classes.clear();
  }
  // That a model is an autoencoder is only a guess, and a class for each of its outputs says that it is none.
  const auto declared = config.find(option::kClasses);
  if (!as_autoencoder && model.output.kind == OutputKind::reconstruction && declared &&
      declared->size() == model.inputs.bands.size()) {
    model.output.kind = OutputKind::classes;
    model.classes = imagery::make_class_table(*declared);
  }
  // Its one output is taken to be in the labels' units.
  if (const auto name = config.find(option::kQuantity); name && model.shape().output_channels == 1) {
    model.output = {.kind = OutputKind::quantity, .logits = false, .quantity = {*name}};
    model.classes.clear();
  } else {
    complete_classes(config, model);
    if (model.is_from_onnx && model.output.logits)
      log::note("The model has no softmax or sigmoid, so its outputs are taken as logits");
  }
  model.is_foreign = false;
}

}  // namespace

Model load_model_for(const std::filesystem::path& path, const Config& config, bool as_autoencoder) {
  Model model = load_model(path);
  if (model.is_foreign) complete_foreign(config, as_autoencoder, model);
  if (as_autoencoder && model.output.kind != OutputKind::reconstruction) {
    throw Error(fmt::format("'{}' is not an autoencoder: its outputs are not its input's bands", path.string()),
                "remove --autoencoder");
  }
  InputDescription& inputs = model.inputs;
  if (config.is_set_by_user(option::kTileSize) && !model.shape().footprint.is_local) {
    const auto sides = config.get(option::kTileSize);
    model.tile_size = fitting_tile(model.network, std::ssize(inputs.bands), {sides[0], sides[1]});
  }
  const imagery::ImageSettings given = image_settings(config, kTrainingData);
  const imagery::ValidityRules unset;
  // This describes the files at hand, which need not be marked as the training files were.
  if (config.is_set_by_user(option::kImageNodata, kTrainingData.images)) {
    inputs.validity.nodata_value = given.validity.nodata_value;
  }
  merge_rule(inputs.validity.nodata_rule, given.validity.nodata_rule, unset.nodata_rule, "dataset.images.nodata_rule");
  merge_rule(inputs.validity.alpha, given.validity.alpha, unset.alpha, "dataset.images.alpha");
  check_bands(given, inputs);
  if (gives_preprocessing(config)) {
    require_agreement(agrees_with(image_preprocessing(config), inputs), option::kPreprocess.key);
  }
  if (const auto declared = config.find(option::kClasses); declared && !model.classes.empty()) {
    require_agreement(same_values(imagery::make_class_table(*declared), model.classes), option::kClasses.key);
  }
  require_agreement(!model.output.gives_quantity() || !config.find(option::kClasses), option::kClasses.key);
  if (const auto name = config.find(option::kQuantity); name && model.output.kind != OutputKind::reconstruction) {
    require_agreement(*name == model.output.quantity.name, option::kQuantity.key);
  }
  return model;
}

Engine engine_for(const Model& model, const config::Config& config) {
  Engine engine = make_engine(config, Work::mapping);
  store_weights(model.weights, engine);
  return engine;
}

}  // namespace delta::ml
