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
const Option<int64_t> kPeriod(config::integer(1), {.key = "decay_steps", .required = true});
const Option<double> kDecayRate(config::number(config::kNotNegative), {.key = "decay_rate", .required = true});
const Option<bool> kStaircase(config::boolean(), {.key = "staircase", .default_value = false});
const Option<double> kEndRate(config::number(config::kNotNegative),
                              {.key = "end_learning_rate", .default_value = 1e-4});
const Option<double> kPower(config::number(config::kPositive), {.key = "power", .default_value = 1});
const Option<bool> kCycle(config::boolean(), {.key = "cycle", .default_value = false});
const Option<std::vector<int64_t>> kBoundaries(config::one_or_more(config::integer(0)),
                                               {.key = "boundaries", .required = true});
const Option<std::vector<double>> kValues(config::one_or_more(config::number(config::kNotNegative)),
                                          {.key = "values", .required = true});
const Option<int64_t> kFirstPeriod(config::integer(1), {.key = "first_decay_steps", .required = true});
const Option<double> kLengthening(config::number({.low = 1}), {.key = "t_mul", .default_value = 2});
const Option<double> kLowering(config::number(config::kNotNegative), {.key = "m_mul", .default_value = 1});

double half_cosine(double done) { return (1 + std::cos(std::numbers::pi * done)) / 2; }

Schedule following(const config::Component& component, std::function<double(double)> curve) {
  const double first = curve(0);
  return {.initial = first, .peak = first, .curve = std::move(curve), .curve_name = component.name};
}

// `share` is of the initial rate, given the decay rate and the number of periods gone.
Schedule periodic(const config::Component& component, const config::Config& arguments,
                  double (*share)(double, double)) {
  return following(component, [share, initial = arguments.get(kInitial), rate = arguments.get(kDecayRate),
                               period = static_cast<double>(arguments.get(kPeriod)),
                               in_stairs = arguments.get(kStaircase)](double step) {
    return initial * share(rate, in_stairs ? std::floor(step / period) : step / period);
  });
}

Schedule read_exponential(const config::Component& component, const config::Config& arguments) {
  return periodic(component, arguments, [](double rate, double periods) { return std::pow(rate, periods); });
}

Schedule read_inverse_time(const config::Component& component, const config::Config& arguments) {
  return periodic(component, arguments, [](double rate, double periods) { return 1 / (1 + rate * periods); });
}

Schedule read_polynomial(const config::Component& component, const config::Config& arguments) {
  return following(component, [initial = arguments.get(kInitial), end = arguments.get(kEndRate),
                               period = static_cast<double>(arguments.get(kPeriod)), power = arguments.get(kPower),
                               cycles = arguments.get(kCycle)](double step) {
    const double length = cycles ? period * std::max(std::ceil(step / period), 1.0) : period;
    return end + (initial - end) * std::pow(1 - std::min(step / length, 1.0), power);
  });
}

Schedule read_piecewise(const config::Component& component, const config::Config& arguments) {
  const std::vector<int64_t> boundaries = arguments.get(kBoundaries);
  const std::vector<double> values = arguments.get(kValues);
  if (values.size() != boundaries.size() + 1 || !std::ranges::is_sorted(boundaries)) {
    throw component.location.error("PiecewiseConstantDecay needs rising boundaries, and one value more than those",
                                   "write, for example, {boundaries: [100], values: [0.01, 0.001]}");
  }
  return following(component, [boundaries, values](double step) {
    return values[std::ranges::lower_bound(boundaries, static_cast<int64_t>(step)) - boundaries.begin()];
  });
}

Schedule read_restarts(const config::Component& component, const config::Config& arguments) {
  return following(component,
                   [initial = arguments.get(kInitial), first = static_cast<double>(arguments.get(kFirstPeriod)),
                    lengthening = arguments.get(kLengthening), lowering = arguments.get(kLowering),
                    alpha = arguments.get(kAlpha)](double step) {
                     double period = first;
                     double restarts = lengthening == 1 ? std::floor(step / first) : 0;
                     for (step -= restarts * first; step >= period; ++restarts) {
                       step -= period;
                       period *= lengthening;
                     }
                     return initial * (alpha + (1 - alpha) * std::pow(lowering, restarts) * half_cosine(step / period));
                   });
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

struct ScheduleKind {
  std::string name;
  config::Schema arguments;
  Schedule (*read)(const config::Component&, const config::Config& arguments);
};

const std::vector<ScheduleKind>& schedule_kinds() {
  static const std::vector<ScheduleKind> kinds = {
      {"CosineDecay", {&kInitial, &kDecaySteps, &kAlpha, &kTarget, &kWarmupSteps}, read_cosine_decay},
      {"CosineDecayRestarts", {&kInitial, &kFirstPeriod, &kLengthening, &kLowering, &kAlpha}, read_restarts},
      {"ExponentialDecay", {&kInitial, &kPeriod, &kDecayRate, &kStaircase}, read_exponential},
      {"InverseTimeDecay", {&kInitial, &kPeriod, &kDecayRate, &kStaircase}, read_inverse_time},
      {"PiecewiseConstantDecay", {&kBoundaries, &kValues}, read_piecewise},
      {"PolynomialDecay", {&kInitial, &kPeriod, &kEndRate, &kPower, &kCycle}, read_polynomial}};
  return kinds;
}

Schedule read_schedule(const config::Value& value) {
  if (!value.is_map()) {
    const double rate = config::number(config::kPositive).read(value);
    return {.initial = rate, .peak = rate};
  }
  const config::Component component = config::read_component(value, "schedule");
  const ScheduleKind& kind = config::look_up(component, schedule_kinds(), "schedule");
  return kind.read(component, config::read_arguments(component, kind.arguments));
}

config::Value schedule_shape() {
  const config::Value rate = config::number(config::kPositive).description.shape();
  return config::Value::map(
      {{"anyOf", config::Value::list({rate, config::component_shape(config::named_schemas(schedule_kinds()))})}});
}

}  // namespace

double Schedule::rate_at(int64_t step, int64_t total_steps) const {
  if (curve) return curve(static_cast<double>(step));
  if (step < warmup_steps)
    return initial + (peak - initial) * static_cast<double>(step) / static_cast<double>(warmup_steps);
  const int64_t length = decay_steps.value_or(std::max<int64_t>(total_steps - warmup_steps, 1));
  const double done = static_cast<double>(std::min(step - warmup_steps, length)) / static_cast<double>(length);
  return peak * (final_share + (1 - final_share) * half_cosine(done));
}

std::optional<int64_t> Schedule::first_step_needing_total() const {
  if (decay_steps || final_share == 1) return std::nullopt;
  return warmup_steps + 1;
}

config::Type<Schedule> schedule_type() {
  return {{"a number above 0, or a schedule such as CosineDecay", schedule_shape}, read_schedule};
}

}  // namespace delta::ml
