// With the engine's store, this is all that changes in a run.
#pragma once

#include <optional>
#include <vector>

#include "ml/metrics/figure_table.h"
#include "ml/training/calibration.h"
#include "ml/training/callbacks.h"
#include "ml/training/training_plan.h"

namespace delta::ml {

// Over the steps since the last row of a table.
struct StepSums {
  int64_t steps = 0;
  double loss_sum = 0;
  double seconds = 0;

  double mean_loss() const { return loss_sum / static_cast<double>(steps); }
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
  StepSums since_metrics;
  std::vector<Tally> tallies;  // of the same steps
  FigureTable progress;
  StepSums since_progress;

  std::optional<BestScore> best;
  // These three are of the best or the latest validation, as train.keep says.
  std::optional<Scoring> kept;
  Weights kept_weights;
  std::optional<Calibration> calibration;
  Weights average;  // empty unless train.keep asks for it
  Steering steering;

  bool is_finished(const TrainingPlan& plan) const {
    return steering.stopped || step >= plan.total_steps.value_or(INT64_MAX);
  }
  bool has_row_for_step() const { return !metrics.rows.empty() && metrics.rows.back().step == step; }
  // For when the scores so far cannot be compared with those to come.
  void forget_validations() {
    best.reset();
    kept.reset();
    kept_weights.clear();
    calibration.reset();
  }
};

}  // namespace delta::ml
