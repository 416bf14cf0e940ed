// Turns a time limit into a number of steps, from the speed of the first ones. It is handed times and reads no clock.
#pragma once

#include <cstdint>
#include <vector>

namespace delta::ml {

class Pacer {
 public:
  // Scoring is counted in steps that take as long: a share on top of each step, and a lump at the end.
  Pacer(double time_limit, double scoring_per_step, double scoring_at_end, int64_t steps_before = 0)
      : time_limit_(time_limit),
        scoring_per_step_(scoring_per_step),
        scoring_at_end_(scoring_at_end),
        steps_before_(steps_before) {}

  void add_step(double seconds) { step_seconds_.push_back(seconds); }

  // Whether enough of the limit has gone on steps to trust their speed.
  bool has_measured_enough(double elapsed) const;

  // The steps done and those that still fit, `elapsed` seconds into the limit.
  int64_t total_steps(double elapsed) const;

 private:
  double time_limit_;
  double scoring_per_step_;
  double scoring_at_end_;
  int64_t steps_before_;  // of a resumed run
  std::vector<double> step_seconds_;
};

}  // namespace delta::ml
