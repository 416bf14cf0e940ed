// The learning rate as a function of the step.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "config/types.h"

namespace delta::ml {

// A straight line from `initial` to `peak`, then half a cosine down to `final_share` of the peak. A constant rate is
// the case in which all three agree.
struct Schedule {
  double initial = 0;
  double peak = 0;
  double final_share = 1;
  int64_t warmup_steps = 0;
  std::optional<int64_t> decay_steps;  // unset for the rest of the run
  // Keras's other schedules replace all that by a function of the step, which starts at `peak`.
  std::function<double(double)> curve;
  std::string curve_name;

  // Steps count from 0.
  double rate_at(int64_t step, int64_t total_steps) const;

  // The first step whose rate depends on the length of the run, if any does.
  std::optional<int64_t> first_step_needing_total() const;
};

// A number, or one of Keras's schedules, as in {CosineDecay: {...}}.
config::Type<Schedule> schedule_type();

}  // namespace delta::ml
