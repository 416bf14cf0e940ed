// One process's part of a run: the loop, with its checkpoints and its folder, and each way in which it can end.
#pragma once

#include <memory>
#include <optional>

#include "base/interrupt.h"
#include "ml/planning/preparation.h"
#include "ml/training/divergence.h"
#include "ml/training/training_loop.h"
#include "runs/checkpoints/checkpoint_writer.h"
#include "runs/checkpoints/run_changes.h"
#include "runs/report/report_writer.h"
#include "runs/tracking/tracking.h"
#include "workflows/training/resumption.h"

namespace delta::ml {

class Run {
 public:
  using Clock = TrainingLoop::Clock;

  struct Parts {
    config::Config& config;
    const TrainingRequest& request;
    Engine& engine;
    Preparation& prepared;
    config::Value asked;
    Clock::time_point began;  // before the data was read
  };

  explicit Run(Parts parts);

  TrainingResult start(ClaimedFolder folder);
  TrainingResult resume(Resumption found, std::vector<std::string> changes);

 private:
  Plan& plan() const { return parts_.prepared.plan; }
  Model model_with(Weights weights) const;
  Validation score(const Dataset& dataset, const char* title);
  TrainingLoop make_loop(std::function<void()> after_step);
  void restore(Checkpoint checkpoint);
  void restore_first_step();
  void open_folder(ClaimedFolder folder, std::vector<std::string> changes);
  void publish();
  SamplePictures samples_of(const Model& model, int64_t step, bool has_tested = false) const;

  Checkpoint take_checkpoint();
  void save_checkpoint();
  void after_step();
  void tell_of_validation();

  TrainingResult run_to_the_end();
  void train_and_finish();
  void finish();
  void end_interrupted(const Interrupted& interrupt);
  Error explained(const Diverged& diverged);
  void end_failed(const std::string& cause);

  Parts parts_;
  TrainingStep step_;
  // Before any callback of this process changed it.
  Network first_network_;
  DataFingerprints fingerprints_;
  Followers followers_{parts_.config, parts_.prepared, step_, [this] { return model_with(step_.weights()); }};
  std::optional<double> time_limit_;
  LoopState state_;
  // As if the run had never paused.
  Clock::time_point clock_start_;
  int64_t first_step_ = 0;
  bool has_saved_length_ = false;
  bool is_looping_ = false;
  std::optional<Deadline> deadline_;
  std::optional<RunFolder> folder_;
  std::optional<ReportWriter> report_;
  // After the folder, so that however the run ends it closes while the folder is still locked.
  std::optional<Tracking> tracking_;
  std::optional<CheckpointWriter> checkpoints_;
};

}  // namespace delta::ml
