#include "ml/prediction/model_config.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/wording.h"
#include "ml/options/data_options.h"
#include "ml/options/devices.h"

namespace delta::ml {
namespace {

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

bool is_band(const imagery::BandChoice& choice, const InputBand& band) {
  if (const int* number = std::get_if<int>(&choice)) return *number == band.number;
  return lower_case(std::get<std::string>(choice)) == lower_case(band.name);
}

bool same_values(const imagery::ClassTable& first, const imagery::ClassTable& second) {
  return std::equal(first.begin(), first.end(), second.begin(), second.end(),
                    [](const imagery::MapClass& a, const imagery::MapClass& b) { return a.value == b.value; });
}

}  // namespace

Model load_model_for(const std::filesystem::path& path, const config::Config& config) {
  Model model = load_model(path);
  InputDescription& inputs = model.inputs;
  const imagery::ImageSettings given = image_settings(config, kTrainingData);
  const imagery::ValidityRules unset;
  // This describes the files at hand, which need not be marked as the training files were.
  if (config.is_set_by_user(option::kImageNodata, kTrainingData.images)) {
    inputs.validity.nodata_value = given.validity.nodata_value;
  }
  merge_rule(inputs.validity.nodata_rule, given.validity.nodata_rule, unset.nodata_rule, "dataset.images.nodata_rule");
  merge_rule(inputs.validity.alpha, given.validity.alpha, unset.alpha, "dataset.images.alpha");
  require_agreement(given.bands.empty() || std::equal(given.bands.begin(), given.bands.end(), inputs.bands.begin(),
                                                      inputs.bands.end(), is_band),
                    "dataset.images.bands");
  if (config.is_set_by_user(option::kPreprocess)) {
    require_agreement(same_in_prediction(image_preprocessing(config), inputs.preprocessing()), option::kPreprocess.key);
  }
  if (const auto declared = config.find(option::kClasses)) {
    require_agreement(same_values(imagery::make_class_table(*declared), model.classes), option::kClasses.key);
  }
  return model;
}

Engine engine_for(const Model& model, const config::Config& config) {
  Engine engine = make_engine(config);
  store_weights(model.weights, engine.parameters());
  return engine;
}

}  // namespace delta::ml
