// Time limits, on simulated machines: no test here reads a clock.
#include "ml/training/pacer.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>
#include <set>
#include <utility>

#include "config/yaml.h"
#include "ml/planning/plan.h"
#include "ml/training/scoring_time.h"

namespace delta::ml {
namespace {

// Costs are in seconds at the usual speed.
struct Job {
  double limit = 300;
  double survey = 2;
  double step = 0.25;
  double first_step = 0;  // on top
  int64_t validate_every = 200;
  double validation = 2;
  double test = 4;
  double saving = 0.5;
  std::optional<int64_t> most_steps;

  double slow_until = 0;
  double slowness = 1;  // until then
  double change_at = 1e18;
  double later_slowness = 1;
  bool scoring_keeps_its_speed = false;  // as when it waits for the CPU, and the steps for a GPU
  double stall_at = 1e18;
  double stall = 0;
  double noise = 0;
  uint64_t seed = 0;
};

// Calls the pacer as the training loop and the run's end do.
class Simulation {
 public:
  explicit Simulation(const Job& job) : job_(job), random_(job.seed) { now = job.survey; }

  // One start of the run.
  Simulation& run(int64_t stops_after = INT64_MAX) {
    Pacer pacer(paced_run());
    if (pacing.empty()) pacing = {pacer.first_pace(schedule_)};
    pacer.begin();
    spend(job_.first_step);
    while (steps() < stops_after) {
      rates.push_back(schedule_.paced_rate_at(steps(), pacing));
      spend(job_.step);
      if (now >= job_.stall_at) now += std::exchange(job_.stall, 0);
      pacer.end_step();
      if (steps() == pacing.back().total_steps) {
        score(2 * job_.validation + job_.test + job_.saving);
        break;
      }
      if (job_.validate_every > 0 && steps() % job_.validate_every == 0) {
        score(job_.validation);
        pacer.end_validation();
      }
      if (const std::optional<Pace> pace = pacer.revise(steps(), schedule_, pacing)) pacing.push_back(*pace);
      schedule_.warmup_steps = pacing.back().warmup_steps;
    }
    return *this;
  }

  int64_t steps() const { return std::ssize(rates); }
  double share_of_limit() const { return now / job_.limit; }
  double rate_from_record(int64_t step) const { return schedule_.paced_rate_at(step, pacing); }

  double now = 0;
  Pacing pacing;
  std::vector<double> rates;  // the peak is 1

 private:
  PacedRun paced_run() {
    PacedRun paced{.limit = job_.limit,
                   .elapsed = [this] { return now; },
                   .first_step = steps(),
                   .most_steps = job_.most_steps,
                   .warmup_for = planned_warmup,
                   .validate_every = job_.validate_every,
                   .validations_at_end = 2};
    // A tenth of the scoring is tried, and all of the saving.
    if (job_.validate_every > 0) paced.validation = [this] { return 10 * score(job_.validation / 10); };
    paced.ending = {[this] { return 10 * score(job_.test / 10); }, [this] { return score(job_.saving); }};
    return paced;
  }

  double slowness() const {
    return now < job_.slow_until ? job_.slowness : now >= job_.change_at ? job_.later_slowness : 1;
  }
  double jitter(double size) { return 1 + size * (static_cast<double>(random_() % 2001) / 1000 - 1); }
  void spend(double seconds) { now += seconds * slowness() * jitter(job_.noise); }
  double score(double seconds) {
    const double began = now;
    const double part = seconds / 10 * jitter(job_.noise / 4);
    for (int index = 0; index < 10; ++index) now += part * (job_.scoring_keeps_its_speed ? 1 : slowness());
    return now - began;
  }

