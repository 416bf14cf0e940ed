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
    const bool is_of_data = entry.key.starts_with("dataset.") || entry.option == &option::kSeed;
    if (!is_of_data) config.replace(*entry.option, {}, entry.section);
  }
  for (const config::Schema::Entry& entry : given.schema().entries()) {
    if (given.is_set_by_user(*entry.option, entry.section))
      config.apply(entry.key, given.value(*entry.option, entry.section));
  }
  return config;
}

}  // namespace delta::ml
