// All that comes before the first step: the network's source, the surveyed data and the plan.
#pragma once

#include <optional>

#include "ml/options/data_options.h"
#include "ml/planning/plan.h"
#include "ml/survey/fingerprints.h"
#include "runs/folder/run_record.h"

namespace delta::ml {

struct Preparation {
  NetworkSource source;
  Datasets data;
  Plan plan;
};

// Without labels for an autoencoder.
DatasetSettings training_settings_of(const config::Config& config, const DataSections& sections);

DataFingerprints fingerprints_of(const Datasets& data);
std::vector<DataSummary> summarise(const Datasets& data);

// A run that goes on from a checkpoint has its inputs and its network from there, so it needs no other model's file.
struct Continuation {
  const Model& model;
  std::string network_name;
  // Then the network is the config's, which must have the same weights.
  bool has_other_layers = false;
  bool surveys_all_ground = false;  // as the run did when it began
};

// Writes the plan into `config`. It does not refuse a batch that is too large for memory.
Preparation prepare_training(config::Config& config, Engine& engine, const Continuation* continuation = nullptr);

}  // namespace delta::ml
