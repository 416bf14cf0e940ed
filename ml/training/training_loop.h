// The loop over steps: feeds batches, follows the schedule, validates, records metrics, and calls back.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "ml/data/batch_loader.h"
#include "ml/training/pacer.h"
#include "ml/training/plan.h"
#include "ml/training/run_folder.h"
#include "ml/training/validation.h"

namespace delta {
class Progress;
}

namespace delta::ml {

inline constexpr const char* kDivergenceHint =
    "lower the learning_rate in train.optimizer, or standardise the bands with dataset.images.preprocess; "
    "--watch nan names the layer where it starts";

struct Validated {
  int64_t step = 0;
  Validation validation;
  Weights weights;
};

// With the engine's store, this is all that changes in a run.
struct LoopState {
  int64_t step = 0;  // steps done
  double rate = 0;   // of the last
  int64_t optimizer_started_at = 0;
  // Since the last row of metrics.
  double loss_sum = 0;
  int64_t loss_steps = 0;
  std::vector<Tally> tallies;
  // The best or the latest validation, as train.keep says.
  std::optional<Validated> kept;
  // The plan's network has had its changes.
  Steering steering;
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
    // These take the weights in the store.
    std::function<Validation()> validate;
    std::function<void(const std::filesystem::path&)> save_model;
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
  double scheduled_rate(int64_t step) const;
  bool is_finished() const;
  bool ends_epoch() const;
  void call_back(Moment::Kind kind, Figures figures);
  void begin_epoch();
  void take_step(const Batch& batch);
  void pace(double step_seconds, Progress& progress);
  Figures validate();
  Figures training_figures() const;
  // Writes a row of metrics, and gives all its figures.
  Figures record(Figures validation);
  void end_early(bool is_validated);

  Parts parts_;
  LoopState state_;
  // Seconds since the start.
  double step_began_at_ = 0;
  double reported_at_ = 0;
};

}  // namespace delta::ml
