// The list of a run's observers, with those that only connect it to a class of another folder.
#include <memory>
#include <optional>

#include "base/monitor.h"
#include "base/stand_in.h"
#include "runs/folder/run_mirror.h"
#include "runs/report/report_writer.h"
#include "runs/tracking/tracking.h"
#include "workflows/training/checkpoint_observer.h"
#include "workflows/training/folder_observers.h"
#include "workflows/training/managed_job.h"
#include "workflows/training/progress_observer.h"
#include "workflows/training/time_observer.h"

namespace delta::ml {
namespace {

class MirrorObserver final : public RunObserver {
 public:
  using RunObserver::RunObserver;

  void on_opened() override {
    run_.services.mirror->upload();
    run_.services.mirror->keep_uploading();
  }
  void on_progress_saved() override { run_.services.mirror->upload(); }
};

class MonitorObserver final : public RunObserver {
 public:
  using RunObserver::RunObserver;

  void on_opened() override {
    const std::filesystem::path folder = run_.request.restart_folder.value_or(with_url_for_stand_in(run_.folder.path));
    if (!folder.empty()) monitor::restart_with({"--output-dir=" + folder.string(), "--resume"});
  }
  void on_progress_saved() override { monitor::report_progress(); }
};

class TrackerObserver final : public RunObserver {
 public:
  using RunObserver::RunObserver;

  void on_opened() override { tracking_.emplace(run_.config, run_.folder.path); }
  void on_publish() override {
    if (tracking_) tracking_->refresh();
  }

 private:
  std::optional<Tracking> tracking_;
};

class ReportObserver final : public RunObserver {
 public:
  using RunObserver::RunObserver;

  void on_publish() override {
    if (run_.record().status != RunStatus::running) return writer_.write();
    const Trainer& trainer = run_.trainer;
    writer_.refresh([&] { return samples_of(trainer.model_with(trainer.step.weights()), trainer.state.step); });
  }
  void on_rehearsal() override {
    const Trainer& trainer = run_.trainer;
    on_last_model(trainer.model_with(trainer.step.weights()), trainer.state.step);
    writer_.write();
  }
  void on_last_model(const Model& model, int64_t step) override {
    writer_.redraw([&] { return samples_of(model, step); });
  }

 private:
  // The test data stays unseen until it has been scored.
  SamplePictures samples_of(const Model& model, int64_t step) const {
    const Datasets& data = run_.trainer.data;
    // A batch may fill a GPU, and the samples are few.
    const Engine host(run_.trainer.engine.backends().front());
    if (data.validation) return draw_samples(host, model, *data.validation, step, "validation");
    if (run_.record().test) return draw_samples(host, model, *data.test, step, "test");
    return draw_samples(host, model, data.training, step, "training");
  }

  ReportWriter writer_{run_.folder.path};
};

}  // namespace

// Each event goes to them in this order, so those that read the folder come after those that write it.
std::vector<std::unique_ptr<RunObserver>> make_observers(Run& run) {
  std::vector<std::unique_ptr<RunObserver>> all;
  all.push_back(std::make_unique<ProgressObserver>(run));
  all.push_back(std::make_unique<CheckpointObserver>(run));
  all.push_back(std::make_unique<TableObserver>(run));
  all.push_back(std::make_unique<CallbackFileObserver>(run));
  if (run.services.mirror != nullptr) all.push_back(std::make_unique<MirrorObserver>(run));
  all.push_back(std::make_unique<MonitorObserver>(run));
  all.push_back(std::make_unique<TrackerObserver>(run));
  all.push_back(std::make_unique<ReportObserver>(run));
  if (run.services.job != nullptr) all.push_back(std::make_unique<JobObserver>(run));
  // It may rehearse the end after a step, when the others have done with that step.
  all.push_back(std::make_unique<TimeObserver>(run));
  return all;
}

}  // namespace delta::ml
