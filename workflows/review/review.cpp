#include "workflows/review/review.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/collect.h"
#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "cluster/ranks/devices.h"
#include "imagery/gdal/input_changes.h"
#include "ml/opinions/undrawn.h"
#include "ml/options/data_options.h"
#include "ml/options/place_options.h"
#include "ml/options/review_options.h"
#include "runs/folder/run_record.h"
#include "workflows/mapping/model_config.h"
#include "workflows/preparation/preparation.h"
#include "workflows/review/folds.h"
#include "workflows/review/sources.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using config::Config;

void refuse_if_input(const fs::path& output, const fs::path& input) {
  if (identity_of(input) != identity_of(output)) return;
  throw Error(fmt::format("'{}' is one of the inputs, so the review may not replace it", output.string()),
              "give the review another name");
}

fs::path checked_output(const Config& config, bool overwrite) {
  const fs::path output = config.find(option::kReviewOutput).value_or("");
  if (lower_case(output.extension().string()) != ".gpkg") {
    throw UsageError(output.empty() ? "the review needs a file to go to"
                                    : fmt::format("'{}' is not the name of a GeoPackage", output.string()),
                     "name one that ends in .gpkg, as in -o review.gpkg");
  }
  Config inputs = config;
  inputs.replace(option::kReviewOutput, {});
  const config::Value tree = inputs.resolved();
  config::for_each_value(tree, [&](const config::Value& value) {
    if (value.is_text() && lower_case(value.text()).ends_with(".gpkg")) refuse_if_input(output, value.text());
  });
  check_output(output, overwrite);
  return output;
}

// Those that a folder or a glob has given.
void refuse_if_among_labels(const fs::path& output, const Dataset& data) {
  if (!path_exists(output)) return;
  for (const LabelledScene& scene : data.scenes) {
    if (features_of(scene) == nullptr) continue;
    for (const auto& source : features_of(scene)->sources()) refuse_if_input(output, source.burner.features().path);
  }
}

bool wants_layer(const Config& config, const std::string& layer) {
  return std::ranges::count(config.find(option::kReviewLayers).value_or(std::vector{layer}), layer) > 0;
}

// A cross-validation gives its folds instead.
std::optional<Model> load_given_model(const fs::path& path, const Config& config) {
  if (path.empty() || !fold_runs_in(path).empty()) return std::nullopt;
  return load_model_for(path, config);
}

// It has the classes of them all.
std::optional<Model> load_first_fold(const fs::path& path, const Config& config) {
  const std::vector<fs::path> runs = fold_runs_in(path);
  const std::optional<RunRecord> record = runs.empty() ? std::nullopt : read_record(runs.front());
  if (!record || record->status != RunStatus::finished) return std::nullopt;
  return load_model_for(runs.front(), config);
}

void refuse_unused(const Config& config, const config::OptionList& options, const char* why, const char* remedy) {
  for (const config::AnyOption* each : options) {
    if (!config.value(*each).is_null()) throw UsageError(fmt::format("{} ({}) {}", each->flag, each->key, why), remedy);
  }
}

void refuse_place_options(const Config& config) {
  constexpr const char* kWhy = "is for the layer label_next, which is not asked for";
  constexpr const char* kRemedy = "add --layers label_next, or leave it out";
  refuse_unused(config, {&option::kPlaces, &option::kPlaceSize, &option::kPlaceArea}, kWhy, kRemedy);
  if (!image_settings(config, kUnlabelledData).selection.empty())
    throw UsageError(fmt::format("--unlabelled ({}) {}", kUnlabelledData.images, kWhy), kRemedy);
}

void refuse_training_options(const Config& config, const char* remedy) {
  refuse_unused(config, {&option::kReviewFolds, &option::kReviewSteps, &option::kReviewTimeLimit},
                "is for training quick models, and this review trains none", remedy);
}

