// A map's accuracy and its classes' true areas, from a sample that is stratified by the map's classes (Olofsson and
// others 2014, "Good practices for estimating area and assessing accuracy of land change", equations 1 to 11).
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace delta::ml {

struct Estimate {
  double value = 0;
  double margin = 0;  // half of the 95% interval
};

struct ClassEstimates {
  Estimate area;
  std::optional<Estimate> users_accuracy;      // unset for a class that is not on the map
  std::optional<Estimate> producers_accuracy;  // unset for one that no point truly has
};

struct Estimates {
  Estimate accuracy;
  std::vector<ClassEstimates> classes;
};

// Points by their class on the map, and then by their true class.
using PointCounts = std::vector<std::vector<int64_t>>;

// Each class that has a mapped area needs two points or more.
Estimates estimate(const std::vector<double>& mapped_areas, const PointCounts& counts);

// `total` points by stratum: 50 each if that takes at most all of them, and the rest in proportion to their areas.
std::vector<int64_t> allocate_points(const std::vector<double>& areas, int64_t total);

}  // namespace delta::ml
