#include "ml/training/pacer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/wording.h"

namespace delta::ml {
namespace {

// The first steps wait for memory, caches and a GPU's compiler, so the quickest of this many stands for them.
constexpr int64_t kStartingSteps = 3;
constexpr int64_t kLongestPacedRun = 1'000'000'000'000;

// Rounded up, as --time-limit takes it.
std::string as_limit(double seconds) {
  if (seconds <= 90) return fmt::format("{:.0f}s", 5 * std::ceil(seconds / 5));
  if (seconds <= 7200) return fmt::format("{:.0f}m", std::ceil(seconds / 60));
  return fmt::format("{:.0f}h", std::ceil(seconds / 3600));
}

}  // namespace

LimitTooShort::LimitTooShort(double limit, const std::string& cause, double enough)
    : Error(fmt::format("a time limit of {} is too short to learn anything: {}", format_duration(limit), cause),
            fmt::format("use --time-limit {} or more, or leave it out", as_limit(enough))),
      enough_(enough) {}

void StepTime::add(double seconds, double memory) {
  seconds = std::max(seconds, 1e-9);
  if (++count_ <= kStartingSteps) {
    seconds_ = count_ == 1 ? seconds : std::min(seconds_, seconds);
    return;
  }
  // One stall says little of the steps to come, and the time that it took is missed in any case.
  seconds = std::min(seconds, std::max(3 * this->seconds(), memory / 4));
  const double kept = std::max(std::exp(-seconds / memory), 0.7);
  seconds_ = kept * seconds_ + seconds;
  steps_ = kept * steps_ + 1;
}

Pacer::Pacer(PacedRun run) : run_(std::move(run)) {
  if (run_.validation) chores_.push_back({run_.validation, run_.validations_at_end});
  for (const Rehearsal& each : run_.ending) chores_.push_back({each});
}

// A long run is the safe guess, since the few steps until it is revised then use up little of the schedule.
Pace Pacer::first_pace(const Schedule& schedule) const {
  return {0, schedule.warmup_steps, run_.most_steps.value_or(run_.first_step + schedule.warmup_steps + 10'000)};
}

void Pacer::begin() { now_ = began_at_ = revised_at_ = run_.elapsed(); }

void Pacer::end_step() {
  const double before = std::exchange(now_, run_.elapsed());
  if (step_time_.count() == 0) first_step_ended_at_ = now_;
  // Far from the end a steady figure keeps the schedule smooth, and near it a fresh one keeps the limit.
  const double far_from_end = std::max(0.1 * (run_.limit - ending_seconds() - now_), 0.005 * run_.limit);
  step_time_.add(now_ - before, std::max(std::min(far_from_end, (now_ - first_step_ended_at_) / 4), 1e-9));
}

void Pacer::end_validation() {
  const double before = std::exchange(now_, run_.elapsed());
  if (step_time_.count() >= kStartingSteps) record(chores_.front(), now_ - before);
}

void Pacer::record(Chore& chore, double seconds) {
  chore.step_seconds = step_time_.seconds();
  chore.steps = seconds / chore.step_seconds;
  chore.timed_at = now_;
}

void Pacer::rehearse(Chore& chore) {
  const double seconds = chore.rehearse();
  const double before = std::exchange(now_, run_.elapsed());
  record(chore, seconds);
  chore.rehearsal_steps = (now_ - before) / chore.step_seconds;
  ++chore.rehearsals;
}

void Pacer::rehearse_all() {
  has_rehearsed_ = true;
  for (Chore& chore : chores_) rehearse(chore);
}

// Steps and scoring need not slow down alike, as on a GPU, so what weighs much is timed again near the end.
void Pacer::rehearse_stale() {
  constexpr int kMostRehearsals = 3;
  const double step = step_time_.seconds();
  for (Chore& chore : chores_) {
    const double seconds = chore.times_at_end * chore.steps * std::max(step, chore.step_seconds);
    const double left = target() - ending_seconds() - now_;
    const double age = (now_ - chore.timed_at) / run_.limit;
    const bool has_other_speed = std::abs(std::log(step / chore.step_seconds)) > 0.2;
    const bool is_stale = age > (has_other_speed ? 0.03 : 0.3);
    const double cost = chore.rehearsal_steps * step;
    const bool is_near_end = left < std::max(0.1 * run_.limit, seconds) + cost;
    if (seconds > 0.025 * run_.limit && is_stale && is_near_end && left > cost && chore.rehearsals < kMostRehearsals)
      rehearse(chore);
  }
}

double Pacer::ending_seconds() const {
  double steps = 0;
  for (const Chore& chore : chores_) steps += chore.times_at_end * chore.steps;
  return steps * step_time_.seconds();
}

double Pacer::seconds_until(int64_t total, int64_t step) const {
  auto steps = static_cast<double>(total - step);
  if (run_.validate_every > 0 && total > step) {
    const int64_t validations = (total - 1) / run_.validate_every - step / run_.validate_every;
    steps += static_cast<double>(validations) * chores_.front().steps;
  }
  return steps * step_time_.seconds() + ending_seconds();
}

// Nothing can be corrected during the ending, so a long one gets a wider margin.
double Pacer::target() const { return 0.98 * run_.limit - std::min(ending_seconds() / 8, 0.02 * run_.limit); }

int64_t Pacer::fitting_steps(int64_t step) const {
  const double left = target() - now_;
  const int64_t most = std::min(run_.most_steps.value_or(kLongestPacedRun), kLongestPacedRun);
  int64_t fits = step;
  for (int64_t too_many = most + 1; too_many - fits > 1;) {
    const int64_t middle = fits + (too_many - fits) / 2;
    (seconds_until(middle, step) <= left ? fits : too_many) = middle;
  }
  // One step more may bring a whole validation with it, and still end nearer to the target.
  const double over = seconds_until(fits + 1, step) - left;
  const bool is_nearer = over < left - seconds_until(fits, step) && target() + over < 1.01 * run_.limit;
  return std::min(fits + (is_nearer ? 1 : 0), most);
}

int64_t Pacer::fewest_steps() const { return std::min(kFewestPacedSteps, run_.most_steps.value_or(kFewestPacedSteps)); }

void Pacer::check_enough_time(int64_t step) {
  // A slow start may pass, so all but the next two steps get the benefit of the doubt.
  const auto missing = static_cast<double>(std::max<int64_t>(fewest_steps() - step, 0));
  const double hoped_for = std::min(missing, 2 + (missing - 2) / 8);
  if (now_ + hoped_for * step_time_.seconds() + ending_seconds() <= run_.limit) return;
  if (!has_rehearsed_) rehearse_all();
  // A longer limit also gets a larger network, whose steps take longer.
  constexpr int64_t kUsefulSteps = 200;
  const int64_t useful = std::min(kUsefulSteps, run_.most_steps.value_or(kUsefulSteps));
  throw LimitTooShort(run_.limit,
                      fmt::format("{} had gone before training began, a step takes {:.3f}s, and scoring and saving "
                                  "take {}",
                                  format_duration(began_at_), step_time_.seconds(), format_duration(ending_seconds())),
                      2 * first_step_ended_at_ + seconds_until(useful, 0) + 3 * ending_seconds());
}

// Revisions are spaced by shares of the limit, so a run of days has no more of them than one of minutes.
bool Pacer::is_off_course(int64_t step, int64_t total) const {
  const double ending = ending_seconds();
  const double left = std::max(target() - ending - now_, 0.0);
  const double planned = seconds_until(total, step) - ending;
  if (std::abs(planned - left) < std::max(0.05 * left, 0.005 * run_.limit)) return false;
  const double pause = std::min(std::max(0.05 * left, 0.01 * run_.limit), (now_ - first_step_ended_at_) / 2);
  // A plan that is far too short would be over before the pause is.
  return now_ - revised_at_ >= pause || planned < left / 2;
}

std::optional<Pace> Pacer::revise(int64_t step, const Schedule& schedule, const Pacing& pacing) {
  // A run may be stopped so often that no start gets past its first steps. It needs a length too, and must end.
  const bool is_starting = step_time_.count() < kStartingSteps;
  const bool lacks_length = pacing.size() == 1 && !run_.most_steps;
  const bool cannot_wait = step > kStartingSteps && (lacks_length || now_ > target());
  if (step_time_.count() == 0 || (is_starting && !cannot_wait)) return std::nullopt;
  // Not at once, since the first seconds may be slow. A resumed run may be near its end.
  const bool is_new = run_.first_step < fewest_steps();
  const double rehearses_at = is_starting ? 0 : std::lerp(began_at_, run_.limit, is_new ? 0.25 : 0.05);
  const bool rehearses = !has_rehearsed_ && now_ >= rehearses_at;
  if (rehearses) rehearse_all();
  if (step < fewest_steps() || (rehearses && is_new)) check_enough_time(step);
  if (has_rehearsed_) rehearse_stale();

  if (!is_off_course(step, pacing.back().total_steps)) return std::nullopt;
  const Pace pace = fitting_pace(step, schedule, pacing);
  if (pace.total_steps == pacing.back().total_steps) return std::nullopt;
  revised_at_ = now_;
  return pace;
}

Pace Pacer::fitting_pace(int64_t step, const Schedule& schedule, const Pacing& pacing) const {
  const Pace& last = pacing.back();
  Pace pace{step, last.warmup_steps, std::max(fitting_steps(step), fewest_steps())};
  const bool is_warming_up = run_.warmup_for && step < last.warmup_steps;
  if (is_warming_up) pace.warmup_steps = std::max(run_.warmup_for(pace.total_steps), step + 1);
  // However little time is left, the rate comes down over a few steps.
  constexpr double kFewestDecaySteps = 8;
  const double to_decay = schedule.follows_length() ? 1 - decayed_share(pacing, step) : 0;
  const int64_t least = (is_warming_up ? pace.warmup_steps : step) +
                        std::max<int64_t>(std::llround(std::ceil(kFewestDecaySteps * to_decay)), 1);
  pace.total_steps = std::max(pace.total_steps, std::min(least, last.total_steps));
  return pace;
}

}  // namespace delta::ml
