// A line chart of figures against training steps, as inline SVG whose size does not grow with the number of points.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runs/report/html.h"

namespace delta::ml {

struct Curve {
  struct Point {
    int64_t step = 0;
    double value = 0;  // one that is not finite leaves a gap
  };

  std::string name;
  imagery::Color color = 0;
  std::vector<Point> points;  // by rising step
};

struct Chart {
  std::string title;
  std::vector<Curve> curves;
  // Otherwise the axis fits the values, and is logarithmic if they span orders of magnitude.
  bool from_zero = false;
  int64_t last_step = 0;
  std::optional<int64_t> kept_step;
  std::vector<int64_t> resumed_steps;
};

// Empty if no curve has a point.
Html draw_chart(Chart chart);

}  // namespace delta::ml
