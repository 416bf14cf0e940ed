// A run under way: what its observers can see and are told, and each way in which it can end.
#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "base/interrupt.h"
#include "ml/training/training_loop.h"
#include "runs/folder/run_folder.h"
#include "workflows/preparation/preparation.h"
#include "workflows/training/train.h"

namespace delta::ml {

struct ManagedJob;
class RunMirror;
struct Run;

// The cloud services that a run works with. Each is null if the run has none.
struct RunServices {
  ManagedJob* job = nullptr;
  RunMirror* mirror = nullptr;
};

// Is told of the run's events as well as the loop's. observers.cpp lists all observers.
class RunObserver : public TrainingObserver {
 public:
  explicit RunObserver(Run& run) : run_(run) {}

  // The folder has its first files.
  virtual void on_opened() {}
  // The folder's files are to be brought up to date.
  virtual void on_publish() {}
  // Only the config is.
  virtual void on_config_changed() {}
  // A time limit is timing the run's end. Whoever has slow work to do then does the like of it now.
  virtual void on_rehearsal() {}
  virtual void on_checkpoint_wanted() {}
  // Waits for writes in the background, and throws if one failed.
  virtual void finish_writing() {}
  // Called on another thread, once a checkpoint with new steps is on disk.
  virtual void on_progress_saved() {}
  // The folder has the final model, which has yet to be tested.
  virtual void on_model_saved() {}
  // The run has finished, or its time is up, with the weights of this step.
  virtual void on_last_model(const Model& /*model*/, int64_t /*step*/) {}
  // The folder says that the run has finished.
  virtual void on_finished() {}

 protected:
  Run& run_;
};

struct Run {
  config::Config& config;
  const TrainingRequest& request;
  RunServices services;
  const Preparation& prepared;
  Trainer& trainer;
  RunFolder& folder;
  config::Value asked;  // the keys that the user set, as in RunTerms

  const int64_t first_step = trainer.state.step;  // the steps that were done before this process began
  std::optional<Deadline> deadline;               // of train.stop_after
  std::vector<std::unique_ptr<RunObserver>> observers;

  ~Run();

  RunRecord& record() { return folder.record.value(); }
  void publish() const { tell(observers, &RunObserver::on_publish); }
  // Returns once there is a checkpoint of this step, and the folder's other files agree with it.
  void save_now() const;
};

// A century is as good as never, and still fits the clock.
inline Trainer::Clock::duration clock_duration(double seconds) {
  return std::chrono::duration_cast<Trainer::Clock::duration>(std::chrono::duration<double>(std::min(seconds, 3e9)));
}

std::vector<std::unique_ptr<RunObserver>> make_observers(Run& run);

// Trains and saves the model. However that ends, the folder says so.
TrainingResult run_to_the_end(Run& run);

}  // namespace delta::ml
