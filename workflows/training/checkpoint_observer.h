// Decides when a checkpoint is due, writes it while training goes on, and removes the old ones.
#pragma once

#include <chrono>
#include <filesystem>
#include <future>
#include <optional>
#include <utility>

#include "base/log.h"
#include "config/secrets.h"
#include "imagery/gdal/input_changes.h"
#include "runs/checkpoints/checkpoint.h"
#include "runs/config/checkpoint_options.h"
#include "runs/config/options.h"
#include "workflows/training/run.h"

namespace delta::ml {

class CheckpointObserver final : public RunObserver {
 public:
  using RunObserver::RunObserver;

  void after_step() override {
    const LoopState& state = run_.trainer.state;
    // Scores can improve many times a second, so the best is only written with the next of the others.
    if (state.best && state.best->step == state.step) best_ = take_checkpoint();
    // A write that has failed ends the run now, and not at the next checkpoint.
    if (writing_.valid() && writing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) finish_writing();
    const bool is_asked_for = take_save_request();
    if (is_asked_for) {
      run_.save_now();
    } else if (is_due(state.step) || run_.trainer.is_finished()) {
      on_checkpoint_wanted();
    }
    if (is_asked_for) log::note("Saved " + checkpoint_path(run_.folder.path, state.step).string());
  }

  void on_checkpoint_wanted() override {
    // So that no more than one copy of the state waits in memory.
    finish_writing();
    run_.folder.check_still_ours();
    Checkpoint taken = take_checkpoint();
    saved_at_ = run_.trainer.elapsed();
    writing_ = std::async(std::launch::async, [this, latest = std::move(taken),
                                               best = std::exchange(best_, std::nullopt)] { write(latest, best); });
  }

  void finish_writing() override {
    if (writing_.valid()) writing_.get();
  }

 private:
  bool is_due(int64_t step) const {
    const auto is_multiple_of = [&](int64_t interval) { return interval > 0 && step % interval == 0; };
    // The first shows at once whether the disk has room.
    return step == 1 || is_multiple_of(settings_.every_steps) ||
           is_multiple_of(settings_.every_epochs * run_.trainer.plan.steps_per_epoch) ||
           (settings_.every_seconds > 0 && run_.trainer.elapsed() - saved_at_ >= settings_.every_seconds);
  }

  Checkpoint take_checkpoint() const {
    Trainer& trainer = run_.trainer;
    imagery::check_inputs_unchanged(imagery::Servers::not_asked);
    trainer.state.seconds = trainer.elapsed();
    return {trainer.checked_model(trainer.step.weights()),
            trainer.step.optimizer_state(),
            trainer.state,
            {resolved_config(run_.config), config::with_secrets_hidden(run_.asked), fingerprints_,
             run_.record().network, trainer.plan.total_steps, trainer.data.earlier_ground}};
  }

  // The best comes first: if the other then fails, the run finds the same best again.
  void write(const Checkpoint& latest, const std::optional<Checkpoint>& best) const {
    const std::filesystem::path path = checkpoint_path(run_.folder.path, latest.loop.step);
    if (best) save_checkpoint(*best, best_checkpoint_path(run_.folder.path));
    save_checkpoint(latest, path);
    const std::vector<CheckpointFile> files = list_checkpoints(run_.folder.path);
    std::error_code stays;
    for (int64_t index = settings_.keep; index < std::ssize(files); ++index) {
      if (files[index].step < latest.loop.step) std::filesystem::remove(files[index].path, stays);
    }
    log::verbose("saved " + path.string());
    if (latest.loop.step > run_.first_step) tell(run_.observers, &RunObserver::on_progress_saved);
  }

  CheckpointSettings settings_ = checkpoint_settings(run_.config);
  DataFingerprints fingerprints_ = fingerprints_of(run_.trainer.data);
  double saved_at_ = run_.trainer.elapsed();
  std::optional<Checkpoint> best_;
  std::future<void> writing_;
};

}  // namespace delta::ml
