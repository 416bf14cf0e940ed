// The intervals' coverage, on seeded samples from populations whose true scores are known.
#include "ml/metrics/intervals.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "delta/tensor/random.h"

namespace delta::ml {
namespace {

constexpr int kClassCount = 3;
constexpr int kTrials = 400;
constexpr int kUnitsInPopulation = 40'000;

struct Sample {
  ConfusionMatrix confusion{kClassCount};
  Evidence evidence;

  void begin_unit() {
    ++evidence.units;
    evidence.groups.emplace_back(kClassCount * kClassSums);
  }
  void add(int truth, int given, int64_t pixels) {
    confusion.add(truth, given, pixels);
    PixelSums& sums = evidence.groups.back();
    sums[place_of(truth, kLabelledPixels)] += static_cast<double>(pixels);
    sums[place_of(given, kMappedPixels)] += static_cast<double>(pixels);
    if (truth == given) sums[place_of(truth, kRightPixels)] += static_cast<double>(pixels);
  }
  void add_class(int truth, double pixels, double wrong_share, RandomStream& random) {
    const int64_t wrong = std::llround(pixels * wrong_share);
    add(truth, truth, std::llround(pixels) - wrong);
    add(truth, (truth + 1 + static_cast<int>(random.below(2))) % kClassCount, wrong);
  }
};

// Polygons of one class and unequal sizes. One in seven is mostly wrong, and the others nearly right.
void draw_polygon(Sample& sample, RandomStream& random) {
  const double pixels = 2 + std::exp(3 + 0.8 * random.normal());
  const double wrong = random.uniform() < 0.15 ? random.uniform(0.6, 1) : 0.1 * std::pow(random.uniform(), 3);
  sample.add_class(static_cast<int>(random.below(kClassCount)), pixels, wrong, random);
}

// Blocks of all classes, of which the last is rare. Some blocks are harder than others for every class.
void draw_block(Sample& sample, RandomStream& random) {
  const double hardness = random.normal();
  for (int truth = 0; truth < kClassCount; ++truth) {
    const double pixels = (truth == 2 ? 400 : 4000) * random.uniform();
    const double odds = std::exp(-2 + 0.6 * hardness + 0.5 * random.normal());
    sample.add_class(truth, pixels, odds / (1 + odds), random);
  }
}

Sample sample_of(const std::string& unit, int units, uint64_t trial) {
  RandomStream random(1, trial, units, unit);
  Sample sample{.evidence = {.unit = unit}};
  for (int count = 0; count < units; ++count) {
    sample.begin_unit();
    (unit == "block" ? draw_block : draw_polygon)(sample, random);
  }
  return sample;
}

// Blocks of 1,000 pixels, each with its own level, bias and noise.
Evidence errors_of(int units, uint64_t trial) {
  RandomStream random(2, trial, units, "errors");
  Evidence evidence{.unit = "block", .units = units};
  for (int count = 0; count < units; ++count) {
    const double level = 4 * random.normal();
    const double bias = 0.2 + 0.5 * random.normal();
    const double noise = std::exp(0.3 * random.normal());
    const double absolute = (std::abs(bias + noise) + std::abs(bias - noise)) / 2;
    PixelSums means = {1, bias * bias + noise * noise, absolute, bias, level, level * level + 9};
    for (double& sum : means) sum *= 1000;
    evidence.groups.push_back(means);
  }
  return evidence;
}

class CoverageTally {
 public:
  void add(const std::string& name, const std::optional<ScoreInterval>& interval, std::optional<double> truth) {
    if (!interval) return;
    tallies_[name].first += interval->low <= truth && truth <= interval->high ? 1 : 0;
    tallies_[name].second += 1;
  }

  // A share of 0.95 in 400 trials has a standard error of 0.011.
  void expect_between(double low, double high, const std::string& title) const {
    std::string line = title;
    for (const auto& [name, tally] : tallies_) {
      const double share = tally.first / tally.second;
      line += fmt::format(", {} {:.3f}", name, share);
      EXPECT_GE(tally.second, 0.9 * kTrials) << title << ' ' << name;
      EXPECT_GE(share, low) << title << ' ' << name;
      EXPECT_LE(share, high) << title << ' ' << name;
    }
    fmt::print("{}\n", line);
    EXPECT_EQ(tallies_.size(), 4);
  }

 private:
  std::map<std::string, std::pair<double, double>> tallies_;  // those that held the truth, and all
};

TEST(Intervals, OfClassesHoldTheTrueScoresAbout95TimesIn100) {
  for (const char* unit : {"polygon", "block"}) {
    const Scores truth = compute_scores(sample_of(unit, kUnitsInPopulation, 0).confusion);
    for (const int units : {12, 30, 100}) {
      CoverageTally coverage;
      for (int trial = 0; trial < kTrials; ++trial) {
        const Sample sample = sample_of(unit, units, trial);
        const JudgedScores scores = judge_scores(sample.confusion, sample.evidence);
        coverage.add("accuracy", scores.accuracy_interval, truth.accuracy);
        coverage.add("mean IoU", scores.mean_iou_interval, truth.mean_iou);
        coverage.add("IoU", scores.intervals[2].iou, truth.classes[2].iou);
        coverage.add("recall", scores.intervals[2].recall, truth.classes[2].recall);
      }
      coverage.expect_between(0.91, 0.985, fmt::format("{} {}s", units, unit));
    }
  }
}

TEST(Intervals, OfAQuantityHoldTheTrueScoresAbout95TimesIn100) {
  const Figures truth = error_figures(total_of(errors_of(kUnitsInPopulation, 0).groups));
  for (const int units : {12, 30}) {
    CoverageTally coverage;
    for (int trial = 0; trial < kTrials; ++trial) {
      for (const auto& [name, interval] : error_intervals(errors_of(units, trial)))
        coverage.add(name, interval, truth.at(name));
    }
    coverage.expect_between(0.91, 0.985, fmt::format("{} blocks", units));
  }
}

// Wilson's interval for n of n starts at n / (n + 1.96 * 1.96).
TEST(Intervals, WithoutErrorsAreAsWideAsTheUnitsAreFewWhateverTheirPixels) {
  for (const int64_t pixels : {10, 1'000'000}) {
    Sample sample{.evidence = {.unit = "polygon"}};
    for (int unit = 0; unit < 6; ++unit) {
      sample.begin_unit();
      sample.add(unit % kClassCount, unit % kClassCount, pixels);
    }
    const JudgedScores scores = judge_scores(sample.confusion, sample.evidence);
    EXPECT_NEAR(scores.accuracy_interval.value().low, 6 / 9.8415, 1e-4);
    EXPECT_NEAR(scores.accuracy_interval.value().high, 1, 1e-12);
    EXPECT_NEAR(scores.intervals[0].iou.value().low, 2 / 5.8415, 1e-4);
    EXPECT_LT(scores.mean_iou_interval.value().low, 0.65);
  }
  EXPECT_TRUE(error_intervals(errors_of(1, 0)).empty());
}

TEST(Intervals, FoldsOfAQuantityArePooledAboutOneOrigin) {
  // Labels of 9 and 11, and of 19 and 21, each mapped 1 too high: their variance is 26.
  const Evidence all = pool_evidence({{"block", 1, {{2, 2, 2, 2, 0, 2}}, 10}, {"block", 1, {{2, 2, 2, 2, 0, 2}}, 20}});
  EXPECT_EQ(all.units, 2);
  EXPECT_DOUBLE_EQ(error_figures(total_of(all.groups)).at("r2"), 1 - 1.0 / 26);
}

}  // namespace
}  // namespace delta::ml
