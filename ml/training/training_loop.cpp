#include "ml/training/training_loop.h"

#include <fmt/core.h>

#include <cmath>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/rounding.h"
#include "base/wording.h"
#include "ml/data/batch_description.h"
#include "ml/options/options.h"

namespace delta::ml {
namespace {

// Epochs may take milliseconds, so lines on the screen and writes of metrics.csv are spaced out.
constexpr double kSecondsBetweenReports = 10;

std::string line_for(const MetricsRow& row) {
  std::string line = fmt::format("epoch {}, step {}: loss {:.4f}", row.epoch, format_count(row.step), row.loss);
  if (row.validation_accuracy && row.validation_mean_iou) {
    line += fmt::format(", validation accuracy {:.4f}, mean IoU {:.4f}", *row.validation_accuracy,
                        *row.validation_mean_iou);
  }
  return line;
}

}  // namespace

void TrainingLoop::run() {
  const Plan& plan = parts_.plan;
  BatchLoader loader(parts_.training, plan.sampling, state_.step);
  Progress progress("training", static_cast<double>(plan.total_steps.value_or(plan.steps_per_epoch)), "steps");
  reported_at_ = elapsed();
  while (!is_finished()) {
    throw_if_interrupted();
    const Batch& batch = loader.next();
    // Waiting for batches is part of the pace, but the wait for the first is not typical.
    if (state_.step == 0) step_began_at_ = elapsed();
    const auto describe = [&] { return describe_samples(batch, parts_.training); };
    add_loss(parts_.step.run(batch.images, batch.labels, state_.step, rate_at(state_.step), describe));
    if (plan.time_limit) pace(elapsed() - step_began_at_, progress);
    progress.set_detail(fmt::format("loss {:.4f}", state_.loss_sum / static_cast<double>(state_.loss_steps)));
    progress.advance(1);

    const bool validates = plan.validate_every > 0 && (state_.step % plan.validate_every == 0 || is_finished());
    if (validates) {
      record(validate());
    } else if (state_.step % plan.steps_per_epoch == 0 || is_finished()) {
      record(std::nullopt);
    }
    step_began_at_ = elapsed();
  }
}

double TrainingLoop::elapsed() const { return std::chrono::duration<double>(Clock::now() - parts_.start).count(); }

double TrainingLoop::rate_at(int64_t step) const {
  return parts_.plan.recipe.optimizer.schedule.rate_at(step, parts_.plan.total_steps.value_or(0));
}

bool TrainingLoop::is_finished() const { return state_.step >= parts_.plan.total_steps.value_or(INT64_MAX); }

void TrainingLoop::add_loss(double loss) {
  if (!std::isfinite(loss)) {
    throw Error(fmt::format("training diverged: the loss at step {} is not finite", state_.step + 1), kDivergenceHint);
  }
  ++state_.step;
  ++state_.loss_steps;
  state_.loss_sum += loss;
}

// The clock decides two numbers, the warm-up and the total. Each is recorded before any rate depends on it.
void TrainingLoop::pace(double step_seconds, Progress& progress) {
  Plan& plan = parts_.plan;
  Pacer& pacer = parts_.pacer.value();
  pacer.add_step(step_seconds);
  const int64_t fitting = pacer.total_steps(elapsed());
  if (state_.step == 1) plan_warmup(parts_.config, plan, fitting);
  const bool is_needed = plan.recipe.optimizer.schedule.first_step_needing_total() == state_.step;
  if (is_needed || is_finished() || pacer.has_measured_enough(elapsed())) {
    const std::string limit = format_duration(*plan.time_limit);
    record_total_steps(parts_.config, plan, fitting);
    parts_.folder.save_config(resolved_config(parts_.config));
    log::note(fmt::format("Training for {} within {} [train.total_steps]", count_of(*plan.total_steps, "step"), limit));
  }
  progress.set_total(
      static_cast<double>(plan.time_limit ? std::min(fitting, plan.total_steps.value_or(fitting)) : *plan.total_steps));
}

Scores TrainingLoop::validate() {
  const ConfusionMatrix confusion = parts_.validate();
  Scores scores = compute_scores(confusion);
  // Of equal scores the later wins, since it has trained for longer.
  if (parts_.plan.keep == Keep::last || !state_.kept ||
      scores.mean_iou >= compute_scores(state_.kept->confusion).mean_iou) {
    state_.kept = {state_.step, confusion, parts_.step.weights()};
  }
  return scores;
}

void TrainingLoop::record(const std::optional<Scores>& validation) {
  const MetricsRow row{.epoch = ceil_div(state_.step, parts_.plan.steps_per_epoch),
                       .step = state_.step,
                       .seconds = elapsed(),
                       .learning_rate = rate_at(state_.step - 1),
                       .loss = state_.loss_sum / static_cast<double>(state_.loss_steps),
                       .validation_accuracy = validation ? validation->accuracy : std::nullopt,
                       .validation_mean_iou = validation ? validation->mean_iou : std::nullopt};
  state_.loss_sum = 0;
  state_.loss_steps = 0;
  parts_.folder.add_metrics(row);

  const bool is_informative = validation || parts_.plan.validate_every == 0;
  if (is_finished() || (is_informative && row.seconds - reported_at_ >= kSecondsBetweenReports)) {
    reported_at_ = row.seconds;
    parts_.folder.save_metrics();
    log::note(line_for(row));
  } else {
    log::verbose(line_for(row));
  }
}

}  // namespace delta::ml
