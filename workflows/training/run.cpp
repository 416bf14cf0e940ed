#include "workflows/training/run.h"

#include <fmt/core.h>

#include <utility>

#include "base/collect.h"
#include "base/log.h"
#include "base/wording.h"
#include "formats/model_file.h"
#include "imagery/gdal/input_changes.h"
#include "ml/debugging/debugger.h"
#include "ml/metrics/score_report.h"
#include "workflows/training/folder_observers.h"
#include "workflows/training/model_copy.h"
#include "workflows/training/progress_observer.h"
#include "workflows/training/resumption.h"

namespace delta::ml {
namespace {

void calibrate(Model& model, const LoopState& state) {
  if (!state.calibration)
    return log::note("The confidence is not calibrated, as too few validation pixels are wrong [train.calibrate]");
  const Calibration& fitted = *state.calibration;
  apply_temperature(model, fitted.temperature);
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
  if (trainer.plan.calibrates && state.kept) calibrate(model, state);
  run.folder.check_still_ours();
  save_model(model, run.folder.path / kModelFileName);
  if (!run.request.model.empty()) copy_model(model, run.request, run.folder, run.around.mirror);
  tell(run.observers, &RunObserver::on_model_saved);

  RunRecord& record = run.record();
  trainer.step.set_weights(model.weights);
  if (trainer.data.test) {
    Validation scores = trainer.score(true);
    imagery::check_inputs_unchanged(imagery::Servers::not_asked);
    record.test = {kept_step, std::move(scores.confusion), std::move(scores.figures)};
  }
  run.deadline.reset();
  tell(run.observers, &RunObserver::on_last_model, model, kept_step);
  record.status = RunStatus::finished;
  record.finished = time_now();
  run.publish();
  // A mapping may leave classes out, or merge them, on purpose.
  const std::optional<Scoring>& scored = record.test ? record.test : record.validation;
  if (scored && model.has_classes() && trainer.plan.recipe.loss.mapping.is_null())
    warn_if_collapsed(scored->confusion, model.classes);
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

struct PassedTheStep {};

// Puts the failing step under the debugger, which throws at the first value that is not finite.
class FaultWatcher final : public TrainingObserver {
 public:
  FaultWatcher(Trainer& trainer, int64_t failing_step) : trainer_(trainer), failing_step_(failing_step) { watch(); }

  void after_step() override {
    trainer_.checked_model(trainer_.step.weights());
    watch();
  }

 private:
  void watch() {
    if (trainer_.state.step >= failing_step_) throw PassedTheStep();
    // A loss is mostly spoilt by the update before it, so two steps are watched.
    if (trainer_.state.step >= failing_step_ - 2) trainer_.engine.supervise(make_debugger({.watches = {"nan", "inf"}}));
  }

  Trainer& trainer_;
  int64_t failing_step_;
};

// The failing step has changed the weights that it began with, so it is reached again from the last checkpoint.
// Gives what the debugger saw, or nothing.
std::string find_first_fault(Run& run, int64_t failing_step, Resumption& last) {
  Trainer& trainer = run.trainer;
  trainer.engine.supervise(nullptr);
  try {
    load_newest_checkpoint(run.folder.path, last);
    if (last.checkpoint) {
      trainer.restore(std::move(last.checkpoint->loop), last.checkpoint->model.weights, last.checkpoint->optimizer);
    } else {
      trainer.plan.recipe.network = trainer.first_network;
      trainer.step.restore(trainer.plan.recipe, trainer.step.weights(), {});
      trainer.initialise();
    }
    FaultWatcher watcher(trainer, failing_step);
    ProgressObserver progress(run);
    CallbackFileObserver files(run);
    run_training_loop(trainer, {&progress, &files, &watcher});
  } catch (const PassedTheStep&) {
  } catch (const Interrupted&) {
  } catch (const Diverged& earlier) {
    // An activation can hide a spoilt weight from the loss for many steps.
    if (earlier.step() < failing_step) return find_first_fault(run, earlier.step(), last);
  } catch (const Error& fault) {
    return fault.what();
  }
  return {};
}

// Gives the error to end with. It spoils the trainer's weights.
Error explain_divergence(Run& run, const Diverged& diverged) {
  run.deadline.reset();
  const Engine& engine = run.trainer.engine;
  const std::string folder = run.folder.path.string();
  std::string hint =
      "lower the learning_rate in train.optimizer, or standardise the bands with dataset.images.preprocess; then start "
      "another run";
  // A member that stopped at the fault would leave the others waiting.
  if (engine.team() != nullptr) {
    return Error(diverged.what(), fmt::format("{}. To learn the layer, run one process with --resume {}{}", hint,
                                              folder, engine.backends().size() > 1 ? " --gpus 1" : ""));
  }
  log::note(
      fmt::format("At step {}, {}. Repeating the steps since the last checkpoint to find the layer; Ctrl-C skips that.",
                  format_count(diverged.step()), diverged.what()));
  // Nothing is to be timed or planned again.
  run.trainer.plan.time_limit.reset();
  LoopState at_failure = run.trainer.state;
  Resumption last;
  const std::string fault = find_first_fault(run, diverged.step(), last);
  run.trainer.state = std::move(at_failure);
  // Weights can be finite and still beyond repair, and those after the first step say nothing of a run that held.
  if (!last.checkpoint_file.empty() && last.checkpoint_file != checkpoint_path(folder, 1)) {
    hint += fmt::format(", or go on from {}, whose weights are finite, with --resume {} --allow-changes",
                        last.checkpoint_file.filename().string(), folder);
  }
  return Error(fault.empty() ? diverged.what() : fmt::format("{}; in {}", diverged.what(), fault), hint);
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
