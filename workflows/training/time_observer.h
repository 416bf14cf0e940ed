// Keeps a run to train.time_limit, which decides its length, and to train.stop_after, which pauses it.
#pragma once

#include <optional>

#include "ml/training/pacer.h"
#include "workflows/training/run.h"

namespace delta::ml {

class TimeObserver final : public RunObserver {
 public:
  explicit TimeObserver(Run& run);

  void on_loop_start() override;
  void on_step(double seconds) override;
  void on_row(bool has_validation) override;
  void after_step() override;
  void on_finished() override;

 private:
  PacedRun paced_run();
  double time_scoring(bool of_test_data);
  double time_saving();
  bool is_pacing() const { return run_.trainer.plan.time_limit.has_value(); }
  void keep_pace();
  void settle_if_finished();

  std::optional<double> limit_;
  std::optional<double> stop_after_;
  std::optional<Pacer> pacer_;
  // An earlier start has taken the steps up to here, and was killed before it saved them. They are taken as they were.
  int64_t repeats_until_ = 0;
};

}  // namespace delta::ml
