// Write a run's record, config and tables, and the files that its callbacks ask for.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>

#include "base/files/atomic_file.h"
#include "formats/model_file.h"
#include "runs/config/options.h"
#include "runs/folder/backups.h"
#include "runs/folder/split_layers.h"
#include "runs/folder/split_table.h"
#include "workflows/training/run.h"

namespace delta::ml {

class TableObserver final : public RunObserver {
 public:
  using RunObserver::RunObserver;

  void on_opened() override {
    const Datasets& data = run_.trainer.data;
    if (data.is_held_out) write_file(run_.folder.path / kSplitFileName, split_table(*data.validation));
    if (!data.layout.empty())
      write_split_layers(data.layout, data.training.classes, run_.folder.path / kSplitLayersName);
  }

  void after_step() override {
    if (run_.trainer.elapsed() >= stale_at_) run_.publish();
  }

  void on_config_changed() override {
    std::string text = config_text(run_.record(), run_.config);
    if (text == saved_config_) return;
    run_.folder.check_still_ours();
    write_file(run_.folder.path / kRunConfigName, text);
    saved_config_ = std::move(text);
  }

  void on_publish() override {
    const Trainer& trainer = run_.trainer;
    const std::filesystem::path& folder = run_.folder.path;
    const double began = trainer.elapsed();
    run_.folder.check_still_ours();
    RunRecord& record = run_.record();
    record.step = trainer.state.step;
    record.total_steps = trainer.plan.total_steps;
    record.seconds = began;
    record.validation = trainer.state.kept;
    // The record makes the folder a run's, so it comes first; but it must not say that a run has ended before the rest.
    const bool is_running = record.status == RunStatus::running;
    if (is_running) save_record(record, folder);
    on_config_changed();
    write_file(folder / kProgressFileName, to_csv(trainer.state.progress));
    write_file(folder / kMetricsFileName, to_csv(trainer.state.metrics));
    if (!is_running) save_record(record, folder);
    stale_at_ = trainer.elapsed() + std::max(kShortestPause, kPauseOverCost * (trainer.elapsed() - began));
  }

 private:
  static constexpr double kShortestPause = 10;  // seconds
  // With long tables or a slow disk, the pause grows so that publishing keeps to a quarter of a percent of the time.
  static constexpr double kPauseOverCost = 400;

  std::string saved_config_;
  double stale_at_ = 0;
};

class CallbackFileObserver final : public RunObserver {
 public:
  using RunObserver::RunObserver;

  void on_model_wanted(const std::filesystem::path& path) override {
    on_file_wanted(path, encode_model(run_.trainer.checked_model(run_.trainer.step.weights()), path));
  }

  void on_file_wanted(const std::filesystem::path& path, std::string_view bytes) override {
    run_.folder.check_still_ours();
    write_keeping_backup(path, bytes, run_.folder);
  }
};

}  // namespace delta::ml
