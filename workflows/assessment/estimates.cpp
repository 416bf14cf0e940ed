#include "workflows/assessment/estimates.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"

namespace delta::ml {
namespace {

constexpr double kDeviationsIn95 = 1.96;
// The paper advises 50 to 100 for a rare class.
constexpr int64_t kPointsForRareClass = 50;

// Of some ground within strata, whose variances add up.
struct Area {
  double value = 0;
  double variance = 0;

  Area operator+(const Area& other) const { return {value + other.value, variance + other.variance}; }
  Estimate per(double unit) const { return {value / unit, kDeviationsIn95 * std::sqrt(variance) / unit}; }
};

Area area_of(const std::vector<int64_t>& stratum, double mapped_area, size_t true_class) {
  if (mapped_area == 0) return {};
  const auto points = static_cast<double>(std::reduce(stratum.begin(), stratum.end()));
  DELTA_ASSERT(points >= 2);
  const double share = static_cast<double>(stratum[true_class]) / points;
  return {mapped_area * share, mapped_area * mapped_area * share * (1 - share) / (points - 1)};
}

}  // namespace

Estimates estimate(const std::vector<double>& mapped_areas, const PointCounts& counts) {
  Estimates result;
  Area all_right;
  for (size_t own = 0; own < counts.size(); ++own) {
    const Area right = area_of(counts[own], mapped_areas[own], own);
    Area missed;
    for (size_t other = 0; other < counts.size(); ++other) {
      if (other != own) missed = missed + area_of(counts[other], mapped_areas[other], own);
    }
    all_right = all_right + right;
    const Area whole = right + missed;
    ClassEstimates& each = result.classes.emplace_back(ClassEstimates{whole.per(1)});
    if (mapped_areas[own] > 0) each.users_accuracy = right.per(mapped_areas[own]);
    if (whole.value == 0) continue;
    const double found = right.value / whole.value;
    const double variance = (1 - found) * (1 - found) * right.variance + found * found * missed.variance;
    each.producers_accuracy = Area{right.value, variance}.per(whole.value);
  }
  result.accuracy = all_right.per(std::accumulate(mapped_areas.begin(), mapped_areas.end(), 0.0));
  return result;
}

std::vector<int64_t> allocate_points(const std::vector<double>& areas, int64_t total) {
  std::vector<int64_t> points(areas.size(), std::min(kPointsForRareClass, total / std::ssize(areas)));
  std::vector<double> areas_per_point(areas.size());
  for (int64_t left = total - points[0] * std::ssize(areas); left > 0; --left) {
    for (size_t index = 0; index < areas.size(); ++index)
      areas_per_point[index] = areas[index] / (static_cast<double>(points[index]) + 0.5);
    ++points[std::ranges::max_element(areas_per_point) - areas_per_point.begin()];
  }
  return points;
}

}  // namespace delta::ml
