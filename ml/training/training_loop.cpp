#include "ml/training/training_loop.h"

#include <utility>

#include "base/interrupt.h"
#include "ml/data/batch_loader.h"

namespace delta::ml {
namespace {

void call_back(Trainer& trainer, const TrainingObservers& observers, CallbackEvent::Kind kind, Figures figures) {
  const int64_t step = kind == CallbackEvent::Kind::before_epoch ? trainer.state.step : trainer.state.step - 1;
  const CallbackEvent event{.kind = kind,
                            .epoch = step / trainer.plan.steps_per_epoch + 1,
                            .step = trainer.state.step,
                            .ends_epoch = trainer.ends_epoch(),
                            .scheduled_rate = trainer.scheduled_rate(step),
                            .figures = std::move(figures),
                            .weights = [&] { return trainer.step.weights(); },
                            .observers = observers};
  run_callbacks(trainer.plan.callbacks, event, trainer.state.steering);
}

void begin_epoch(Trainer& trainer, const TrainingObservers& observers) {
  const std::vector<TrainableChange>& changes = trainer.state.steering.trainable_changes;
  const size_t done = changes.size();
  trainer.state.epoch_begun_at = trainer.state.step;
  call_back(trainer, observers, CallbackEvent::Kind::before_epoch, {});
  if (changes.size() == done) return;
  for (size_t index = done; index < changes.size(); ++index)
    set_trainable(trainer.plan.recipe.network, changes[index].layer, changes[index].trainable);
  // Weights that join late have no moments, so the optimizer starts afresh for all.
  trainer.step.restore(trainer.plan.recipe, trainer.step.weights(), {});
  trainer.state.optimizer_started_at = trainer.state.step;
}

Figures add_row(Trainer& trainer, const TrainingObservers& observers, bool validates) {
  Figures figures = trainer.add_metrics_row(validates ? trainer.validate() : Figures());
  tell(observers, &TrainingObserver::on_row, validates);
  return figures;
}

// Validates, adds rows and runs callbacks, as far as this step is due for them. True if it added a row of metrics.
bool validate_and_log(Trainer& trainer, const TrainingObservers& observers) {
  const TrainingPlan& plan = trainer.plan;
  const LoopState& state = trainer.state;
  if (state.has_row_for_step()) return false;
  const bool validates = plan.validate_every > 0 && (state.step % plan.validate_every == 0 || trainer.is_finished());
  const bool has_row = validates || trainer.ends_epoch();
  if (has_row || (plan.log_every > 0 && state.step % plan.log_every == 0)) trainer.add_progress_row();
  if (has_row) call_back(trainer, observers, CallbackEvent::Kind::after_row, add_row(trainer, observers, validates));
  return has_row;
}

void take_steps(Trainer& trainer, const TrainingObservers& observers) {
  const TrainingPlan& plan = trainer.plan;
  LoopState& state = trainer.state;
  // Done now, so that the wait is not timed with a step.
  trainer.followers.bring_up_to_date(trainer);
  BatchLoader loader(trainer.data.training, plan.sampling, state.step,
                     trainer.followers.own_share(plan.sampling.batch_size));
  tell(observers, &TrainingObserver::on_loop_start);
  // A run may have been interrupted while it validated.
  if (state.step > 0 && validate_and_log(trainer, observers)) tell(observers, &TrainingObserver::after_step);
  for (bool is_first = true; !trainer.is_finished(); is_first = false) {
    double began_at = trainer.elapsed();
    throw_if_interrupted();
    if (state.step % plan.steps_per_epoch == 0 && state.epoch_begun_at != state.step) begin_epoch(trainer, observers);
    const Batch& batch = loader.next();
    // Waiting for batches is part of the pace, but the wait for the first is not typical.
    if (is_first) began_at = trainer.elapsed();
    trainer.take_step(batch, loader.upcoming());
    const double seconds = trainer.elapsed() - began_at;
    state.since_progress.seconds += seconds;
    tell(observers, &TrainingObserver::on_step, seconds);
    if (!plan.callbacks.empty())
      call_back(trainer, observers, CallbackEvent::Kind::after_step, trainer.training_figures());
    validate_and_log(trainer, observers);
    tell(observers, &TrainingObserver::after_step);
  }
}

}  // namespace

void run_training_loop(Trainer& trainer, const TrainingObservers& observers) {
  try {
    if (trainer.plan.total_steps == 0) {
      add_row(trainer, observers, true);
    } else {
      take_steps(trainer, observers);
    }
  } catch (...) {
    tell(observers, &TrainingObserver::on_loop_end);
    throw;
  }
  tell(observers, &TrainingObserver::on_loop_end);
}

}  // namespace delta::ml
