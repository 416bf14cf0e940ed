#include "ml/training/pacer.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace delta::ml {
namespace {

constexpr double kShareMeasured = 0.1;
constexpr double kLongestMeasurement = 120;  // seconds
// Kept back for saving, and for a machine that slows a little.
constexpr double kReserve = 0.02;

}  // namespace

bool Pacer::has_measured_enough(double elapsed) const {
  const double measured = std::accumulate(step_seconds_.begin(), step_seconds_.end(), 0.0);
  return elapsed >= time_limit_ || measured >= std::min(kShareMeasured * time_limit_, kLongestMeasurement);
}

int64_t Pacer::total_steps(double elapsed) const {
  DELTA_ASSERT(!step_seconds_.empty());
  // The first steps wait for memory to be mapped and for the cache to fill.
  const auto settled = step_seconds_.begin() + (std::ssize(step_seconds_) + 2) / 4;
  const double per_step =
      std::accumulate(settled, step_seconds_.end(), 1e-9) / static_cast<double>(step_seconds_.end() - settled);
  const double steps_left = ((1 - kReserve) * time_limit_ - elapsed) / per_step - scoring_at_end_;
  return steps_before_ + std::ssize(step_seconds_) +
         static_cast<int64_t>(std::clamp(steps_left / (1 + scoring_per_step_), 0.0, 1e15));
}

}  // namespace delta::ml