  Job job_;
  std::mt19937_64 random_;
  Schedule schedule_{.initial = 1.0 / 30, .peak = 1, .final_share = 0, .warmup_steps = 500};
};

// From 20 seconds to days, from 100 steps to 5,000, and with an ending of up to a fifth of the limit.
Job random_job(uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto between = [&](double low, double high) {
    return low * std::pow(high / low, static_cast<double>(random() % 10'000) / 10'000);
  };
  Job job{.limit = between(20, 300'000), .seed = seed};
  const double steps = between(100, 5000);
  job.step = job.limit / steps;
  job.survey = job.limit * between(0.001, 0.15);
  job.first_step = job.limit * between(0.0001, 0.02);
  job.validate_every = seed % 5 == 0 ? 0 : std::llround(steps * between(0.1, 2));
  job.validation = job.validate_every == 0 ? 0 : job.limit * between(0.001, 0.03);
  job.test = job.limit * between(0.001, 0.12);
  job.saving = job.limit * between(0.001, 0.02);
  job.noise = between(0.01, 0.4);
  job.scoring_keeps_its_speed = seed % 3 == 0;
  job.change_at = job.limit * between(0.3, 0.65);
  job.slow_until = job.survey + job.limit * between(0.02, 0.15);
  return job;
}

void expect_sound(const Simulation& run) {
  EXPECT_GE(run.share_of_limit(), 0.90);
  EXPECT_LE(run.share_of_limit(), 1.03);
  EXPECT_LT(run.rates.back(), 0.04);
  EXPECT_LE(run.pacing.size(), 80);
  const auto peak = std::ranges::max_element(run.rates);
  EXPECT_DOUBLE_EQ(*peak, 1);
  EXPECT_TRUE(std::is_sorted(run.rates.begin(), peak));
  EXPECT_TRUE(std::is_sorted(peak, run.rates.end(), std::greater()));
  // Later paces change nothing that came before them, so the whole record repeats the run.
  for (int64_t step = 0; step < run.steps(); step += 7) ASSERT_EQ(run.rate_from_record(step), run.rates[step]) << step;
}

void expect_sound_for_many_jobs(double first_slowness, double later_slowness) {
  double least = 1e9;
  double most = 0;
  size_t paces = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Job job = random_job(seed);
    job.slowness = first_slowness;
    job.later_slowness = later_slowness;
    Simulation run(job);
    expect_sound(run.run());
    least = std::min(least, run.share_of_limit());
    most = std::max(most, run.share_of_limit());
    paces = std::max(paces, run.pacing.size());
  }
  fmt::print("{:.1f} to {:.1f}% of the limit, with at most {} paces\n", 100 * least, 100 * most, paces);
}

TEST(Pacer, KeepsTheLimitAtASteadySpeed) { expect_sound_for_many_jobs(1, 1); }
TEST(Pacer, KeepsTheLimitWhenTheSpeedHalves) { expect_sound_for_many_jobs(1, 2); }
TEST(Pacer, KeepsTheLimitWhenTheSpeedDoubles) { expect_sound_for_many_jobs(1, 0.5); }
TEST(Pacer, KeepsTheLimitAfterASlowStart) { expect_sound_for_many_jobs(5, 1); }
TEST(Pacer, KeepsTheLimitWhenASlowStartIsFollowedByHalfTheSpeed) { expect_sound_for_many_jobs(3, 2); }

TEST(Pacer, KeepsTheLimitOnAGpuWhoseFirstStepAndScoringAreSlow) {
  for (const double later_slowness : {0.5, 1.0, 2.0}) {
    const Job job{.limit = 20,
                  .survey = 1.5,
                  .step = 0.004,
                  .first_step = 3,
                  .validate_every = 150,
                  .validation = 0.4,
                  .test = 3,
                  .saving = 0.8,
                  .change_at = 10,
                  .later_slowness = later_slowness,
                  .scoring_keeps_its_speed = true,
                  .noise = 0.2};
    Simulation run(job);
    expect_sound(run.run());
    EXPECT_GT(run.pacing.back().warmup_steps, 50);
  }
}

// The largest difference from the rates of a run that was given the same number of steps.
double distance_from_plain_schedule(const Simulation& run, int64_t first_step = 0) {
  const Schedule plain{.initial = 1.0 / 30, .peak = 1, .final_share = 0, .warmup_steps = planned_warmup(run.steps())};
  double distance = 0;
  for (int64_t step = first_step; step < run.steps(); ++step)
    distance = std::max(distance, std::abs(run.rates[step] - plain.rate_at(step, run.steps())));
  return distance;
}

TEST(Pacer, AtASteadySpeedGivesAboutTheScheduleOfAFixedLength) {
  Simulation run({.noise = 0.05});
  run.run();
  // 98% of 300 s, less the survey, five validations and the ending, is 1,094 steps.
  EXPECT_NEAR(static_cast<double>(run.steps()), 1094, 15);
  EXPECT_LT(distance_from_plain_schedule(run), 0.08);
  EXPECT_LE(run.pacing.size(), 12);
}

TEST(Pacer, OneStallDoesNotUseUpTheSchedule) {
  Simulation run({.limit = 60, .step = 0.01, .validate_every = 0, .validation = 0, .stall_at = 20, .stall = 10});
  expect_sound(run.run());
  // The steps that it cost could not be foreseen, which alone puts the decay about 0.12 behind.
  EXPECT_LT(distance_from_plain_schedule(run, run.pacing.back().warmup_steps), 0.2);
}

TEST(Pacer, LowersTheRateOverAFewStepsIfTheTimeIsSuddenlyGone) {
  Simulation run({.stall_at = 100, .stall = 1000});
  run.run();
  EXPECT_LE(run.steps() - run.pacing.back().step, 8);
  EXPECT_LT(run.rates.back(), 0.05);
}

TEST(Pacer, AResumedRunGetsWhatIsLeftOfTheLimit) {
  for (const int64_t step : {1, 40, 500, 1000}) {
    Simulation run({.first_step = 1, .noise = 0.1});
    run.run(step).now += 3;
    expect_sound(run.run());
  }
}

TEST(Pacer, EndsARunThatIsStoppedAfterEveryStep) {
  Simulation run({.limit = 60});
  while (run.pacing.empty() || run.steps() < run.pacing.back().total_steps) run.run(run.steps() + 1);
  EXPECT_NEAR(run.share_of_limit(), 0.965, 0.065);
}

TEST(Pacer, AGivenLengthHoldsIfItIsTheShorter) {
  Simulation brief({.most_steps = 5});
  EXPECT_EQ(brief.run().steps(), 5);
  EXPECT_EQ(brief.pacing.size(), 1);
  Simulation slowed({.most_steps = 800, .slow_until = 20, .slowness = 4});
  EXPECT_EQ(slowed.run().steps(), 800);
  expect_sound(Simulation({.most_steps = INT64_MAX}).run());
}

TEST(Pacer, RefusesALimitThatIsTooShortAndNamesOneThatWillDo) {
  const std::vector<Job> jobs = {{.limit = 20, .survey = 25},
                                 {.limit = 20, .step = 2},
                                 {.limit = 3600, .step = 300},
                                 {.limit = 20, .step = 0.01, .test = 30}};
  for (Job job : jobs) {
    try {
      Simulation(job).run();
      ADD_FAILURE() << job.step;
    } catch (const LimitTooShort& error) {
      EXPECT_TRUE(error.hint().starts_with("use --time-limit "));
      job.limit = error.enough();
      EXPECT_GE(Simulation(job).run().steps(), 150);
    }
  }
}

TEST(Pacing, SpreadsWhatIsLeftOverTheStepsThatAreLeft) {
  const Schedule schedule{.initial = 0, .peak = 2, .final_share = 0, .warmup_steps = 6};
  const Pacing pacing = pacing_type().read(config::parse_yaml("[[0, 4, 50], [2, 6, 26], [16, 6, 56]]"));
  EXPECT_DOUBLE_EQ(schedule.paced_rate_at(2, pacing), 1);
  EXPECT_DOUBLE_EQ(schedule.paced_rate_at(4, pacing), 1.5);
  EXPECT_DOUBLE_EQ(schedule.paced_rate_at(6, pacing), 2);
  EXPECT_DOUBLE_EQ(schedule.paced_rate_at(16, pacing), 1);
  EXPECT_DOUBLE_EQ(schedule.paced_rate_at(36, pacing), 1 + std::cos(0.75 * std::numbers::pi));
  EXPECT_DOUBLE_EQ(schedule.paced_rate_at(56, pacing), 0);
  for (const char* wrong : {"3", "[[1, 2, 9]]", "[[0, 2]]", "[[0, 2, 9], [0, 2, 8]]", "[[0, 2, 9], [5, 2, 5]]"})
    EXPECT_THROW(pacing_type().read(config::parse_yaml(wrong)), config::Mismatch) << wrong;
}

TEST(ScoringTime, AllowsForTheTilesAndTheProgramsThatItHasNotTried) {
  for (const int64_t kinds : {1, 400}) {
    TilesByScene tiles;
    for (int64_t scene = 0; scene < 400; ++scene) tiles.push_back({{.input = {0, 0, 10'000 + scene % kinds, 100}}});
    double now = 0;
    std::set<int64_t> compiled;
    const auto work = [&](const TilesByScene& own) {
      for (const std::vector<Tile>& of_scene : own) {
        for (const Tile& tile : of_scene) now += 0.1 + (compiled.insert(tile.input.rows).second ? 0.5 : 0);
      }
    };
    const auto score = [&](const WorkShare& share) {
      now += 0.2;
      share.divide([&] { return tiles; }, work);
    };
    const double estimate = estimate_scoring_seconds({score, kAlone, 1, [&] { return now; }}, 0.5);
    const double spent = now;
    score(kAlone);
    EXPECT_NEAR(estimate / (now - spent), 1, 0.02) << kinds;
    EXPECT_LT(spent, 0.1 * estimate) << kinds;
  }
}

}  // namespace
}  // namespace delta::ml
