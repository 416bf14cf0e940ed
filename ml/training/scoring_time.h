// Tells how long scoring a dataset takes, by scoring a few of its tiles.
#pragma once

#include <functional>

#include "ml/prediction/work_share.h"

namespace delta::ml {

struct TimedScoring {
  std::function<void(const WorkShare&)> score;  // all tiles that the share gives it
  const WorkShare& share;
  int devices = 1;                  // of all processes
  std::function<double()> elapsed;  // a clock, in seconds
};

// Takes a few times `budget` seconds, or a few hundredths of the result if that is more.
double estimate_scoring_seconds(const TimedScoring& scoring, double budget);

}  // namespace delta::ml
