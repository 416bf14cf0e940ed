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
  // Set by choose_resumed_config(), if there is a checkpoint.
  std::optional<RunChanges> changes;
};

// Without a request to resume, or a run to resume, it only checks the folder for a new run.
Resumption find_resumption(const TrainingRequest& request, const config::Config& config);

// Warns of the damaged ones that it passes over, and throws if all are.
void load_newest_checkpoint(const std::filesystem::path& run_folder, Resumption& found);

// Call this before the data is read. It replaces the given config with the one that the run goes on with.
// Returns null if there is training to do. If the run has finished, returns a remark for the user.
const char* choose_resumed_config(Resumption& found, config::Config& config, const TrainingRequest& request);

// Call this after the data is read. It refuses changes that the request does not allow, and fits the checkpoint to
// the others. Returns null or a remark, as choose_resumed_config() does.
const char* accept_changes(Resumption& found, const Datasets& data, const TrainingPlan& plan,
                           const TrainingRequest& request);

}  // namespace delta::ml
