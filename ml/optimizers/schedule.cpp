#include "ml/optimizers/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "config/component.h"
#include "config/json_schema.h"

namespace delta::ml {
namespace {

using config::Config;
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

double periods_gone(const Config& arguments, double step) {
  const double periods = step / static_cast<double>(arguments.get(kPeriod));
  return arguments.get(kStaircase) ? std::floor(periods) : periods;
}

double exponential_rate(const Config& arguments, double step) {
  return arguments.get(kInitial) * std::pow(arguments.get(kDecayRate), periods_gone(arguments, step));
}

double inverse_time_rate(const Config& arguments, double step) {
  return arguments.get(kInitial) * (1 / (1 + arguments.get(kDecayRate) * periods_gone(arguments, step)));
}

double polynomial_rate(const Config& arguments, double step) {
  const auto period = static_cast<double>(arguments.get(kPeriod));
  const double length = arguments.get(kCycle) ? period * std::max(std::ceil(step / period), 1.0) : period;
  const double end = arguments.get(kEndRate);
  return end + (arguments.get(kInitial) - end) * std::pow(1 - std::min(step / length, 1.0), arguments.get(kPower));
}

double piecewise_rate(const Config& arguments, double step) {
  const std::vector<int64_t> boundaries = arguments.get(kBoundaries);
  return arguments.get(kValues)[std::ranges::lower_bound(boundaries, static_cast<int64_t>(step)) - boundaries.begin()];
}

double restarting_rate(const Config& arguments, double step) {
  const double lengthening = arguments.get(kLengthening);
  const double alpha = arguments.get(kAlpha);
  auto period = static_cast<double>(arguments.get(kFirstPeriod));
  double restarts = lengthening == 1 ? std::floor(step / period) : 0;
  for (step -= restarts * period; step >= period; ++restarts) {
    step -= period;
    period *= lengthening;
  }
  return arguments.get(kInitial) *
         (alpha + (1 - alpha) * std::pow(arguments.get(kLowering), restarts) * half_cosine(step / period));
}

void check_pieces(const config::Component& component, const Config& arguments) {
  const std::vector<int64_t> boundaries = arguments.get(kBoundaries);
  if (arguments.get(kValues).size() == boundaries.size() + 1 && std::ranges::is_sorted(boundaries)) return;
  throw component.location.error("PiecewiseConstantDecay needs rising boundaries, and one value more than those",
                                 "write, for example, {boundaries: [100], values: [0.01, 0.001]}");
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
  double (*rate)(const Config& arguments, double step);  // null for CosineDecay, which is a plain Schedule
};

const std::vector<ScheduleKind>& schedule_kinds() {
  static const std::vector<ScheduleKind> kinds = {
      {"CosineDecay", {&kInitial, &kDecaySteps, &kAlpha, &kTarget, &kWarmupSteps}, nullptr},
      {"CosineDecayRestarts", {&kInitial, &kFirstPeriod, &kLengthening, &kLowering, &kAlpha}, restarting_rate},
      {"ExponentialDecay", {&kInitial, &kPeriod, &kDecayRate, &kStaircase}, exponential_rate},
      {"InverseTimeDecay", {&kInitial, &kPeriod, &kDecayRate, &kStaircase}, inverse_time_rate},
      {"PiecewiseConstantDecay", {&kBoundaries, &kValues}, piecewise_rate},
      {"PolynomialDecay", {&kInitial, &kPeriod, &kEndRate, &kPower, &kCycle}, polynomial_rate}};
  return kinds;
}

Schedule read_schedule(const config::Value& value) {
  if (!value.is_map()) {
    const double rate = config::number(config::kPositive).read(value);
    return {.initial = rate, .peak = rate};
  }
  const config::Component component = config::read_component(value, "schedule");
  const ScheduleKind& kind = config::look_up(component, schedule_kinds(), "schedule");
  const Config arguments = config::read_arguments(component, kind.arguments);
  if (kind.rate == nullptr) return read_cosine_decay(component, arguments);
  if (kind.rate == piecewise_rate) check_pieces(component, arguments);
  const double first = kind.rate(arguments, 0);
  return {
      .initial = first, .peak = first, .curve = std::bind_front(kind.rate, arguments), .curve_name = component.name};
}

config::Value schedule_shape() {
  const config::Value rate = config::number(config::kPositive).description.shape();
  return config::Value::map(
      {{"anyOf", config::Value::list({rate, config::component_shape(config::named_schemas(schedule_kinds()))})}});
}

// Of a phase that each pace puts between the two steps that `bounds_of` gives.
double share_of_phase(const Pacing& pacing, int64_t step, auto bounds_of) {
  double share = 0;
  for (size_t index = 0; index < pacing.size(); ++index) {
    const auto [begin, end] = bounds_of(pacing[index]);
    const int64_t from = std::max(pacing[index].step, begin);
    const int64_t until = index + 1 < pacing.size() ? std::min(step, pacing[index + 1].step) : step;
    if (until <= from) continue;
    share += (1 - share) * (until >= end ? 1 : static_cast<double>(until - from) / static_cast<double>(end - from));
  }
  return share;
}

Pacing read_pacing(const config::Value& value) {
  if (!value.is_list()) throw config::Mismatch{value};
  Pacing pacing;
  for (const config::Value& item : value.items()) {
    if (item.items().size() != 3) throw config::Mismatch{item};
    const std::vector<int64_t> numbers = config::one_or_more(config::integer(0)).read(item);
    const Pace pace{numbers[0], numbers[1], numbers[2]};
    const bool is_in_order = pacing.empty() ? pace.step == 0 : pace.step > pacing.back().step;
    if (!is_in_order || pace.total_steps <= pace.step)
      throw config::Mismatch{item, "the steps rise from 0, and each is less than its total"};
    pacing.push_back(pace);
  }
  return pacing;
}

}  // namespace

double decayed_share(const Pacing& pacing, int64_t step) {
  return share_of_phase(pacing, step, [](const Pace& pace) { return std::pair(pace.warmup_steps, pace.total_steps); });
}

double Schedule::rate_at(int64_t step, int64_t total_steps) const {
  if (curve) return curve(static_cast<double>(step));
  if (step < warmup_steps)
    return initial + (peak - initial) * static_cast<double>(step) / static_cast<double>(warmup_steps);
  const int64_t length = decay_steps.value_or(std::max<int64_t>(total_steps - warmup_steps, 1));
  const double done = static_cast<double>(std::min(step - warmup_steps, length)) / static_cast<double>(length);
  return peak * (final_share + (1 - final_share) * half_cosine(done));
}

double Schedule::paced_rate_at(int64_t step, const Pacing& pacing) const {
  if (!follows_length()) return rate_at(step, pacing.back().total_steps);
  if (step >= warmup_steps) return peak * (final_share + (1 - final_share) * half_cosine(decayed_share(pacing, step)));
  const auto warmup_of = [](const Pace& pace) { return std::pair(int64_t{0}, pace.warmup_steps); };
  return initial + (peak - initial) * share_of_phase(pacing, step, warmup_of);
}

config::Type<Schedule> schedule_type() {
  return {{"a number above 0, or a schedule such as CosineDecay", schedule_shape}, read_schedule};
}

config::Type<Pacing> pacing_type() {
  return {{"a list of [step, warm-up steps, total steps]",
           config::shape("{type: array, items: {type: array, items: {type: integer}, minItems: 3, maxItems: 3}}")},
          read_pacing};
}

config::Value pacing_value(const Pacing& pacing) {
  config::Value list = config::Value::list();
  for (const Pace& pace : pacing)
    list.items().push_back(config::Value::list({pace.step, pace.warmup_steps, pace.total_steps}));
  return list;
}

}  // namespace delta::ml
