#include "ml/optimizers/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "config/component.h"

namespace delta::ml {
namespace {

using config::Option;

Schedule read_cosine_decay(const config::Component& component) {
  static const Option<double> initial(config::number(config::kNotNegative),
                                      {.key = "initial_learning_rate", .required = true});
  static const Option<int64_t> decay_steps(config::integer(1), {.key = "decay_steps"});
  static const Option<double> alpha(config::number(config::kZeroToOne), {.key = "alpha", .default_value = 0.0});
  static const Option<double> target(config::number(config::kPositive), {.key = "warmup_target"});
  static const Option<int64_t> warmup_steps(config::integer(0, 1'000'000'000),
                                            {.key = "warmup_steps", .default_value = 0});
  static const config::Schema schema{&initial, &decay_steps, &alpha, &target, &warmup_steps};

  const config::Config arguments = config::read_arguments(component, schema);
  if (arguments.get(warmup_steps) > 0 && !arguments.find(target)) {
    throw component.location.error("CosineDecay has warmup_steps but no warmup_target", "add the rate to warm up to");
  }
  const Schedule schedule{.initial = arguments.get(initial),
                          .peak = arguments.find(target).value_or(arguments.get(initial)),
                          .final_share = arguments.get(alpha),
                          .warmup_steps = arguments.get(warmup_steps),
                          .decay_steps = arguments.find(decay_steps)};
  if (schedule.peak == 0) throw component.location.error("this CosineDecay is 0 throughout", "add a warmup_target");
  return schedule;
}

Schedule read_schedule(const config::Value& value) {
  if (!value.is_map()) {
    const double rate = config::number(config::kPositive).read(value);
    return {.initial = rate, .peak = rate};
  }
  const config::Component component = config::read_component(value, "schedule");
  config::index_of(component, {"CosineDecay"}, "schedule");
  return read_cosine_decay(component);
}

}  // namespace

double Schedule::rate_at(int64_t step, int64_t total_steps) const {
  if (step < warmup_steps)
    return initial + (peak - initial) * static_cast<double>(step) / static_cast<double>(warmup_steps);
  const int64_t length = decay_steps.value_or(std::max<int64_t>(total_steps - warmup_steps, 1));
  const double done = static_cast<double>(std::min(step - warmup_steps, length)) / static_cast<double>(length);
  return peak * (final_share + (1 - final_share) * (1 + std::cos(std::numbers::pi * done)) / 2);
}

std::optional<int64_t> Schedule::first_step_needing_total() const {
  if (decay_steps || final_share == 1) return std::nullopt;
  return warmup_steps + 1;
}

config::Type<Schedule> schedule_type() {
  return {{"a number above 0, or a schedule such as CosineDecay"}, read_schedule};
}

}  // namespace delta::ml
