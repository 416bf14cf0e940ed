// The learning rate as a function of the step.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/types.h"

namespace delta::ml {

// A decision of a time limit: after `step` steps, the run heads for this warm-up and this length.
struct Pace {
  int64_t step = 0;
  int64_t warmup_steps = 0;
  int64_t total_steps = 0;

  bool operator==(const Pace&) const = default;
};

// A run's paces, from step 0 on. Each spreads what is left of the warm-up and of the decay over the steps that are
// left for them, so the rate never jumps.
using Pacing = std::vector<Pace>;

// How far the decay has come at `step`, from 0 to 1.
double decayed_share(const Pacing& pacing, int64_t step);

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
  // The last pace has this schedule's warm-up.
  double paced_rate_at(int64_t step, const Pacing& pacing) const;

  // Whether the rate depends on the length of the run.
  bool follows_length() const { return !decay_steps && final_share != 1; }
};

// A number, or one of Keras's schedules, as in {CosineDecay: {...}}.
config::Type<Schedule> schedule_type();

// A list of [step, warm-up steps, total steps].
config::Type<Pacing> pacing_type();
config::Value pacing_value(const Pacing& pacing);

}  // namespace delta::ml
