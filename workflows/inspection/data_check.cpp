#include "workflows/inspection/data_check.h"

#include <cmath>

#include "base/interrupt.h"
#include "ml/options/data_options.h"
#include "ml/planning/plan.h"

namespace delta::ml {
namespace {

void log_fault(const Error& error) { log::error(error.what(), error.hint()); }

// Adds what the next scene holds to the set, and its labels' values to `all_values`.
void read_next_scene(CheckedSet& set, UnitsTally& all_values) {
  const LabelledScene& scene = set.dataset.scenes[set.scenes.size()];
  const Units* units = set.dataset.task->units();
  Contents own{imagery::BandStatistics(set.total.bands.band_count()),
               std::vector<int64_t>(set.total.class_pixels.size()), scene.size.area()};
  UnitsTally own_values;
  std::vector<float> targets;
  imagery::Pixels pixels;
  std::vector<int32_t> classes;
  for (const imagery::Window& window : cut_into_windows(whole(scene.size), kSurveyWindow)) {
    throw_if_interrupted();
    if (scene.image->surely_invalid(window)) continue;
    scene.image->read(window, pixels);
    for (Contents* contents : {&own, &set.total}) contents->bands.add(pixels);
    if (!scene.coverage.any(window)) continue;
    scene.read_truth(window, classes);
    for (const int32_t index : classes) {
      if (index != imagery::kNoClass) ++own.class_pixels[index];
    }
    if (units == nullptr) continue;
    scene.read_targets(*set.dataset.task, window, targets);
    for (const float target : targets) {
      if (std::isnan(target)) continue;
      own_values.add(target);
      all_values.add(target);
    }
  }
  if (own_values.count() > 0) {
    own.label_values = own_values.units(units->name);
    set.total.label_values = all_values.units(units->name);
  }
  set.total.pixels += own.pixels;
  for (size_t index = 0; index < own.class_pixels.size(); ++index)
    set.total.class_pixels[index] += own.class_pixels[index];
  set.scenes.push_back(std::move(own));
}

void check_set(DatasetSettings settings, const std::string& purpose, const DataCheckRequest& request,
               std::vector<CheckedSet>& sets) {
  settings.on_fault = log_fault;
  settings.surveys_all_ground = true;
  Dataset dataset = sets.empty()
                        ? survey_training_data(settings)
                        : survey_scoring_data(settings, sets[0].dataset.inputs, sets[0].dataset.classes, purpose);
  const Contents nothing{imagery::BandStatistics(static_cast<int>(dataset.inputs.bands.size())),
                         std::vector<int64_t>(dataset.class_pixels.size())};
  CheckedSet set{purpose, std::move(dataset), nothing};
  for (UnitsTally values; set.scenes.size() < set.dataset.scenes.size();) {
    read_next_scene(set, values);
    if (request.on_scene) request.on_scene(set);
  }
  if (request.on_set) request.on_set(set);
  sets.push_back(std::move(set));
}

}  // namespace

DataCheck check_data(config::Config config, const DataCheckRequest& request) {
  const DatasetSettings given = unlabelled_dataset_settings(config, kTrainingData);
  if (!given.preprocessing)
    write_plan({{&option::kPreprocess, config::Value::list(), "only a network would need a scale factor"}}, config);
  const bool has_labels = !given.labels.selection.empty();
  if (!has_labels) log::note("No labels specified, so only the images are checked");
  const TaskPtr task = has_labels ? task_of_labels(config) : reconstruction_task();
  const log::Findings findings;
  DataCheck check;
  for (const auto& [purpose, sections] :
       {std::pair("training", kTrainingData), {"validation", kValidationData}, {"test", kTestData}}) {
    if (!check.sets.empty() && !names_data(config, sections)) continue;
    try {
      check_set(dataset_settings(config, sections, task), purpose, request, check.sets);
    } catch (const Error& error) {
      log_fault(error);
      // The others are read with the training's bands and classes.
      if (check.sets.empty()) break;
    }
  }
  for (auto scored = check.sets.begin(); scored != check.sets.end(); ++scored) {
    for (auto other = check.sets.begin(); other != scored; ++other) {
      const SharedGround shared{scored->purpose, other->purpose, find_overlaps(scored->dataset, other->dataset)};
      if (request.on_pair) request.on_pair(shared);
      warn_of_overlaps(shared.overlaps, scored->dataset, scored->purpose, other->purpose);
      check.shared_ground.push_back(shared);
    }
  }
  check.findings = findings.all();
  return check;
}

}  // namespace delta::ml