// So that the quick models see what the user's model does, and not a band of cloud flags beside it.
void take_bands_of(const Model& model, Config& config) {
  const imagery::ImageSettings images = image_settings(config, kTrainingData);
  const InputDescription& inputs = model.inputs;
  if (!images.bands.empty() || !images.bands_exclude.empty() || !images.sources.empty()) return;
  if (inputs.file_bands <= std::ssize(inputs.read_bands())) return;
  config.apply(config::dotted(kTrainingData.images, "bands"),
               config::list_of(collect(inputs.read_bands(), &InputBand::number)));
}

Folds get_folds(const Config& config, const ReviewRequest& request, const Preparation& prepared, Engine& engine) {
  const std::vector<fs::path> runs = fold_runs_in(request.model);
  const bool asks_for_training = config.find(option::kReviewFolds) || config.find(option::kReviewSteps);
  if (!runs.empty() && !asks_for_training) {
    Folds folds = reuse_folds(runs, prepared.data.training);
    if (!folds.members.empty()) {
      refuse_training_options(config, "leave it out to ask the models of the folds, or add --steps to train others");
      log::note(fmt::format("Asking the models of the folds in {}", request.model.string()));
      return folds;
    }
    log::note(
        fmt::format("The folds in {} cannot judge these labels: they are unfinished, of other labels, or fine-tuned",
                    request.model.string()));
  }
  return train_folds(config, prepared, engine, request.start);
}

Suspects judge_labels(const Config& config, const Dataset& data, const Folds& folds, const fs::path& output) {
  Engine engine = make_engine(config, Work::mapping);
  Jury jury(engine, data, folds.members);
  Suspects suspects = find_suspects(jury, output);
  warn_of_undrawn(suspects.looks, data);
  return suspects;
}

}  // namespace

Review review(const Config& given, const ReviewRequest& request) {
  const imagery::WatchedInputs inputs;
  const Config config = with_data_of_run(given, request.model);
  Review result{.output = checked_output(config, request.overwrite)};
  const bool wants_suspects = wants_layer(config, kSuspectLayer);
  const bool wants_places = wants_layer(config, kNextLayer);
  std::optional<Model> model = load_given_model(request.model, config);
  const bool needs_folds = wants_suspects || !model;
  if (!wants_places) refuse_place_options(config);
  if (!needs_folds) refuse_training_options(config, "leave it out, as label_next asks your model");

  Config quick = for_quick_models(config);
  const std::optional<Model> first_fold = load_first_fold(request.model, config);
  const std::optional<Model>& trained = model ? model : first_fold;
  const Model* namesake = trained && open_classes_of(*trained, quick) ? &*trained : nullptr;
  if (model) take_bands_of(*model, quick);
  if (const Units* units = model ? model->output.task->units() : nullptr)
    quick.apply(option::kQuantity.key, units->name);
  std::optional<Engine> engine;
  const Preparation prepared =
      needs_folds ? prepare_training(quick, engine.emplace(make_engine(quick)), nullptr, Effort::quick, namesake)
                  : Preparation{.data = {{survey_without_plan(quick, namesake)}}};
  const Dataset& data = prepared.data.training;
  refuse_if_among_labels(result.output, data);
  if (wants_places) check_place_settings(config, model ? model->inputs : data.inputs);
  const Folds folds = engine ? get_folds(quick, request, prepared, *engine) : Folds();
  engine.reset();

  result.classes = data.classes;
  result.labelled_pixels = data.labelled_pixels();
  result.models = std::ssize(folds.members);
  result.steps = folds.steps;
  if (wants_suspects) result.suspects = judge_labels(config, data, folds, result.output);
  if (wants_places) {
    const std::vector<Model> models = model ? std::vector{*model} : collect(folds.members, &UnseenGround::model);
    result.places = find_places_to_label(config, data, models);
  }
  inputs.check();
  imagery::FeatureWriter file(result.output);
  if (result.suspects) write_suspect_labels(file, *result.suspects, data);
  if (result.places) write_label_next(file, *result.places);
  file.commit();
  return result;
}

}  // namespace delta::ml
