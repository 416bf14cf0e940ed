// The loop over steps: feeds batches, follows the schedule, validates, records metrics, and calls back.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "cluster/ranks/followers.h"
#include "ml/data/batch_loader.h"
#include "ml/planning/plan.h"
#include "ml/training/loop_state.h"
#include "ml/training/pacer.h"
#include "ml/training/validation.h"

namespace delta {
class Progress;
}

namespace delta::ml {

bool is_finished(const Plan& plan, const LoopState& state);

// Gives the state's tables the columns of this recipe, and keeps any others that they have.
void name_columns(const StepRecipe& recipe, LoopState& state);

class TrainingLoop {
 public:
  using Clock = std::chrono::steady_clock;

  struct Parts {
    config::Config& config;
    Plan& plan;
    const Dataset& training;
    TrainingStep& step;
    Followers& followers;
    // The plan's network has had its steering's changes.
    LoopState& state;
    // These take the weights in the store.
    std::function<Validation()> validate;
    std::function<void(const std::filesystem::path&)> save_model;
    std::function<void(const std::filesystem::path&, std::string_view)> write_file;
    // Once a step has had its validation, rows and callbacks.
    std::function<void()> after_step;
    // Present if there is a time limit, which counts from `start`.
    std::optional<Pacer> pacer;
    Clock::time_point start;
  };

  explicit TrainingLoop(Parts parts) : parts_(std::move(parts)), state_(parts_.state) {}

  // From the state's step to the end of the plan. Wherever Interrupted leaves it, the state and the store are fit to
  // go on from.
  void run();
  // After that: puts the average, or the weights that a callback wants, in the store, and validates what has not been.
  void conclude();

 private:
  double elapsed() const;
  double scheduled_rate(int64_t step) const;
  bool ends_epoch() const;
  void call_back(Moment::Kind kind, Figures figures);
  void begin_epoch();
  void take_step(const Batch& batch, const Batch* next);
  void pace(double step_seconds, Progress& progress);
  bool review();
  Figures validate();
  Figures training_figures() const;
  FigureRow new_row(Figures figures) const;
  void log_progress();
  // Adds a row of metrics, and gives all its figures.
  Figures record(Figures validation);

  Parts parts_;
  LoopState& state_;
  double reported_at_ = 0;  // seconds since the start
};

}  // namespace delta::ml
