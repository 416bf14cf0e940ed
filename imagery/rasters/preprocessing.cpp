#include "imagery/rasters/preprocessing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/wording.h"

namespace delta::imagery {
namespace {

using Kind = PreprocessingStep::Kind;

// The values are whole pixels.
template <class Real>
void apply_by_band(const PreprocessingStep& step, std::span<Real> values) {
  const std::vector<double>& arguments = step.arguments;
  const size_t bands = listed_bands(step);
  for (size_t band = 0; band < bands; ++band) {
    if (step.kind == Kind::clip) {
      const auto low = static_cast<Real>(arguments[2 * band]);
      const auto high = static_cast<Real>(arguments[2 * band + 1]);
      for (size_t at = band; at < values.size(); at += bands) values[at] = std::clamp(values[at], low, high);
    } else if (arguments[band] != 0) {
      for (size_t at = band; at < values.size(); at += bands) values[at] = std::cbrt(values[at]);
    }
  }
}

bool are_ordered_pairs(const std::vector<double>& bounds) {
  for (size_t at = 0; at + 1 < bounds.size(); at += 2) {
    if (!(bounds[at] <= bounds[at + 1])) return false;
  }
  return !bounds.empty() && bounds.size() % 2 == 0;
}

std::string describe_roots(const std::vector<double>& flags) {
  std::vector<std::string> numbers;
  for (size_t band = 0; band < flags.size(); ++band) {
    if (flags[band] != 0) numbers.push_back(std::to_string(band + 1));
  }
  return fmt::format("cube root of band{} {}", numbers.size() == 1 ? "" : "s", join(numbers, " "));
}

template <class Real>
void apply_to(const PreprocessingStep& step, std::span<Real> values) {
  if (listed_bands(step) > 0) return apply_by_band(step, values);
  const auto each = [&](auto change) { std::transform(values.begin(), values.end(), values.begin(), change); };
  const std::vector<double>& arguments = step.arguments;
  const auto first = static_cast<Real>(arguments.empty() ? 0 : arguments.front());
  const auto last = static_cast<Real>(arguments.empty() ? 0 : arguments.back());
  switch (step.kind) {
    case Kind::scale: return each([=](Real value) { return value / first; });
    case Kind::offset: return each([=](Real value) { return value + first; });
    case Kind::clip: return each([=](Real value) { return std::clamp(value, first, last); });
    case Kind::sqrt: return each([](Real value) { return std::sqrt(std::max<Real>(value, 0)); });
    case Kind::cbrt: return each([](Real value) { return std::cbrt(value); });
    case Kind::gauss_mult_noise: return;
    case Kind::substitute: break;
  }
  each([&](Real value) {
    const bool listed = value >= 0 && value < static_cast<Real>(arguments.size()) && value == std::trunc(value);
    return listed ? static_cast<Real>(arguments[static_cast<size_t>(value)]) : std::numeric_limits<Real>::quiet_NaN();
  });
}

}  // namespace

const std::vector<std::string>& preprocessing_step_names() {
  static const std::vector<std::string> names = {"scale", "offset",           "clip",      "sqrt",
                                                 "cbrt",  "gauss_mult_noise", "substitute"};
  return names;
}

bool has_step(const PreprocessingSteps& steps, Kind kind) {
  return std::ranges::count(steps, kind, &PreprocessingStep::kind) > 0;
}

size_t listed_bands(const PreprocessingStep& step) {
  const size_t count = step.arguments.size();
  if (step.kind == Kind::clip) return count > 2 ? count / 2 : 0;
  return step.kind == Kind::cbrt ? count : 0;
}

bool has_usable_arguments(const PreprocessingStep& step) {
  const std::vector<double>& arguments = step.arguments;
  switch (step.kind) {
    case Kind::scale: return arguments.size() == 1 && arguments[0] != 0;
    case Kind::offset:
    case Kind::gauss_mult_noise: return arguments.size() == 1;
    case Kind::clip: return are_ordered_pairs(arguments);
    case Kind::sqrt: return arguments.empty();
    case Kind::cbrt: return true;
    case Kind::substitute: break;
  }
  return !arguments.empty();
}

void apply_step(const PreprocessingStep& step, std::span<float> values) { apply_to(step, values); }

double apply_steps(const PreprocessingSteps& steps, double value) {
  for (const PreprocessingStep& step : steps) apply_to(step, std::span(&value, 1));
  return value;
}

std::string describe(const PreprocessingStep& step) {
  if (listed_bands(step) > 0) return step.kind == Kind::clip ? "each band clipped" : describe_roots(step.arguments);
  switch (step.kind) {
    case Kind::scale: return fmt::format("divided by {}", step.arguments[0]);
    case Kind::offset: return fmt::format("offset by {}", step.arguments[0]);
    case Kind::clip: return fmt::format("clipped to {}..{}", step.arguments[0], step.arguments[1]);
    case Kind::sqrt: return "square root";
    case Kind::cbrt: return "cube root";
    case Kind::gauss_mult_noise: return fmt::format("noise of {} in training", step.arguments[0]);
    case Kind::substitute: break;
  }
  return "substituted";
}

}  // namespace delta::imagery
