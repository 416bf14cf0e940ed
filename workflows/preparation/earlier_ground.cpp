#include "workflows/preparation/earlier_ground.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files/places.h"
#include "base/log.h"
#include "config/layers/layering.h"
#include "formats/model_file.h"
#include "ml/options/data_options.h"
#include "ml/options/training_options.h"
#include "ml/survey/survey.h"
#include "nasa/load_model.h"
#include "runs/config/options.h"
#include "runs/folder/run_files.h"
#include "runs/folder/run_search.h"
#include "workflows/preparation/preparation.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

// Runs may name each other in a ring, once folders have been replaced.
constexpr int kLongestChain = 16;

// The folder that the model is, or lies in, or else a run nearby that wrote it with -o.
std::optional<fs::path> run_that_trained(const fs::path& model) {
  const fs::path place = absolute_place(model);
  const fs::path folder = !is_file(place)                                        ? place
                          : place.filename() == kModelFileName                   ? place.parent_path()
                          : place.parent_path().filename() == kCheckpointsFolder ? place.parent_path().parent_path()
                                                                                 : fs::path();
  if (!folder.empty() && read_record(folder)) return folder;
  if (!is_file(place)) return std::nullopt;
  const std::string checksum = Fingerprint().add(read_file(place)).text();
  for (const fs::path& run : runs_near({model})) {
    const std::optional<RunRecord> record = read_record(run);
    if (record && std::ranges::count(record->copies, checksum) > 0) return run;
  }
  return std::nullopt;
}

TrainedGround ground_of_run(const fs::path& run, const config::Config& config, const Model& model) {
  log::note(
      fmt::format("Reading the data of '{}' again, as its model does not record what it was trained on", run.string()));
  DatasetSettings settings = dataset_settings(config, kTrainingData, choose_task(config));
  settings.known_classes = model.classes;
  settings.is_resumed = true;
  const Dataset all = survey_training_data(settings, model.inputs);
  Datasets data{all};
  if (config.get(option::kValidateFromTraining) && !names_data(config, kValidationData))
    hold_out(data.training, split_in(config));
  if (std::ranges::count(read_record(run).value().data, summarise(data)[0].fingerprint, &DataSummary::fingerprint) > 0)
    return ground_of(data.training);
  log::note("That data has changed since, so all of its labels count as trained on [train.init]");
  TrainedGround ground = ground_of(all);
  ground.is_complete = false;
  return ground;
}

TrainedGround ground_of_model(const fs::path& path, const Model& model, int earlier_runs) {
  if (model.is_foreign || model.trained_ground != TrainedGround()) return model.trained_ground;
  if (!model.output.task->uses_labels) return {.is_complete = true};
  TrainedGround ground;
  try {
    const std::optional<fs::path> run = run_that_trained(path);
    if (!run || earlier_runs == kLongestChain) return ground;
    const config::Config config = config::load_layers(config_schema(), {.files = {*run / kRunConfigName}});
    ground = ground_of_run(*run, config, model);
    if (const fs::path first = first_model_of(config); !first.empty()) {
      ground.add(ground_of_model(first, load_model(first), earlier_runs + 1));
    } else if (!read_record(*run).value().first_weights.empty()) {
      ground.is_complete = false;  // It had Pretrained layers.
    }
  } catch (const Error& error) {
    log::note(fmt::format("The run that trained '{}' cannot be retraced: {}", path.string(), error.what()));
    ground.is_complete = false;
  }
  return ground;
}

TrainedGround ground_of_source(const fs::path& path, const std::optional<Model>& model) {
  TrainedGround ground = model ? ground_of_model(path, *model, 0) : TrainedGround();
  if (!ground.is_complete) {
    log::note(
        fmt::format("Not all the ground that '{}' was trained on is known. If this run validates on some of it, "
                    "its scores will be too good; name other images in train.validation",
                    path.string()));
  }
  return ground;
}

}  // namespace

TrainedGround ground_of_first_weights(const StartingPoint& start, const std::set<fs::path>& reused) {
  TrainedGround ground{.is_complete = true};
  if (start.kind != StartingPoint::Kind::fresh) ground.add(ground_of_source(start.path, start.model));
  for (const fs::path& file : reused) ground.add(ground_of_source(file, load_for_reuse(file)));
  return ground;
}

}  // namespace delta::ml
