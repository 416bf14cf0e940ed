// Decides when a checkpoint is due, writes it while training goes on, and removes the old ones.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <future>
#include <optional>

#include "runs/checkpoints/checkpoint.h"
#include "runs/checkpoints/checkpoint_files.h"
#include "runs/config/checkpoint_options.h"

namespace delta::ml {

class CheckpointWriter {
 public:
  // `on_saved` is called on another thread.
  CheckpointWriter(std::filesystem::path run_folder, CheckpointSettings settings,
                   std::function<void(const CheckpointFile&)> on_saved);

  // Also throws what an earlier write has failed with.
  bool is_due(int64_t step, int64_t steps_per_epoch);

  // Waits for the write before it.
  void save(Checkpoint checkpoint);
  // Scores can improve many times a second, so the best is only written with the next of the others.
  void hold_as_best(Checkpoint checkpoint) { best_ = std::move(checkpoint); }
  // Until all that was saved is on disk.
  void wait();

 private:
  using Clock = std::chrono::steady_clock;

  void write(const Checkpoint& checkpoint, const std::optional<Checkpoint>& best) const;

  std::filesystem::path run_folder_;
  CheckpointSettings settings_;
  std::function<void(const CheckpointFile&)> on_saved_;
  Clock::time_point saved_at_ = Clock::now();
  std::optional<Checkpoint> best_;
  std::future<void> writing_;  // last, as it uses the others
};

}  // namespace delta::ml
