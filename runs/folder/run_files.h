// The names of what a run folder holds. docs/runs.md describes each.
#pragma once

namespace delta::ml {

inline constexpr const char* kRunsFolder = "runs";

inline constexpr const char* kRunRecordName = "run.json";
inline constexpr const char* kRunConfigName = "config.yaml";
inline constexpr const char* kMetricsFileName = "metrics.csv";
inline constexpr const char* kProgressFileName = "progress.csv";
inline constexpr const char* kSplitFileName = "split.csv";
inline constexpr const char* kSplitLayersName = "split.gpkg";
inline constexpr const char* kReportFileName = "report.html";
inline constexpr const char* kCheckpointsFolder = "checkpoints";
inline constexpr const char* kEventsFolder = "tensorboard";
// It holds a folder of exports for each export name.
inline constexpr const char* kExportsFolder = "export";
inline constexpr const char* kLockFileName = ".lock";
inline constexpr const char* kHeartbeatFileName = ".heartbeat";

}  // namespace delta::ml
