// All that a run needs to go on as if it had never stopped, and its file: see docs/runs.md.
#pragma once

#include <filesystem>

#include "ml/model/model.h"
#include "ml/survey/fingerprints.h"
#include "ml/training/loop_state.h"

namespace delta::ml {

// What a run was given, against which a later start is compared.
struct RunTerms {
  config::Value config;  // as in config.yaml
  // By key, what the user set, as {value, in_file}.
  config::Value asked;
  DataFingerprints data;
  std::string network_name;
  std::optional<int64_t> total_steps;
  TrainedGround earlier_ground;  // as in Datasets
};

struct Checkpoint {
  Model model;        // with the latest weights, and the layers that callbacks have frozen or released
  Weights optimizer;  // whatever else a step stores
  LoopState loop;
  RunTerms terms;
};

void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path);
Checkpoint load_checkpoint(const std::filesystem::path& path);

}  // namespace delta::ml
