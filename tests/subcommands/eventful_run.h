// A small run in which everything that can differ between steps does, for the tests of resuming.
#pragma once

#include "config/json.h"
#include "tests/subcommands/workspace.h"

namespace delta::testing {

// With small.yaml it has dropout, batch norm, augmentation, a moving grid, and a cosine schedule with warm-up.
inline constexpr const char* kEvents = R"(
dataset:
  images: {preprocess: [gauss_mult_noise: {stddev: 0.05}, standardize]}
train:
  epochs: 12
  steps: 7
  validation: {every_steps: 10}
  metrics: [sparse_categorical_accuracy]
  callbacks:
    - ReduceLROnPlateau: {monitor: loss, patience: 1, factor: 0.8, min_delta: 0.03, cooldown: 1}
    - ExponentialLRScheduler: {start_epoch: 2, multiplier: 0.9}
    - SetTrainable: {layer_name: coarse, epoch: 3, trainable: false}
    - SetTrainable: {layer_name: coarse, epoch: 6}
    - EarlyStopping: {monitor: loss, min_delta: 10, patience: 10, restore_best_weights: false}
    - CSVLogger: {filename: "{{ log }}", append: true}
  checkpoint: {every_steps: 3}
settings: {log: log.csv}
)";

class EventfulRun : public Workspace {
 protected:
  void SetUp() override {
    Workspace::SetUp();
    folder.write("events.yaml", kEvents);
  }

  static Words eventful(const std::string& run, const Words& more = {}) {
    Words words = small_run({"events.yaml", "--output-dir", run, "--set", "settings.log=" + run + ".csv"});
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  config::Value record_of(const std::string& run) const {
    return config::parse_json(contents_of(folder / run / "run.json"));
  }

  ::testing::AssertionResult are_equal(const std::string& run, const std::string& other) const {
    for (const char* file : {"/model.delta", "/metrics.csv", ".csv"}) {
      const std::string bytes = contents_of(folder / (run + file));
      if (bytes.empty() || bytes != contents_of(folder / (other + file))) {
        return ::testing::AssertionFailure() << run << file << " is not as " << other << file;
      }
    }
    for (const char* scores : {"validation", "test"}) {
      if (record_of(run)[scores] != record_of(other)[scores]) return ::testing::AssertionFailure() << scores;
    }
    return ::testing::AssertionSuccess();
  }
};

}  // namespace delta::testing
