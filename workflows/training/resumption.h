// Finds the run that --resume means, its newest checkpoint that is whole, and the config that it goes on with.
#pragma once

#include <optional>

#include "runs/checkpoints/run_changes.h"
#include "runs/folder/run_folder.h"
#include "workflows/training/train.h"

namespace delta::ml {

// A checkpoint with a folder that has no record starts a branch: a new run, which leaves the old one as it is.
struct Resumption {
  RunFolder folder;
  std::optional<Checkpoint> checkpoint;
  std::filesystem::path checkpoint_file;
  // The folder's newer checkpoints, which could not be loaded.
  std::vector<std::filesystem::path> damaged;
  // Set by take_up_config(), if there is a checkpoint.
  std::optional<RunChanges> changes;
};

// Without a request to resume, or a run to resume, it only checks the folder for a new run.
Resumption find_resumption(const TrainingRequest& request, const config::Config& config);

// Warns of the damaged ones that it passes over, and throws if all are.
void load_newest_checkpoint(const std::filesystem::path& run_folder, Resumption& found);

// These two give null if there is training to do, and otherwise a remark on the run, which has finished.
// Before the data is read: exchanges the given config for the one that the run goes on with.
const char* take_up_config(Resumption& found, config::Config& config, const TrainingRequest& request);
// After it: refuses changes that the request does not allow, and fits the checkpoint to the others.
const char* accept_changes(Resumption& found, const Datasets& data, const TrainingPlan& plan,
                           const TrainingRequest& request);

}  // namespace delta::ml
