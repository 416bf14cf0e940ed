// How far a label of a quantity must be from the models' value to be suspect.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "ml/tasks/units.h"

namespace delta::ml {

// In usual errors.
inline constexpr double kSuspectErrors = 4;

// The residuals' deviation, from their median so that wrong labels do not hide each other. It is at least a twentieth
// of the labels' own, or else a nearly perfect model would dispute trifles.
inline double usual_error(std::vector<double> residuals, const Units& units) {
  constexpr double kDeviationsInMedian = 0.6745;
  if (residuals.empty()) return units.deviation;
  for (double& residual : residuals) residual = std::abs(residual);
  const auto middle = residuals.begin() + std::ssize(residuals) / 2;
  std::ranges::nth_element(residuals, middle);
  return std::max(*middle / kDeviationsInMedian, units.deviation / 20);
}

// Both are inverses of each other, from 0 to 1.
inline double score_of_errors(double errors) { return errors / (errors + kSuspectErrors); }
inline double errors_of_score(double score) { return kSuspectErrors * score / (1 - score); }

inline std::string reason_of_errors(double errors, bool is_too_low) {
  return fmt::format("Models that did not see it give {}, by {:.0f} times their usual error.",
                     is_too_low ? "more" : "less", errors);
}

}  // namespace delta::ml
