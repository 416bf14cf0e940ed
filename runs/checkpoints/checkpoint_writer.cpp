#include "runs/checkpoints/checkpoint_writer.h"

#include <utility>

namespace delta::ml {

CheckpointWriter::CheckpointWriter(std::filesystem::path run_folder, CheckpointSettings settings,
                                   std::function<void(const CheckpointFile&)> on_saved)
    : run_folder_(std::move(run_folder)), settings_(settings), on_saved_(std::move(on_saved)) {}

bool CheckpointWriter::is_due(int64_t step, int64_t steps_per_epoch) {
  if (writing_.valid() && writing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) wait();
  const auto is_multiple_of = [&](int64_t interval) { return interval > 0 && step % interval == 0; };
  const double seconds = std::chrono::duration<double>(Clock::now() - saved_at_).count();
  // The first shows at once whether the disk has room.
  return step == 1 || is_multiple_of(settings_.every_steps) ||
         is_multiple_of(settings_.every_epochs * steps_per_epoch) ||
         (settings_.every_seconds > 0 && seconds >= settings_.every_seconds);
}

void CheckpointWriter::save(Checkpoint checkpoint) {
  wait();
  saved_at_ = Clock::now();
  writing_ = std::async(std::launch::async, [this, latest = std::move(checkpoint),
                                             best = std::exchange(best_, std::nullopt)] { write(latest, best); });
}

void CheckpointWriter::wait() {
  if (writing_.valid()) writing_.get();
}

// The best comes first: if the other then fails, the run finds the same best again.
void CheckpointWriter::write(const Checkpoint& checkpoint, const std::optional<Checkpoint>& best) const {
  const std::filesystem::path path = checkpoint_path(run_folder_, checkpoint.loop.step);
  if (best) save_checkpoint(*best, best_checkpoint_path(run_folder_));
  save_checkpoint(checkpoint, path);
  const std::vector<CheckpointFile> files = list_checkpoints(run_folder_);
  std::error_code stays;
  for (int64_t index = settings_.keep; index < std::ssize(files); ++index) {
    if (files[index].step < checkpoint.loop.step) std::filesystem::remove(files[index].path, stays);
  }
  on_saved_({checkpoint.loop.step, path});
}

}  // namespace delta::ml
