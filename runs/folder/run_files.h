// The names of what a run folder holds. docs/runs.md describes each.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace delta::ml {

inline constexpr const char* kRunsFolder = "runs";

inline constexpr const char* kRunRecordName = "run.json";
inline constexpr const char* kRunConfigName = "config.yaml";
inline constexpr const char* kMetricsFileName = "metrics.csv";
inline constexpr const char* kProgressFileName = "progress.csv";
inline constexpr const char* kSplitFileName = "split.csv";
inline constexpr const char* kReportFileName = "report.html";
inline constexpr const char* kCheckpointsFolder = "checkpoints";
inline constexpr const char* kEventsFolder = "tensorboard";
// It holds a folder of exports for each export name.
inline constexpr const char* kExportsFolder = "export";
inline constexpr const char* kLockFileName = ".lock";
inline constexpr const char* kHeartbeatFileName = ".heartbeat";

struct CheckpointFile {
  int64_t step = 0;
  std::filesystem::path path;
};

std::filesystem::path checkpoint_path(const std::filesystem::path& run_folder, int64_t step);
std::filesystem::path best_checkpoint_path(const std::filesystem::path& run_folder);

// The newest first, without the best.
std::vector<CheckpointFile> list_checkpoints(const std::filesystem::path& run_folder);

}  // namespace delta::ml
