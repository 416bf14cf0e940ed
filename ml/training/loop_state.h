// With the engine's store, this is all that changes in a run.
#pragma once

#include <optional>
#include <vector>

#include "ml/training/calibration.h"
#include "ml/training/callbacks.h"
#include "runs/folder/run_record.h"

namespace delta::ml {

// The steps since some row of a table.
struct Stretch {
  int64_t steps = 0;
  double loss_sum = 0;
  double seconds = 0;

  double mean_loss() const { return loss_sum / static_cast<double>(steps); }
};

struct Validated {
  Scoring scoring;
  Weights weights;
  std::optional<Calibration> calibration;
};

struct BestScore {
  int64_t step = 0;
  double merit = 0;  // higher is better
};

struct LoopState {
  int64_t step = 0;  // steps done
  double rate = 0;   // of the last
  int64_t optimizer_started_at = 0;
  int64_t epoch_begun_at = -1;  // the step before which callbacks last saw an epoch begin
  double seconds = 0;           // of all starts so far

  FigureTable metrics;
  Stretch since_metrics;
  std::vector<Tally> tallies;  // of the same steps
  FigureTable progress;
  Stretch since_progress;

  std::optional<BestScore> best;
  // The best or the latest validation, as train.keep says.
  std::optional<Validated> kept;
  Weights average;  // empty unless train.keep asks for it
  Steering steering;
};

}  // namespace delta::ml
