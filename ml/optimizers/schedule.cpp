#include "ml/optimizers/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "config/component.h"
#include "config/json_schema.h"

namespace delta::ml {
namespace {

using config::Option;

const Option<double> kInitial(config::number(config::kNotNegative), {.key = "initial_learning_rate", .required = true});
const Option<int64_t> kDecaySteps(config::integer(1), {.key = "decay_steps"});
const Option<double> kAlpha(config::number(config::kZeroToOne), {.key = "alpha", .default_value = 0.0});
const Option<double> kTarget(config::number(config::kPositive), {.key = "warmup_target"});
const Option<int64_t> kWarmupSteps(config::integer(0, 1'000'000'000), {.key = "warmup_steps", .default_value = 0});

const std::vector<config::NamedSchema>& schedule_kinds() {
  static const std::vector<config::NamedSchema> kinds = {
      {"CosineDecay", {&kInitial, &kDecaySteps, &kAlpha, &kTarget, &kWarmupSteps}}};
  return kinds;
}

Schedule read_cosine_decay(const config::Component& component, const config::Config& arguments) {
  if (arguments.get(kWarmupSteps) > 0 && !arguments.find(kTarget)) {
    throw component.location.error("CosineDecay has warmup_steps but no warmup_target", "add the rate to warm up to");
  }
  const Schedule schedule{.initial = arguments.get(kInitial),
                          .peak = arguments.find(kTarget).value_or(arguments.get(kInitial)),
                          .final_share = arguments.get(kAlpha),
                          .warmup_steps = arguments.get(kWarmupSteps),
                          .decay_steps = arguments.find(kDecaySteps)};
  if (schedule.peak == 0) throw component.location.error("this CosineDecay is 0 throughout", "add a warmup_target");
  return schedule;
}

Schedule read_schedule(const config::Value& value) {
  if (!value.is_map()) {
    const double rate = config::number(config::kPositive).read(value);
    return {.initial = rate, .peak = rate};
  }
  const config::Component component = config::read_component(value, "schedule");
  const config::NamedSchema& kind = config::look_up(component, schedule_kinds(), "schedule");
  return read_cosine_decay(component, config::read_arguments(component, kind.arguments));
}

config::Value schedule_shape() {
  const config::Value rate = config::number(config::kPositive).description.shape();
  return config::Value::map({{"anyOf", config::Value::list({rate, config::component_shape(schedule_kinds())})}});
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
  return {{"a number above 0, or a schedule such as CosineDecay", schedule_shape}, read_schedule};
}

}  // namespace delta::ml
