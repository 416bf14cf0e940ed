// All that comes before a run's first step: it loads the starting model, surveys the data and has the plan made.
#pragma once

#include <string>

#include "delta/engine.h"
#include "ml/planning/plan.h"
#include "ml/survey/fingerprints.h"
#include "runs/folder/run_record.h"

namespace delta::ml {

// A run that goes on from a checkpoint has its inputs and its network from there, so it needs no other model's file.
struct Continuation {
  const Model& model;
  std::string network_name;
  // Then the network is the config's, which must have the same weights.
  bool has_other_layers = false;
  bool surveys_all_ground = false;  // as the run did when it began
  TrainedGround earlier_ground;
};

// Writes the plan into `config`. It does not refuse a batch that is too large for memory.
// The labels may have the classes of `namesake` and others, as with --init, but its weights are not taken.
Preparation prepare_training(config::Config& config, Engine& engine, const Continuation* continuation = nullptr,
                             Effort effort = Effort::full, const Model* namesake = nullptr);
// The training data as that would find it, with no network planned and nothing held out.
Dataset survey_without_plan(const config::Config& config, const Model* namesake);

// Extends the plan by a stage, and logs its remarks. Gives the request's config with the plan so far.
config::Config advance(Preparation& prepared, Stage stage, const PlanRequest& request, const Machine& machine = {});

DataFingerprints fingerprints_of(const Datasets& data);
std::vector<DataSummary> summarise(const Datasets& data);

// A summary; with -v each planned key, and with -vv its reason.
void log_plan(const config::Config& config, const Preparation& prepared);

}  // namespace delta::ml
