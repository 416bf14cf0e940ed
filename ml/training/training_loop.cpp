#include "ml/training/training_loop.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/rounding.h"
#include "base/wording.h"
#include "cluster/ranks/cluster.h"
#include "ml/data/batch_description.h"
#include "ml/planning/optimizer_plan.h"
#include "ml/training/divergence.h"
#include "ml/training/weight_average.h"
#include "runs/config/checkpoint_options.h"

namespace delta::ml {
namespace {

// Epochs may take milliseconds, so lines on the screen are spaced out.
constexpr double kSecondsBetweenReports = 10;

std::string line_for(const FigureRow& row, const Metrics& metrics) {
  const auto shown = [&](const std::string& label, const std::string& name) {
    return row.figures.contains(name) ? fmt::format(", {} {:.4f}", label, row.figures.at(name)) : "";
  };
  std::string training = shown("loss", "loss");
  std::string validation =
      shown("loss", "val_loss") + shown("accuracy", "val_accuracy") + shown("mean IoU", "val_mean_iou");
  if (row.figures.contains("val_bias") && std::ranges::count(metrics, "rmse", &Metric::name) == 0)
    validation += shown("RMSE", "val_rmse");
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

bool ends_at(const FigureTable& table, int64_t step) { return !table.rows.empty() && table.rows.back().step == step; }

}  // namespace

bool is_finished(const Plan& plan, const LoopState& state) {
  return state.steering.stopped || state.step >= plan.total_steps.value_or(INT64_MAX);
}

void name_columns(const StepRecipe& recipe, LoopState& state) {
  std::vector<std::string>& columns = state.metrics.columns;
  if (columns.empty()) columns = {kRateColumn};
  for (const FigureColumn& column : figure_columns(recipe)) {
    if (std::ranges::count(columns, column.name) == 0) columns.push_back(column.name);
  }
  state.progress.columns = {kRateColumn, "loss", kSecondsColumn, kSpeedColumn, kTimeColumn};
}

void TrainingLoop::run() {
  const Plan& plan = parts_.plan;
  if (plan.total_steps == 0) {
    record(validate());
    return;
  }
  parts_.followers.bring_up_to_date();
  BatchLoader loader(parts_.training, plan.sampling, state_.step, own_share(plan.sampling.batch_size));
  Progress progress("training", static_cast<double>(plan.total_steps.value_or(plan.steps_per_epoch)), "steps");
  progress.start_at(static_cast<double>(state_.step));
  reported_at_ = elapsed();
  // A run may have been interrupted while it validated.
  if (state_.step > 0 && review()) parts_.after_step();
  for (bool is_first = true; !is_finished(plan, state_); is_first = false) {
    double began_at = elapsed();
    throw_if_interrupted();
    if (state_.step % plan.steps_per_epoch == 0 && state_.epoch_begun_at != state_.step) begin_epoch();
    const Batch& batch = loader.next();
    // Waiting for batches is part of the pace, but the wait for the first is not typical.
    if (is_first) began_at = elapsed();
    take_step(batch, loader.upcoming());
    state_.since_progress.seconds += elapsed() - began_at;
    if (plan.time_limit) pace(elapsed() - began_at, progress);
    progress.set_detail(fmt::format("loss {:.4f}", state_.since_metrics.mean_loss()));
    progress.advance(1);
    if (!plan.callbacks.empty()) call_back(Moment::Kind::after_step, training_figures());
    review();
    parts_.after_step();
  }
}

// Does what is due after a step and has not been done. True if that was a row of metrics.
bool TrainingLoop::review() {
  if (ends_at(state_.metrics, state_.step)) return false;
  const Plan& plan = parts_.plan;
  const bool validates =
      plan.validate_every > 0 && (state_.step % plan.validate_every == 0 || is_finished(plan, state_));
  const int64_t log_every = steps_between_logs(parts_.config);
  if (validates || ends_epoch() || (log_every > 0 && state_.step % log_every == 0)) log_progress();
  if (!validates && !ends_epoch()) return false;
  call_back(Moment::Kind::after_row, record(validates ? validate() : Figures()));
  return true;
}

double TrainingLoop::elapsed() const { return std::chrono::duration<double>(Clock::now() - parts_.start).count(); }

double TrainingLoop::scheduled_rate(int64_t step) const {
  return parts_.plan.recipe.optimizer.schedule.rate_at(step, parts_.plan.total_steps.value_or(0));
}

bool TrainingLoop::ends_epoch() const {
  return state_.step % parts_.plan.steps_per_epoch == 0 || is_finished(parts_.plan, state_);
}

void TrainingLoop::call_back(Moment::Kind kind, Figures figures) {
  const int64_t step = kind == Moment::Kind::before_epoch ? state_.step : state_.step - 1;
  const Moment moment{.kind = kind,
                      .epoch = step / parts_.plan.steps_per_epoch + 1,
                      .step = state_.step,
                      .ends_epoch = ends_epoch(),
                      .scheduled_rate = scheduled_rate(step),
                      .figures = std::move(figures),
                      .weights = [this] { return parts_.step.weights(); },
                      .save_model = parts_.save_model,
                      .write_file = parts_.write_file};
  run_callbacks(parts_.plan.callbacks, moment, state_.steering);
}

// Weights that join late have no moments, so after a change the optimizer starts afresh for all, as in NASA DELTA.
void TrainingLoop::begin_epoch() {
  const std::vector<TrainableChange>& changes = state_.steering.trainable_changes;
  const size_t done = changes.size();
  state_.epoch_begun_at = state_.step;
  call_back(Moment::Kind::before_epoch, {});
  if (changes.size() == done) return;
  for (size_t index = done; index < changes.size(); ++index) {
    set_trainable(parts_.plan.recipe.network, changes[index].layer, changes[index].trainable);
  }
  parts_.step.restart_optimizer(parts_.plan.recipe);
  state_.optimizer_started_at = state_.step;
}

void TrainingLoop::take_step(const Batch& batch, const Batch* next) {
  state_.rate = state_.steering.fixed_rate.value_or(scheduled_rate(state_.step)) * state_.steering.rate_factor;
  StepInputs inputs = inputs_of(batch, next);
  inputs.rate = state_.rate;
  inputs.optimizer_started_at = state_.optimizer_started_at;
  inputs.kl_weight = state_.step < parts_.plan.steps_per_epoch ? 0.0 : 1.0;
  parts_.followers.begin_step(inputs);
  const double loss = parts_.step.run(
      inputs, [&] { return describe_samples(batch, parts_.training); }, &state_.tallies);
  Followers::end_step(state_.tallies);
  if (!std::isfinite(loss)) {
    throw Diverged(state_.step + 1, fmt::format("the loss at step {} is not finite", format_count(state_.step + 1)));
  }
  ++state_.step;
  if (parts_.plan.keep == Keep::average && state_.step % kStepsBetweenAverages == 0)
    add_to_average(state_.average, parts_.step.weights(), state_.step);
  for (Stretch* stretch : {&state_.since_metrics, &state_.since_progress}) {
    ++stretch->steps;
    stretch->loss_sum += loss;
  }
}

// The clock decides two numbers, the warm-up and the total. Each is recorded before any rate depends on it.
void TrainingLoop::pace(double step_seconds, Progress& progress) {
  Plan& plan = parts_.plan;
  Pacer& pacer = parts_.pacer.value();
  pacer.add_step(step_seconds);
  const int64_t fitting = pacer.total_steps(elapsed());
  if (state_.step == 1) plan_warmup(parts_.config, plan, fitting);
  const bool is_needed = plan.recipe.optimizer.schedule.first_step_needing_total() == state_.step;
  if (is_needed || is_finished(plan, state_) || pacer.has_measured_enough(elapsed())) {
    const std::string limit = format_duration(*plan.time_limit);
    record_total_steps(parts_.config, plan, fitting);
    log::note(fmt::format("Training for {} within {} [train.total_steps]", count_of(*plan.total_steps, "step"), limit));
  }
  progress.set_total(
      static_cast<double>(plan.time_limit ? std::min(fitting, plan.total_steps.value_or(fitting)) : *plan.total_steps));
}

Figures TrainingLoop::validate() {
  Validation validation = parts_.validate();
  const double merit = merit_of(validation);
  // Of equal scores the later wins, since it has trained for longer.
  const bool is_best = !state_.best || merit >= state_.best->merit || std::isnan(state_.best->merit);
  if (is_best) state_.best = {state_.step, merit};
  if (is_best || parts_.plan.keep != Keep::best) {
    state_.kept = {
        {state_.step, validation.confusion, validation.figures}, parts_.step.weights(), validation.calibration};
  }
  return std::move(validation.figures);
}

Figures TrainingLoop::training_figures() const {
  Figures figures;
  if (state_.since_metrics.steps > 0) figures["loss"] = state_.since_metrics.mean_loss();
  report(parts_.plan.recipe.metrics, state_.tallies, "", figures);
  return figures;
}

FigureRow TrainingLoop::new_row(Figures figures) const {
  figures[kRateColumn] = state_.rate;
  return {ceil_div(state_.step, parts_.plan.steps_per_epoch), state_.step, std::move(figures)};
}

void TrainingLoop::log_progress() {
  const Stretch stretch = std::exchange(state_.since_progress, {});
  if (stretch.steps == 0) return;
  const double megapixels = static_cast<double>(stretch.steps * parts_.plan.images.pixels()) / 1e6;
  const std::chrono::duration<double> time = std::chrono::system_clock::now().time_since_epoch();
  state_.progress.rows.push_back(new_row({{"loss", stretch.mean_loss()},
                                          {kSecondsColumn, elapsed()},
                                          {kSpeedColumn, megapixels / stretch.seconds},
                                          {kTimeColumn, time.count()}}));
}

Figures TrainingLoop::record(Figures validation) {
  const bool is_informative = !validation.empty() || parts_.plan.validate_every == 0;
  Figures figures = training_figures();
  figures.merge(validation);
  state_.since_metrics = {};
  state_.tallies.clear();
  state_.metrics.rows.push_back(new_row(figures));

  const std::string line = line_for(state_.metrics.rows.back(), parts_.plan.recipe.metrics);
  if (is_finished(parts_.plan, state_) || (is_informative && elapsed() - reported_at_ >= kSecondsBetweenReports)) {
    reported_at_ = elapsed();
    log::note(line);
  } else {
    log::verbose(line);
  }
  return figures;
}

// The weights that a callback restores are kept, whatever train.keep says.
void TrainingLoop::conclude() {
  Weights restored = state_.steering.final_weights;
  if (restored.empty() && parts_.plan.keep == Keep::average && !state_.average.empty()) {
    restored = state_.average;
    if (state_.step % kStepsBetweenAverages != 0) add_to_average(restored, parts_.step.weights(), state_.step);
  }
  if (!restored.empty()) {
    parts_.step.set_weights(restored);
    state_.best.reset();
    state_.kept.reset();
  }
  if (parts_.plan.validate_every == 0) return;
  if (!state_.kept || !state_.metrics.rows.back().figures.contains("val_loss")) validate();
}

}  // namespace delta::ml
