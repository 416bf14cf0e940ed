#include "config/fields.h"

#include <gtest/gtest.h>

#include <cmath>

namespace delta::config::fields {
namespace {

struct Sample {
  int64_t count = 7;
  std::optional<double> best;
  std::vector<std::string> names;
};

Codec<Sample> sample_codec() {
  return object<Sample>({{"count", &Sample::count},
                         {"best", &Sample::best, nullable<double>()},
                         {"names", &Sample::names, many<std::string>()}});
}

TEST(Fields, AreWrittenInTheOrderOfTheirTable) {
  EXPECT_EQ(to_json(sample_codec().write({3, {}, {"a", "b"}})), R"({"count":3,"best":null,"names":["a","b"]})");
}

TEST(Fields, NumbersComeBackExactlyEvenIfTheyAreNotFinite) {
  const auto through_json = [](double best) {
    return sample_codec().read(parse_json(to_json(sample_codec().write({.best = best})))).best.value();
  };
  EXPECT_EQ(through_json(0.1 + 0.2), 0.1 + 0.2);
  EXPECT_EQ(through_json(-INFINITY), -INFINITY);
  EXPECT_TRUE(std::isnan(through_json(NAN)));
}

TEST(Fields, WhatIsAbsentOrOfAnotherKindIsZeroOrEmpty) {
  const Sample sample = sample_codec().read(parse_json(R"({"count": "many", "names": 3})"));
  EXPECT_EQ(sample.count, 0);
  EXPECT_FALSE(sample.best);
  EXPECT_TRUE(sample.names.empty());
}

}  // namespace
}  // namespace delta::config::fields
