// All that has been read from the data, which is all that the planner knows of it.
#pragma once

#include <optional>
#include <vector>

#include "ml/survey/spot_checks.h"
#include "ml/training/training_plan.h"

namespace delta::ml {

// Each costs some reading, so the survey makes only those that the plan asks for.
struct SpotChecks {
  bool band_values = false;
  bool object_sizes = false;
  bool rare_classes = false;
};

struct Survey : Datasets {
  // The bands are bytes, which a camera or a program has stretched for the eye, and differently in each scene.
  bool are_pictures = false;
  std::vector<std::vector<float>> band_values;  // a sorted sample of each band
  std::optional<ObjectSizes> object_sizes;
  std::vector<RareClass> rare_classes;
};

}  // namespace delta::ml
