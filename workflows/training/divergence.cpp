#include "workflows/training/divergence.h"

#include <fmt/core.h>

#include <utility>

#include "base/log.h"
#include "base/wording.h"
#include "ml/debugging/debugger.h"
#include "workflows/training/folder_observers.h"
#include "workflows/training/progress_observer.h"
#include "workflows/training/resumption.h"

namespace delta::ml {
namespace {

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

}  // namespace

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

}  // namespace delta::ml
