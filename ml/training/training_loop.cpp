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

std::string line_for(const MetricsRow& row, const Metrics& metrics) {
  const auto shown = [&](const std::string& label, const std::string& name) {
    return row.figures.contains(name) ? fmt::format(", {} {:.4f}", label, row.figures.at(name)) : "";
  };
  std::string training = shown("loss", "loss");
  std::string validation =
      shown("loss", "val_loss") + shown("accuracy", "val_accuracy") + shown("mean IoU", "val_mean_iou");
  for (const Metric& metric : metrics) {
    training += shown(metric.name, metric.name);
    if (metric.name != "accuracy" && metric.name != "mean_iou") validation += shown(metric.name, "val_" + metric.name);
  }
  std::vector<std::string> parts;
  if (!training.empty()) parts.push_back(training.substr(2));
  if (!validation.empty()) parts.push_back("validation " + validation.substr(2));
  return fmt::format("epoch {}, step {}: {}", row.epoch, format_count(row.step), join(parts, "; "));
}

// Higher is better.
double merit_of(const Validation& validation) {
  const Figures& figures = validation.figures;
  if (figures.contains("val_mean_iou")) return figures.at("val_mean_iou");
  return figures.contains("val_loss") ? -figures.at("val_loss") : 0;
}

}  // namespace

void TrainingLoop::run() {
  const Plan& plan = parts_.plan;
  if (plan.total_steps == 0) {
    record(validate());
    return parts_.folder.save_metrics();
  }
  BatchLoader loader(parts_.training, plan.sampling, state_.step);
  Progress progress("training", static_cast<double>(plan.total_steps.value_or(plan.steps_per_epoch)), "steps");
  reported_at_ = elapsed();
  while (!is_finished()) {
    throw_if_interrupted();
    if (state_.step % plan.steps_per_epoch == 0) begin_epoch();
    const Batch& batch = loader.next();
    // Waiting for batches is part of the pace, but the wait for the first is not typical.
    if (state_.step == 0) step_began_at_ = elapsed();
    take_step(batch);
    if (plan.time_limit) pace(elapsed() - step_began_at_, progress);
    progress.set_detail(fmt::format("loss {:.4f}", state_.loss_sum / static_cast<double>(state_.loss_steps)));
    progress.advance(1);

    if (!plan.callbacks.empty()) call_back(Moment::Kind::after_step, training_figures());
    const bool validates = plan.validate_every > 0 && (state_.step % plan.validate_every == 0 || is_finished());
    if (validates || ends_epoch()) {
      call_back(Moment::Kind::after_row, record(validates ? validate() : Figures()));
      if (state_.steering.stopped) end_early(validates);
    }
    step_began_at_ = elapsed();
  }
  parts_.folder.save_metrics();
}

double TrainingLoop::elapsed() const { return std::chrono::duration<double>(Clock::now() - parts_.start).count(); }

double TrainingLoop::scheduled_rate(int64_t step) const {
  return parts_.plan.recipe.optimizer.schedule.rate_at(step, parts_.plan.total_steps.value_or(0));
}

bool TrainingLoop::is_finished() const {
  return state_.steering.stopped || state_.step >= parts_.plan.total_steps.value_or(INT64_MAX);
}

bool TrainingLoop::ends_epoch() const { return state_.step % parts_.plan.steps_per_epoch == 0 || is_finished(); }

void TrainingLoop::call_back(Moment::Kind kind, Figures figures) {
  const int64_t step = kind == Moment::Kind::before_epoch ? state_.step : state_.step - 1;
  const Moment moment{.kind = kind,
                      .epoch = step / parts_.plan.steps_per_epoch + 1,
                      .step = state_.step,
                      .ends_epoch = ends_epoch(),
                      .scheduled_rate = scheduled_rate(step),
                      .figures = std::move(figures),
                      .weights = [this] { return parts_.step.weights(); },
                      .save_model = parts_.save_model};
  run_callbacks(parts_.plan.callbacks, moment, state_.steering);
}

// Weights that join late have no moments, so after a change the optimizer starts afresh for all, as in NASA DELTA.
void TrainingLoop::begin_epoch() {
  const std::vector<TrainableChange>& changes = state_.steering.trainable_changes;
  const size_t done = changes.size();
  call_back(Moment::Kind::before_epoch, {});
  if (changes.size() == done) return;
  for (size_t index = done; index < changes.size(); ++index) {
    set_trainable(parts_.plan.recipe.network, changes[index].layer, changes[index].trainable);
  }
  parts_.step.restart_optimizer(parts_.plan.recipe);
  state_.optimizer_started_at = state_.step;
}

void TrainingLoop::take_step(const Batch& batch) {
  state_.rate = state_.steering.fixed_rate.value_or(scheduled_rate(state_.step)) * state_.steering.rate_factor;
  const StepInputs inputs{.images = batch.images,
                          .truth = {batch.labels, batch.targets},
                          .step = state_.step,
                          .rate = state_.rate,
                          .optimizer_started_at = state_.optimizer_started_at,
                          .kl_weight = state_.step < parts_.plan.steps_per_epoch ? 0.0 : 1.0};
  const double loss = parts_.step.run(
      inputs, [&] { return describe_samples(batch, parts_.training); }, &state_.tallies);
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

Figures TrainingLoop::validate() {
  Validation validation = parts_.validate();
  // Of equal scores the later wins, since it has trained for longer.
  if (parts_.plan.keep == Keep::last || !state_.kept || merit_of(validation) >= merit_of(state_.kept->validation)) {
    state_.kept = {state_.step, validation, parts_.step.weights()};
  }
  return std::move(validation.figures);
}

Figures TrainingLoop::training_figures() const {
  Figures figures;
  if (state_.loss_steps > 0) figures["loss"] = state_.loss_sum / static_cast<double>(state_.loss_steps);
  report(parts_.plan.recipe.metrics, state_.tallies, "", figures);
  return figures;
}

Figures TrainingLoop::record(Figures validation) {
  const bool is_informative = !validation.empty() || parts_.plan.validate_every == 0;
  MetricsRow row{.epoch = ceil_div(state_.step, parts_.plan.steps_per_epoch),
                 .step = state_.step,
                 .seconds = elapsed(),
                 .learning_rate = state_.rate,
                 .figures = training_figures()};
  row.figures.merge(validation);
  state_.loss_sum = 0;
  state_.loss_steps = 0;
  state_.tallies.clear();
  parts_.folder.add_metrics(row);

  const std::string line = line_for(row, parts_.plan.recipe.metrics);
  if (is_finished() || (is_informative && row.seconds - reported_at_ >= kSecondsBetweenReports)) {
    reported_at_ = row.seconds;
    parts_.folder.save_metrics();
    log::note(line);
  } else {
    log::verbose(line);
  }
  return std::move(row.figures);
}

// The weights that a callback restores are kept, whatever train.keep says.
void TrainingLoop::end_early(bool is_validated) {
  const Weights& restored = state_.steering.final_weights;
  if (!restored.empty()) {
    parts_.step.set_weights(restored);
    state_.kept.reset();
  }
  if (parts_.plan.validate_every > 0 && (!is_validated || !restored.empty())) validate();
}

}  // namespace delta::ml
