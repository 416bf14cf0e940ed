// Trains a model as a config describes, from checking the data to scoring the result.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "config/config.h"
#include "imagery/classes.h"
#include "ml/metrics/confusion.h"

namespace delta::ml {

struct TrainingOutputs {
  // Must be new or empty. If it is not given, the run goes to runs/<last config>-<time>.
  std::filesystem::path run_folder;
  // The files that the config was read from.
  std::vector<std::filesystem::path> configs;
  // Where a copy of the model goes, if anywhere.
  std::filesystem::path model;
  bool overwrite = false;
  // As in NASA DELTA, a model of that name is replaced. It is kept as a .bak file.
  bool replaces_model = false;
};

struct TrainingResult {
  std::filesystem::path run_folder;
  std::filesystem::path model;
  imagery::ClassTable classes;
  // Of the weights that were kept, where the config has such data.
  std::optional<ConfusionMatrix> validation;
  std::optional<ConfusionMatrix> test;
  // An autoencoder has these in their place.
  std::optional<double> validation_loss;
  std::optional<double> test_loss;
};

// `config` has the schema of ml/options/options.h. An interrupt saves the model so far, then throws Interrupted.
TrainingResult train(config::Config config, const TrainingOutputs& outputs);

}  // namespace delta::ml
