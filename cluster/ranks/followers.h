// Training on several ranks. The leader has the run: its folder, its schedule, its callbacks and its clock. It orders
// the followers to take each step and each validation with it.
#pragma once

#include <functional>

#include "ml/planning/preparation.h"
#include "ml/training/training_step.h"

namespace delta::ml {

// As make_engine(), with the followers as its team if there are any.
Engine make_leading_engine(const config::Config& config);

// The leader's side. Without a cluster it does nothing.
class Followers {
 public:
  // Keeps the references. `model` gives the model as it is now.
  Followers(const config::Config& config, const Preparation& prepared, const TrainingStep& step,
            std::function<Model()> model)
      : config_(config), prepared_(prepared), step_(step), model_(std::move(model)) {}

  // Returns when they are ready. The other calls do it too, but then the wait would be timed with a step.
  void bring_up_to_date();
  // Around the leader's own part of a step. The second adds the followers' metrics, and passes on their interrupts.
  void begin_step(const StepInputs& inputs);
  static void end_step(std::vector<Tally>& tallies);
  // Before the leader's own validate().
  void begin_scoring(bool of_test_data);

 private:
  const config::Config& config_;
  const Preparation& prepared_;
  const TrainingStep& step_;
  std::function<Model()> model_;
  int64_t known_revision_ = -1;
};

// A follower's side. It returns when the leader has left.
void follow_training(const config::Schema& schema);

}  // namespace delta::ml
