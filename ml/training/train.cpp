#include "ml/training/train.h"

#include <fmt/core.h>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "ml/metrics/score_report.h"
#include "ml/model/model.h"
#include "ml/options/devices.h"
#include "ml/options/options.h"
#include "ml/training/plan_summary.h"
#include "ml/training/preparation.h"
#include "ml/training/training_loop.h"

namespace delta::ml {
namespace {

using config::Config;

std::optional<Pacer> make_pacer(const Plan& plan, const Datasets& data) {
  if (!plan.time_limit) return std::nullopt;
  const double validation = data.validation ? scoring_cost(plan, *data.validation) : 0;
  const double test = data.test ? scoring_cost(plan, *data.test) : 0;
  return Pacer(*plan.time_limit, data.validation ? validation / static_cast<double>(plan.validate_every) : 0,
               validation + test);
}

// The last update comes after the last loss, so it can still have spoilt the weights.
void save_checked(const Model& model, const std::filesystem::path& path) {
  for (const auto& [name, weight] : model.weights) {
    if (!is_finite(weight)) throw Error(fmt::format("training diverged: '{}' is not finite", name), kDivergenceHint);
  }
  save_model(model, path);
}

Model model_of(const Preparation& prepared, Weights weights = {}) {
  const Plan& plan = prepared.plan;
  const Dataset& training = prepared.data.training;
  return {plan.recipe.network,  training.inputs,    training.classes,
          plan.images.extent(), std::move(weights), output_of(plan.recipe)};
}

// Gives the model with the weights to keep, and saves it in the run folder. After an interrupt, those are the latest.
Model run_and_save(TrainingLoop& loop, const TrainingStep& step, const Preparation& prepared, const RunFolder& folder) {
  try {
    loop.run();
  } catch (const Interrupted&) {
    log::note("Training cancelled.");
    save_checked(model_of(prepared, step.weights()), folder.model_path());
    folder.save_metrics();
    log::note(
        fmt::format("The model after {} is in {}", count_of(loop.state().step, "step"), folder.model_path().string()));
    throw;
  } catch (const Error&) {
    folder.save_metrics();
    throw;
  }
  const std::optional<Validated>& kept = loop.state().kept;
  if (kept && kept->step != loop.state().step) {
    log::note(
        fmt::format("Keeping the weights of step {}, which validated best [train.keep]", format_count(kept->step)));
  }
  Model model = model_of(prepared, kept ? kept->weights : step.weights());
  save_checked(model, folder.model_path());
  return model;
}

void explain_overrun(double time_limit, TrainingLoop::Clock::time_point start) {
  const double seconds = std::chrono::duration<double>(TrainingLoop::Clock::now() - start).count();
  if (seconds < 1.1 * time_limit + 2) return;
  log::warning(
      fmt::format("the run took {}, which is over its limit of {}", format_duration(seconds),
                  format_duration(time_limit)),
      "the length is fixed from the speed of the first steps; check whether other work was slowing the machine");
}

}  // namespace

TrainingResult train(Config config, const TrainingOutputs& outputs) {
  const TrainingLoop::Clock::time_point start = TrainingLoop::Clock::now();
  const std::optional<double> time_limit = config.find(option::kTimeLimit);
  check_outputs(outputs);
  Engine engine = make_engine(config);
  Preparation prepared = prepare_training(config, engine);
  const Datasets& data = prepared.data;
  Plan& plan = prepared.plan;
  check_batch_fits(engine, fully_released(plan.recipe, plan.callbacks), plan.images);
  log::note(summarise_plan(config, plan, prepared.source, data.training));
  log_planned_keys(config);

  TrainingStep step(engine, plan.recipe, plan.images, plan.sampling.seed);
  step.initialise();
  throw_if_interrupted();
  RunFolder folder(outputs, config, figure_columns(plan.recipe));
  const auto score = [&](const Dataset& dataset, const char* title) {
    return validate(engine, model_of(prepared), plan.recipe, dataset, title);
  };
  TrainingLoop loop({config, plan, data.training, step, folder, [&] { return score(*data.validation, "validating"); },
                     [&](const std::filesystem::path& path) { save_checked(model_of(prepared, step.weights()), path); },
                     make_pacer(plan, data), start});
  const Model model = run_and_save(loop, step, prepared, folder);
  folder.mark_finished();
  if (outputs.replaces_model) keep_backup(outputs.model);
  if (!outputs.model.empty()) save_model(model, outputs.model);

  TrainingResult result{folder.path(), outputs.model.empty() ? folder.model_path() : outputs.model, model.classes};
  const auto note = [&](const Validation& scores, std::optional<ConfusionMatrix>& confusion,
                        std::optional<double>& loss) {
    if (!plan.recipe.objective.reconstructs) {
      confusion = scores.confusion;
    } else if (scores.figures.contains("val_loss")) {
      loss = scores.figures.at("val_loss");
    }
  };
  if (loop.state().kept) note(loop.state().kept->validation, result.validation, result.validation_loss);
  if (data.test) {
    step.set_weights(model.weights);
    note(score(*data.test, "testing"), result.test, result.test_loss);
  }
  // A mapping may leave classes out, or merge them, on purpose.
  const std::optional<ConfusionMatrix>& scored = result.test ? result.test : result.validation;
  if (scored && plan.recipe.loss.mapping.is_null()) warn_if_collapsed(*scored, model.classes);
  if (time_limit) explain_overrun(*time_limit, start);
  return result;
}

}  // namespace delta::ml
