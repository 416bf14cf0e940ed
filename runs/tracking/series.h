// A run's figures as trackers take them: named numbers, each at a step and a time.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runs/folder/stored_run.h"

namespace delta::ml {

struct Point {
  std::string name;  // within MLflow's rules for keys
  int64_t step = 0;
  double value = 0;
  double time = 0;  // seconds since 1970
};

// By rising step, and one at most for a name and a step.
std::vector<Point> points_of(const StoredRun& run);

// Of a time as run.json has it.
double unix_seconds(const std::string& time);
// When the run last did anything that it recorded.
double last_activity(const StoredRun& run);

// The name of the run's folder.
std::string name_of(const StoredRun& run);

}  // namespace delta::ml
