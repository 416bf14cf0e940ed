// The loop over steps: feeds batches, follows the schedule, validates, and records metrics.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "ml/metrics/confusion.h"
#include "ml/training/pacer.h"
#include "ml/training/plan.h"
#include "ml/training/run_folder.h"

namespace delta {
class Progress;
}

namespace delta::ml {

inline constexpr const char* kDivergenceHint =
    "lower the learning_rate in train.optimizer, or standardise the bands with dataset.images.preprocess; "
    "--watch nan names the layer where it starts";

struct Validated {
  int64_t step = 0;
  ConfusionMatrix confusion;
  Weights weights;
};

// With the engine's store, this is all that changes in a run.
struct LoopState {
  int64_t step = 0;  // steps done
  // Since the last row of metrics.
  double loss_sum = 0;
  int64_t loss_steps = 0;
  // The best or the latest validation, as train.keep says.
  std::optional<Validated> kept;
};

class TrainingLoop {
 public:
  using Clock = std::chrono::steady_clock;

  struct Parts {
    config::Config& config;
    Plan& plan;
    const Dataset& training;
    TrainingStep& step;
    RunFolder& folder;
    // Scores the weights in the store.
    std::function<ConfusionMatrix()> validate;
    // Present if there is a time limit, which counts from `start`.
    std::optional<Pacer> pacer;
    Clock::time_point start;
  };

  explicit TrainingLoop(Parts parts) : parts_(std::move(parts)) {}

  // To the end of the plan. After Interrupted, the state and the store are those of a whole step.
  void run();

  const LoopState& state() const { return state_; }

 private:
  double elapsed() const;
  double rate_at(int64_t step) const;
  bool is_finished() const;
  void add_loss(double loss);
  void pace(double step_seconds, Progress& progress);
  Scores validate();
  void record(const std::optional<Scores>& validation);

  Parts parts_;
  LoopState state_;
  // Seconds since the start.
  double step_began_at_ = 0;
  double reported_at_ = 0;
};

}  // namespace delta::ml
