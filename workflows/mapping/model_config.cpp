#include "workflows/mapping/model_config.h"

#include <fmt/core.h>

#include <algorithm>

#include "cluster/ranks/devices.h"
#include "ml/model/output_meaning.h"
#include "ml/model/output_range.h"
#include "ml/options/data_options.h"
#include "ml/options/output_options.h"
#include "ml/options/training_options.h"
#include "ml/prediction/partners.h"
#include "nasa/load_model.h"
#include "workflows/mapping/declared_classes.h"
#include "workflows/mapping/foreign_model.h"

namespace delta::ml {
namespace {

using config::Config;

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

bool describes_outputs_of(const std::string& word, const Model& model) {
  if (word == "probabilities") return !model.output.logits || output_range(model.network).holds_probabilities();
  if (word == "logits") return model.output.logits || is_multilabel(model);
  return model.shape().output_channels == 1 || is_multilabel(model) == (word == "multilabel");
}

}  // namespace

void merge_image_settings(const imagery::ImageSettings& given, InputDescription& inputs) {
  const imagery::ValidityRules unset;
  merge_rule(inputs.validity.nodata_rule, given.validity.nodata_rule, unset.nodata_rule, "dataset.images.nodata_rule");
  merge_rule(inputs.validity.alpha, given.validity.alpha, unset.alpha, "dataset.images.alpha");
  check_bands(given, inputs);
}

Model load_model_for(const std::filesystem::path& path, const Config& config, bool as_autoencoder) {
  Model model = load_model(path);
  if (model.is_foreign) complete_foreign(config, as_autoencoder, model);
  if (as_autoencoder && model.output.task->uses_labels) {
    throw Error(fmt::format("'{}' is not an autoencoder: its outputs are not its input's bands", path.string()),
                "remove --autoencoder");
  }
  InputDescription& inputs = model.inputs;
  if (config.is_set_by_user(option::kTileSize) && !model.shape().footprint.is_local) {
    const auto sides = config.get(option::kTileSize);
    model.tile_size = fitting_tile(model.network, std::ssize(inputs.bands), {sides[0], sides[1]});
  }
  const imagery::ImageSettings given = image_settings(config, kTrainingData);
  // This describes the files at hand, which need not be marked as the training files were.
  if (config.is_set_by_user(option::kImageNodata, kTrainingData.images)) {
    inputs.validity.nodata_value = given.validity.nodata_value;
  }
  merge_image_settings(given, inputs);
  if (gives_preprocessing(config)) {
    require_agreement(agrees_with(image_preprocessing(config), inputs), option::kPreprocess.key);
  }
  apply_declared_classes(config, model);
  for (const std::string& word : config.find(option::kModelOutput).value_or(std::vector<std::string>())) {
    require_agreement(describes_outputs_of(word, model), option::kModelOutput.key);
  }
  require_agreement(model.output.task->units() == nullptr || !config.find(option::kClasses), option::kClasses.key);
  if (const auto name = config.find(option::kQuantity); name && model.output.task->uses_labels) {
    require_agreement(model.output.task->units() != nullptr && *name == model.output.task->units()->name,
                      option::kQuantity.key);
  }
  return model;
}

Averaging averaging_for(const Model& first, const config::Config& config,
                        const std::function<Model(const std::string&)>& load) {
  Averaging averaging{.over_views = config.find(option::kAverageViews).value_or(false)};
  for (const std::string& path : config.find(option::kPartners).value_or(std::vector<std::string>())) {
    const int number = static_cast<int>(averaging.partners.size()) + 1;
    averaging.partners.push_back(std::make_shared<const Model>(as_partner(load(path), first, path, number)));
  }
  return averaging;
}

Engine engine_for(const Model& model, const config::Config& config) {
  Engine engine = make_engine(config, Work::mapping);
  store_weights(model.weights, engine);
  return engine;
}

}  // namespace delta::ml
