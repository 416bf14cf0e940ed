// A network in training: its compiled step and its state, and each thing that the loop does to them.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "ml/training/loop_state.h"
#include "ml/training/training_plan.h"
#include "ml/training/training_step.h"
#include "ml/training/validation.h"

namespace delta::ml {

class Diverged : public Error {
 public:
  // `step` counts from 1: the one that gave the loss, or after which the weights were looked at.
  Diverged(int64_t step, const std::string& finding) : Error("training diverged: " + finding), step_(step) {}

  int64_t step() const { return step_; }

 private:
  int64_t step_;
};

struct Trainer;

// The other processes that take each step and each validation with this one. The base class has none.
class Followers {
 public:
  virtual ~Followers() = default;

  virtual BatchShare own_share(int64_t batch) const { return BatchShare::of(batch, 0, 1); }
  // Returns once they have the trainer's weights.
  virtual void bring_up_to_date(const Trainer& /*trainer*/) {}
  // Around this process's part of a step. The second adds the others' metrics, and passes on their interrupts.
  virtual void begin_step(const StepInputs& /*inputs*/) {}
  virtual void end_step(std::vector<Tally>& /*tallies*/) {}
  virtual void begin_scoring(bool /*of_test_data*/) {}
};

struct Trainer {
  using Clock = std::chrono::steady_clock;

  Engine& engine;
  // Its network follows the callbacks, which freeze and release layers.
  TrainingPlan& plan;
  const Datasets& data;
  Followers& followers;
  const WorkShare& scoring_share;
  // As if the run had never paused.
  Clock::time_point start;

  const Network first_network = plan.recipe.network;
  TrainingStep step{engine, plan.recipe, plan.images, plan.sampling.seed};
  LoopState state;

  double elapsed() const { return std::chrono::duration<double>(Clock::now() - start).count(); }
  double scheduled_rate(int64_t at_step) const;
  bool is_finished() const { return state.is_finished(plan); }
  bool ends_epoch() const { return state.step % plan.steps_per_epoch == 0 || is_finished(); }
  Model model_with(Weights weights) const;
  // Throws Diverged unless all are finite. The last update comes after the last loss, so it can still spoil them.
  Model checked_model(Weights weights) const;

  // One of these comes before the first step.
  void initialise();
  void restore(LoopState earlier, const Weights& weights, const Weights& optimizer_state);

  // `next` may be null. Throws Diverged if the loss is not finite.
  void take_step(const Batch& batch, const Batch* next);
  Validation score(bool of_test_data) { return score(of_test_data, scoring_share); }
  Validation score(bool of_test_data, const WorkShare& share);
  // Scores the validation data, and keeps the weights if train.keep wants them.
  Figures validate();
  // Since the last row of metrics.
  Figures training_figures() const;
  void add_progress_row();
  // Gives the row's figures, without the rate.
  Figures add_metrics_row(Figures validation);

  // Call this after the loop. It switches to the averaged weights, or to those that a callback restores, and makes sure
  // that the final weights have been validated.
  void conclude();
};

// Fetching the weights from a GPU at every step would hold it up, and neighbouring steps differ little.
inline constexpr int64_t kStepsBetweenAverages = 8;

// Adds the weights after `step` to the average of those before, which is empty at first. Later steps count for more,
// so that the average lags by about a twentieth of the run, however long that turns out to be (Shamir and Zhang 2013).
void add_to_average(Weights& average, const Weights& latest, int64_t step);

}  // namespace delta::ml
