// The names of a run's checkpoints.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace delta::ml {

struct CheckpointFile {
  int64_t step = 0;
  std::filesystem::path path;
};

std::filesystem::path checkpoint_path(const std::filesystem::path& run_folder, int64_t step);
std::filesystem::path best_checkpoint_path(const std::filesystem::path& run_folder);

// The newest first, without the best.
std::vector<CheckpointFile> list_checkpoints(const std::filesystem::path& run_folder);

}  // namespace delta::ml
