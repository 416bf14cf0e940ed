// What a run folder says of its run, for those who show it or send it on.
#pragma once

#include <filesystem>

#include "ml/metrics/figure_table.h"
#include "runs/folder/run_record.h"

namespace delta::ml {

struct StoredRun {
  std::filesystem::path folder;
  RunRecord record;
  config::Value config;  // the tree of config.yaml, with any secrets hidden
  // A row for each epoch and each validation.
  FigureTable metrics;
  // The loss, the rate and the clock: at the steps of `metrics`, and every train.log_every_steps.
  FigureTable progress;
};

// Safe beside the process that trains, whose files are each replaced whole. A run that is resumed from a checkpoint
// drops its later rows, and then writes them again.
StoredRun read_run(const std::filesystem::path& folder);

}  // namespace delta::ml
