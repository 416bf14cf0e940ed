// Keeps a run to train.time_limit, which decides its length, and to train.stop_after, which pauses it.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/log.h"
#include "base/wording.h"
#include "ml/planning/plan.h"
#include "ml/training/pacer.h"
#include "runs/config/checkpoint_options.h"
#include "workflows/training/run.h"

namespace delta::ml {

class TimeObserver final : public RunObserver {
 public:
  explicit TimeObserver(Run& run) : RunObserver(run) {
    if (!limit_) return;
    const TrainingPlan& plan = run.trainer.plan;
    const Datasets& data = run.trainer.data;
    const double validation = data.validation ? scoring_cost(plan, *data.validation) : 0;
    const double test = data.test ? scoring_cost(plan, *data.test) : 0;
    pacer_.emplace(*limit_, data.validation ? validation / static_cast<double>(plan.validate_every) : 0,
                   (plan.keep == Keep::average ? 2 : 1) * validation + test, run.first_step);
  }

  // The clock decides two numbers, the warm-up and the total. Each is recorded before any rate depends on it.
  void on_step(double seconds) override {
    const Trainer& trainer = run_.trainer;
    TrainingPlan& plan = trainer.plan;
    if (!plan.time_limit) return;
    pacer_->add_step(seconds);
    const int64_t fitting = pacer_->total_steps(trainer.elapsed());
    run_.estimated_steps = std::min(fitting, plan.total_steps.value_or(fitting));
    if (trainer.state.step == 1) write_plan(plan_warmup(run_.config, plan, fitting), run_.config);
    const bool is_needed = plan.recipe.optimizer.schedule.first_step_needing_total() == trainer.state.step;
    if (!is_needed && !trainer.is_finished() && !pacer_->has_measured_enough(trainer.elapsed())) return;
    write_plan(plan_total_steps(plan, fitting), run_.config);
    log::note(fmt::format("Training for {} within {} [train.total_steps]", count_of(*plan.total_steps, "step"),
                          format_duration(*limit_)));
  }

  // The deadline is only set after a step, so that every start gets somewhere.
  void after_step() override {
    if (!stop_after_ || run_.deadline || run_.trainer.state.step == run_.first_step) return;
    run_.deadline.emplace(run_.request.command_start + clock_duration(*stop_after_));
  }

  void on_finished() override {
    const double seconds = run_.record().seconds;
    if (!limit_ || seconds < 1.1 * *limit_ + 2) return;
    log::warning(
        fmt::format("the run took {}, which is over its limit of {}", format_duration(seconds),
                    format_duration(*limit_)),
        "the length is fixed from the speed of the first steps; check whether other work was slowing the machine");
  }

 private:
  std::optional<double> limit_ = run_.trainer.plan.time_limit;
  std::optional<double> stop_after_ = run_.config.find(option::kStopAfter);
  std::optional<Pacer> pacer_;
};

}  // namespace delta::ml
