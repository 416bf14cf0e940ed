// Finds the run that --resume means, and its newest checkpoint that is whole.
#pragma once

#include <optional>

#include "runs/checkpoints/checkpoint.h"
#include "runs/folder/run_folder.h"

namespace delta::ml {

// A checkpoint with a folder that has no record starts a branch: a new run, which leaves the old one as it is.
struct Resumption {
  ClaimedFolder folder;
  std::optional<Checkpoint> checkpoint;
  std::filesystem::path checkpoint_file;
  // The folder's newer checkpoints, which could not be loaded.
  std::vector<std::filesystem::path> damaged;
};

// That of --init or --resume MODEL, or none.
std::filesystem::path first_model_of(const config::Config& config);

// Without a request to resume, or a run to resume, it only checks the folder for a new run.
Resumption find_resumption(const TrainingRequest& request, const config::Config& config);

// Warns of the damaged ones that it passes over, and throws if all are.
void load_newest_checkpoint(const std::filesystem::path& run_folder, Resumption& found);

// Renames them, so that they are neither tried again nor counted among those to keep.
void set_aside_damaged(const Resumption& found);

}  // namespace delta::ml
