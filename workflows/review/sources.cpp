#include "workflows/review/sources.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files/missing_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "config/layers/layering.h"
#include "ml/options/data_options.h"
#include "ml/options/training_options.h"
#include "runs/folder/run_files.h"
#include "runs/folder/run_search.h"
#include "workflows/review/folds.h"
#include "workflows/training/model_copy.h"

namespace delta::ml {

namespace fs = std::filesystem;

namespace {

// The run folder that `model` is, lies in or was copied from; of a cross-validation, its first. Empty if there is none.
fs::path run_behind(const fs::path& model) {
  if (model.empty()) return {};
  if (is_folder(model)) {
    if (read_record(model)) return model;
    const std::vector<fs::path> folds = fold_runs_in(model);
    return folds.empty() ? fs::path() : folds.front();
  }
  std::vector<fs::path> runs = runs_near({model});
  runs.push_back(absolute_place(model).parent_path());
  std::ranges::reverse(runs);
  for (const fs::path& run : runs) {
    if (is_own_copy(model, {run, nullptr, read_record(run)})) return run;
  }
  return {};
}

// Validation and test data are not reviewed, but no place to label may lie on them.
bool describes_data(const config::Schema::Entry& entry) {
  const auto is_of = [&](const DataSections& sections) {
    return entry.key.starts_with(sections.images) || entry.key.starts_with(sections.labels);
  };
  return entry.key.starts_with("dataset.") || is_of(kValidationData) || is_of(kTestData);
}

}  // namespace

config::Config with_data_of_run(const config::Config& given, const fs::path& model) {
  if (!image_settings(given, kTrainingData).selection.empty()) return given;
  const fs::path run = run_behind(model);
  if (run.empty()) {
    if (!model.empty()) check_exists(model, "model");
    throw UsageError("there is no data to review",
                     "give --image and --label, a config with a dataset: section, or the folder of a run");
  }
  log::note(fmt::format("Taking the data of the run {} [dataset]", run.string()));
  config::Config config = config::load_layers(given.schema(), {.files = {run / kRunConfigName}});
  for (const config::Schema::Entry& entry : given.schema().entries()) {
    if (!describes_data(entry) && entry.option != &option::kSeed) config.replace(*entry.option, {}, entry.section);
  }
  for (const config::Schema::Entry& entry : given.schema().entries()) {
    if (given.is_set_by_user(*entry.option, entry.section))
      config.apply(entry.key, given.value(*entry.option, entry.section));
  }
  return config;
}

bool open_classes_of(const Model& model, config::Config& config) {
  if (model.is_foreign || model.classes.empty()) return false;
  const auto is_renamed = [](const imagery::MapClass& each) { return !each.trained_name.empty(); };
  if (!config.find(option::kClasses)) return std::ranges::any_of(model.classes, is_renamed);
  // Such labels are read by their list of classes, so what it lacks is not a new one.
  const imagery::LabelSettings labels = dataset_settings(config, kTrainingData).labels;
  const bool needs_list = labels.unknown != imagery::UnknownLabels::error || !labels.preprocess.empty() ||
                          model.classes.front().label_color.has_value();
  config.replace(option::kClasses, needs_list ? classes_as_config(model.classes) : config::Value());
  return true;
}

}  // namespace delta::ml
