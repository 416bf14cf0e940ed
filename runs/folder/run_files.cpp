#include "runs/folder/run_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/files/places.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCheckpointPrefix = "step-";

}  // namespace

fs::path checkpoint_path(const fs::path& run_folder, int64_t step) {
  return run_folder / kCheckpointsFolder / fmt::format("{}{:08}.delta", kCheckpointPrefix, step);
}

fs::path best_checkpoint_path(const fs::path& run_folder) { return run_folder / kCheckpointsFolder / "best.delta"; }

std::vector<CheckpointFile> list_checkpoints(const fs::path& run_folder) {
  std::vector<CheckpointFile> files;
  for (const FolderEntry& entry : entries_in(run_folder / kCheckpointsFolder)) {
    const std::string name = entry.path.filename().string();
    if (!name.starts_with(kCheckpointPrefix)) continue;
    // A user's own copy, under any other name, is never taken or removed.
    const int64_t step = std::strtoll(name.c_str() + kCheckpointPrefix.size(), nullptr, 10);
    if (checkpoint_path(run_folder, step).filename() == name) files.push_back({step, entry.path});
  }
  std::ranges::sort(files, std::greater(), &CheckpointFile::step);
  return files;
}

}  // namespace delta::ml
