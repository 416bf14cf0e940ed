#include "workflows/training/time_observer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/wording.h"
#include "ml/planning/plan.h"
#include "ml/training/scoring_time.h"
#include "runs/config/checkpoint_options.h"
#include "workflows/training/undrawn_check.h"

namespace delta::ml {

TimeObserver::TimeObserver(Run& run)
    : RunObserver(run), limit_(run.trainer.plan.time_limit), stop_after_(run.config.find(option::kStopAfter)) {
  if (!limit_) return;
  TrainingPlan& plan = run.trainer.plan;
  pacer_.emplace(paced_run());
  if (run.first_step == 0 || plan.pacing.empty()) plan.pacing = {pacer_->first_pace(plan.recipe.optimizer.schedule)};
  if (run.first_step > 0) repeats_until_ = std::max(run.record().step, plan.pacing.back().step + 1);
  write_plan(plan_pacing(plan), run.config);
}

PacedRun TimeObserver::paced_run() {
  const Trainer& trainer = run_.trainer;
  const TrainingPlan& plan = trainer.plan;
  PacedRun paced{.limit = limit_.value(),
                 .elapsed = [&trainer] { return trainer.elapsed(); },
                 .first_step = run_.first_step,
                 .most_steps = plan.total_steps,
                 .validate_every = plan.validate_every,
                 .validations_at_end = plan.keep == Keep::average ? 2 : 1};
  if (has_open_warmup(run_.config, plan)) paced.warmup_for = planned_warmup;
  if (trainer.data.validation) paced.validation = [this] { return time_scoring(false); };
  if (trainer.data.test) paced.ending.emplace_back([this] { return time_scoring(true); });
  paced.ending.emplace_back([&trainer] { return estimate_undrawn_check_seconds(trainer); });
  paced.ending.emplace_back([this] { return time_saving(); });
  return paced;
}

// The scores are dropped, so the test data has no say in the run.
double TimeObserver::time_scoring(bool of_test_data) {
  Trainer& trainer = run_.trainer;
  const Team* team = trainer.engine.team();
  const TimedScoring scoring{.score = [&](const WorkShare& share) { trainer.score(of_test_data, share); },
                             .share = trainer.scoring_share,
                             .devices = team != nullptr ? team->size() : 1,
                             .elapsed = [&] { return trainer.elapsed(); }};
  return estimate_scoring_seconds(scoring, std::min(0.002 * limit_.value(), 5.0));
}

double TimeObserver::time_saving() {
  tell(run_.observers, &RunObserver::finish_writing);
  const double began = run_.trainer.elapsed();
  tell(run_.observers, &RunObserver::on_rehearsal);
  run_.save_now();
  return run_.trainer.elapsed() - began;
}

void TimeObserver::on_loop_start() {
  if (is_pacing()) pacer_->begin();
  settle_if_finished();
}

void TimeObserver::on_step(double /*seconds*/) {
  if (is_pacing()) pacer_->end_step();
  settle_if_finished();
}

void TimeObserver::on_row(bool has_validation) {
  if (is_pacing() && has_validation) pacer_->end_validation();
}

void TimeObserver::after_step() {
  // A callback may have ended the run.
  settle_if_finished();
  const int64_t step = run_.trainer.state.step;
  if (is_pacing() && step >= repeats_until_) keep_pace();
  // The deadline is only set after a step, so that every start gets somewhere.
  if (stop_after_ && !run_.deadline && step > run_.first_step)
    run_.deadline.emplace(run_.request.command_start + clock_duration(*stop_after_));
}

void TimeObserver::keep_pace() {
  TrainingPlan& plan = run_.trainer.plan;
  const bool had_rehearsed = pacer_->has_rehearsed();
  if (const std::optional<Pace> pace =
          pacer_->revise(run_.trainer.state.step, plan.recipe.optimizer.schedule, plan.pacing)) {
    plan.pacing.push_back(*pace);
    write_plan(plan_pacing(plan), run_.config);
    // It is on disk before any weight depends on it.
    tell(run_.observers, &RunObserver::on_config_changed);
    log::verbose(
        fmt::format("after step {}, the length is {}", format_count(pace->step), count_of(pace->total_steps, "step")));
  }
  if (had_rehearsed || !pacer_->has_rehearsed()) return;
  log::note(fmt::format("Training for about {} within {} [train.time_limit]",
                        count_of(plan.total_steps.value(), "step"), format_duration(limit_.value())));
}

void TimeObserver::settle_if_finished() {
  if (is_pacing() && run_.trainer.is_finished()) write_plan(settle_length(run_.trainer.plan), run_.config);
}

void TimeObserver::on_finished() {
  const double seconds = run_.trainer.elapsed();
  if (!limit_ || seconds < 1.03 * *limit_ + 1) return;
  log::warning(
      fmt::format("the run took {}, which is over its limit of {}", format_duration(seconds), format_duration(*limit_)),
      "the last steps, the scoring or the saving took longer than when they were timed; check whether other "
      "work was slowing the machine");
}

}  // namespace delta::ml
