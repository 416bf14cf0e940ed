#include "imagery/preprocessing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace delta::imagery {
namespace {

using Kind = PreprocessingStep::Kind;

template <class Real>
void apply_to(const PreprocessingStep& step, std::span<Real> values) {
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
  return std::any_of(steps.begin(), steps.end(), [&](const PreprocessingStep& step) { return step.kind == kind; });
}

bool has_usable_arguments(const PreprocessingStep& step) {
  const std::vector<double>& arguments = step.arguments;
  switch (step.kind) {
    case Kind::scale: return arguments.size() == 1 && arguments[0] != 0;
    case Kind::offset:
    case Kind::gauss_mult_noise: return arguments.size() == 1;
    case Kind::clip: return arguments.size() == 2 && arguments[0] <= arguments[1];
    case Kind::sqrt:
    case Kind::cbrt: return arguments.empty();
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
