#include "workflows/training/run.h"

#include <fmt/core.h>

#include <utility>

#include "base/collect.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "formats/model_file.h"
#include "imagery/gdal/input_changes.h"
#include "ml/metrics/score_report.h"
#include "ml/training/pacer.h"
#include "workflows/training/divergence.h"
#include "workflows/training/model_copy.h"
#include "workflows/training/undrawn_check.h"

namespace delta::ml {
namespace {

void calibrate(Model& model, const LoopState& state, RunRecord& record) {
  const Scores scores = compute_scores(state.kept.value().confusion);
  if (!scarce_classes(scores, state.kept->evidence).empty()) {
    return log::note(fmt::format("The confidence is not calibrated, as the validation data hold {} [train.calibrate]",
                                 describe_scarcity(scores, state.kept->evidence, model.classes)));
  }
  if (!state.calibration)
    return log::note("The confidence is not calibrated, as too few validation pixels are wrong [train.calibrate]");
  const Calibration& fitted = *state.calibration;
  apply_temperature(model, fitted.temperature);
  record.temperature = fitted.temperature;
  log::note(fmt::format(
      "Calibrated with temperature {:.2f}: mean confidence {:.3f} in place of {:.3f}, for a validation accuracy of "
      "{:.3f} [train.calibrate]",
      fitted.temperature, fitted.confidence_after, fitted.confidence_before,
      state.kept.value().figures.at("val_accuracy")));
}

void end_finished(Run& run) {
  Trainer& trainer = run.trainer;
  const LoopState& state = trainer.state;
  imagery::check_inputs_unchanged();
  const int64_t kept_step = state.kept ? state.kept->step : state.step;
  if (kept_step != state.step)
    log::note(
        fmt::format("Keeping the weights of step {}, which validated best [train.keep]", format_count(kept_step)));
  Model model = trainer.checked_model(state.kept ? state.kept_weights : trainer.step.weights());
  run.record().temperature = run.config.find(option::kTemperature);
  if (const std::optional<double> given = run.record().temperature) apply_temperature(model, *given);
  if (trainer.plan.calibrates && state.kept) calibrate(model, state, run.record());
  run.folder.check_still_ours();
  save_model(model, run.folder.path / kModelFileName);
  if (!run.request.model.empty()) copy_model(model, run.request, run.folder, run.services.mirror);
  tell(run.observers, &RunObserver::on_model_saved);

  RunRecord& record = run.record();
  trainer.step.set_weights(model.weights);
  if (trainer.data.test) {
    Validation scores = trainer.score(true);
    imagery::check_inputs_unchanged(imagery::Servers::not_asked);
    record.test = {kept_step, std::move(scores.confusion), std::move(scores.figures), std::move(scores.evidence)};
  }
  run.deadline.reset();
  const bool lacks_objects = warn_if_objects_are_undrawn(trainer);
  tell(run.observers, &RunObserver::on_last_model, model, kept_step);
  record.status = RunStatus::finished;
  record.finished = time_now();
  run.publish();
  // A mapping may leave classes out, or merge them, on purpose.
  const std::optional<Scoring>& scored = record.test ? record.test : record.validation;
  if (scored && !lacks_objects && model.has_classes() && trainer.plan.recipe.loss.mapping.is_null())
    warn_of_missed_classes(scored->confusion, model.classes, scored->evidence, record.test ? "test" : "validation");
  tell(run.observers, &RunObserver::on_finished);
}

// After the loop, its last checkpoint stands, since the weights have been exchanged for those to keep.
void end_interrupted(Run& run, bool is_deadline, bool was_looping) {
  const LoopState& state = run.trainer.state;
  run.deadline.reset();
  log::note(is_deadline ? "Stopping, since the time is up [train.stop_after]" : "Training cancelled.");
  if (was_looping && state.step > 0) {
    tell(run.observers, &RunObserver::on_checkpoint_wanted);
    tell(run.observers, &RunObserver::finish_writing);
    const bool keeps_best = state.kept && run.trainer.plan.keep == Keep::best;
    const Model model = run.trainer.model_with(keeps_best ? state.kept_weights : run.trainer.step.weights());
    save_model(model, run.folder.path / kModelFileName);
    if (is_deadline)
      tell(run.observers, &RunObserver::on_last_model, model, keeps_best ? state.kept->step : state.step);
  }
  run.record().status = is_deadline ? RunStatus::stopped : RunStatus::interrupted;
  run.publish();
  log::show(fmt::format("The run is saved after {}; continue it with --resume {}", count_of(state.step, "step"),
                        run.folder.path.string()));
}

// The first failure is the one to tell of, and a full disk makes all of this fail too.
void end_failed(Run& run, const std::string& cause) {
  run.record().status = RunStatus::failed;
  run.record().error = cause;
  for (const auto event : {&RunObserver::finish_writing, &RunObserver::on_publish}) {
    try {
      tell(run.observers, event);
    } catch (const Error& error) {
      log::verbose(error.what());
    }
  }
}

void train_and_end(Run& run) {
  bool is_looping = true;
  try {
    run_training_loop(run.trainer,
                      collect(run.observers, [](const auto& each) -> TrainingObserver* { return each.get(); }));
    is_looping = false;
    tell(run.observers, &RunObserver::finish_writing);
    run.trainer.conclude();
    end_finished(run);
  } catch (const Interrupted& interrupt) {
    end_interrupted(run, interrupt.is_deadline(), is_looping);
    if (!interrupt.is_deadline()) throw;
  }
}

}  // namespace

// A write that is still under way tells the observers when it ends.
Run::~Run() {
  try {
    tell(observers, &RunObserver::finish_writing);
  } catch (const std::exception& error) {
    log::verbose(error.what());
  }
}

void Run::save_now() const {
  tell(observers, &RunObserver::on_checkpoint_wanted);
  tell(observers, &RunObserver::finish_writing);
  publish();
}

TrainingResult run_to_the_end(Run& run) {
  const std::filesystem::path& folder = run.folder.path;
  try {
    train_and_end(run);
  } catch (const Diverged& diverged) {
    end_failed(run, diverged.what());
    const Error error = explain_divergence(run, diverged);
    end_failed(run, error.what());
    throw Error(error);
  } catch (const LimitTooShort& error) {
    end_failed(run, error.what());
    // They would pass for models, and keep --resume from starting again with another limit.
    if (run.trainer.state.step < kFewestPacedSteps) remove_folder(folder / kCheckpointsFolder);
    throw;
  } catch (const Error& error) {
    end_failed(run, error.what());
    if (list_checkpoints(folder).empty()) throw;
    throw Error(error.what(), fmt::format("{}{}the run's checkpoints are whole, and --resume {} goes on from the last",
                                          error.hint(), error.hint().empty() ? "" : "; ", folder.string()));
  }
  const bool has_copy = !run.request.model.empty() && run.record().status == RunStatus::finished;
  return {folder, has_copy ? run.request.model : folder / kModelFileName, run.record()};
}

}  // namespace delta::ml
