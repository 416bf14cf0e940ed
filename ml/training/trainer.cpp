#include "ml/training/trainer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/collect.h"
#include "base/log.h"
#include "base/rounding.h"
#include "base/wording.h"
#include "ml/data/batch_description.h"
#include "ml/data/batch_loader.h"

namespace delta::ml {
namespace {

// The tables keep the columns that an earlier recipe gave them.
void name_columns(const StepRecipe& recipe, LoopState& state) {
  std::vector<std::string>& columns = state.metrics.columns;
  if (columns.empty()) columns = {kRateColumn};
  for (const FigureColumn& column : figure_columns(recipe)) {
    if (std::ranges::count(columns, column.name) == 0) columns.push_back(column.name);
  }
  state.progress.columns = {kRateColumn, "loss", kSecondsColumn, kSpeedColumn, kTimeColumn};
}

// Higher is better.
double merit_of(const Validation& validation) {
  const Figures& figures = validation.figures;
  const Scores scores = compute_scores(validation.confusion);
  if (const std::vector<int> scarce = scarce_classes(scores, validation.evidence); !scarce.empty()) {
    // On ground of one class the best model would be one that knows no other. All then tie, so the latest is kept.
    std::vector<double> shares = validation.evidence.usual_shares;
    for (const int index : scarce) shares[index] = 0;
    const auto judged = std::ranges::count_if(shares, [](double share) { return share > 0; });
    return judged < 2 ? 1 : mean_iou_without(scores, scarce).value_or(0);
  }
  if (figures.contains("val_mean_iou")) return figures.at("val_mean_iou");
  return figures.contains("val_loss") ? -figures.at("val_loss") : 0;
}

std::vector<double> class_shares_of(const Dataset& dataset) {
  const auto all = static_cast<double>(dataset.labelled_pixels());
  if (dataset.classes.empty() || all == 0) return {};
  return collect(dataset.class_pixels, [&](int64_t pixels) { return static_cast<double>(pixels) / all; });
}

FigureRow row_of(const Trainer& trainer, Figures figures) {
  figures[kRateColumn] = trainer.state.rate;
  return {ceil_div(trainer.state.step, trainer.plan.steps_per_epoch), trainer.state.step, std::move(figures)};
}

}  // namespace

double Trainer::scheduled_rate(int64_t at_step) const {
  const Schedule& schedule = plan.recipe.optimizer.schedule;
  if (!plan.pacing.empty()) return schedule.paced_rate_at(at_step, plan.pacing);
  return schedule.rate_at(at_step, plan.total_steps.value_or(0));
}

Model Trainer::model_with(Weights weights) const {
  OutputDescription output = output_of(plan.recipe);
  output.class_shares = class_shares_of(data.training);
  Model model{plan.recipe.network,  data.training.inputs, data.training.classes,
              plan.images.extent(), std::move(weights),   std::move(output)};
  model.trained_ground = data.trained_ground;
  return model;
}

Model Trainer::checked_model(Weights weights) const {
  for (const auto& [name, weight] : weights) {
    if (!is_finite(weight))
      throw Diverged(state.step, fmt::format("'{}' is not finite after step {}", name, format_count(state.step)));
  }
  return model_with(std::move(weights));
}

void Trainer::initialise() {
  state = {};
  name_columns(plan.recipe, state);
  step.initialise();
}

void Trainer::restore(LoopState earlier, const Weights& weights, const Weights& optimizer_state) {
  state = std::move(earlier);
  name_columns(plan.recipe, state);
  plan.recipe.network = first_network;
  for (const TrainableChange& change : state.steering.trainable_changes)
    set_trainable(plan.recipe.network, change.layer, change.trainable);
  if (step.restore(plan.recipe, weights, optimizer_state)) return;
  log::note("The optimizer starts afresh, since it keeps other values than it did");
  state.optimizer_started_at = state.step;
}

void Trainer::take_step(const Batch& batch, const Batch* next) {
  state.rate = state.steering.fixed_rate.value_or(scheduled_rate(state.step)) * state.steering.rate_factor;
  const StepInputs inputs = inputs_of(batch, next, state.rate, state.optimizer_started_at, plan.steps_per_epoch);
  followers.bring_up_to_date(*this);
  followers.begin_step(inputs);
  const double loss = step.run(
      inputs, [&] { return describe_samples(batch, data.training); }, &state.tallies);
  followers.end_step(state.tallies);
  if (!std::isfinite(loss))
    throw Diverged(state.step + 1, fmt::format("the loss at step {} is not finite", format_count(state.step + 1)));
  ++state.step;
  if (plan.keep == Keep::average && state.step % kStepsBetweenAverages == 0)
    add_to_average(state.average, step.weights(), state.step);
  for (StepSums* sums : {&state.since_metrics, &state.since_progress}) {
    ++sums->steps;
    sums->loss_sum += loss;
  }
}

Validation Trainer::score(bool of_test_data, const WorkShare& share) {
  followers.bring_up_to_date(*this);
  followers.begin_scoring(of_test_data);
  return ml::validate(engine, model_with({}), plan, data, of_test_data, share);
}

Figures Trainer::validate() {
  Validation validation = score(false);
  const double merit = merit_of(validation);
  // Of equal scores the later wins, since it has trained for longer.
  const bool is_best = !state.best || merit >= state.best->merit || std::isnan(state.best->merit);
  if (is_best) state.best = {state.step, merit};
  if (is_best || plan.keep != Keep::best) {
    state.kept = {state.step, validation.confusion, validation.figures, validation.evidence};
    state.kept_weights = step.weights();
    state.calibration = validation.calibration;
  }
  return std::move(validation.figures);
}

Figures Trainer::training_figures() const {
  Figures figures;
  if (state.since_metrics.steps > 0) figures["loss"] = state.since_metrics.mean_loss();
  report(plan.recipe.metrics, state.tallies, "", figures);
  return figures;
}

void Trainer::add_progress_row() {
  const StepSums sums = std::exchange(state.since_progress, {});
  if (sums.steps == 0) return;
  const double megapixels = static_cast<double>(sums.steps * plan.images.pixels()) / 1e6;
  const std::chrono::duration<double> time = std::chrono::system_clock::now().time_since_epoch();
  state.progress.rows.push_back(row_of(*this, {{"loss", sums.mean_loss()},
                                               {kSecondsColumn, elapsed()},
                                               {kSpeedColumn, megapixels / sums.seconds},
                                               {kTimeColumn, time.count()}}));
}

Figures Trainer::add_metrics_row(Figures validation) {
  Figures figures = training_figures();
  figures.merge(validation);
  state.since_metrics = {};
  state.tallies.clear();
  std::vector<std::string>& columns = state.metrics.columns;
  if (figures.contains(kPartialMeanIouColumn) && std::ranges::count(columns, kPartialMeanIouColumn) == 0)
    columns.emplace_back(kPartialMeanIouColumn);
  state.metrics.rows.push_back(row_of(*this, figures));
  return for_comparison(std::move(figures));
}

// The weights that a callback restores are kept, whatever train.keep says.
void Trainer::conclude() {
  Weights restored = state.steering.final_weights;
  if (restored.empty() && plan.keep == Keep::average && !state.average.empty()) {
    restored = state.average;
    if (state.step % kStepsBetweenAverages != 0) add_to_average(restored, step.weights(), state.step);
  }
  if (!restored.empty()) {
    step.set_weights(restored);
    state.forget_validations();
  }
  if (plan.validate_every > 0 && (!state.kept || !state.metrics.rows.back().figures.contains("val_loss"))) validate();
}

void add_to_average(Weights& average, const Weights& latest, int64_t step) {
  constexpr double kPower = 19;
  if (average.empty()) {
    average = latest;
    return;
  }
  const auto share =
      static_cast<float>((kPower + 1) / (kPower + static_cast<double>(ceil_div(step, kStepsBetweenAverages))));
  for (auto& [name, weight] : average) {
    const std::vector<float>& values = latest.at(name).values;
    for (size_t index = 0; index < values.size(); ++index)
      weight.values[index] += share * (values[index] - weight.values[index]);
  }
}

}  // namespace delta::ml
