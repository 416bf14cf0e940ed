// The vote of the features that look most like each.
#include "workflows/review/look_alikes.h"

#include <gtest/gtest.h>

#include <cmath>

#include "delta/tensor/random.h"

namespace delta::ml {
namespace {

// Both traits follow the light, which varies far more than the classes differ. Only their difference tells the class.
TEST(LookAlikes, OutvoteAWrongLabelWhereOnlyARatioOfTraitsTellsTheClass) {
  for (const int count : {100, 4500}) {
    RandomStream random(1, 0, 0, "traits");
    std::vector<std::vector<double>> traits;
    std::vector<int32_t> labels;
    for (int feature = 0; feature < count; ++feature) {
      const double light = random.uniform(0, 10);
      traits.push_back({light, light + feature % 2 + random.uniform(0, 0.1), 7});
      labels.push_back(feature % 2);
    }
    labels[10] = 1;
    const auto votes = vote_by_look(traits, labels, 3);
    for (int feature = 0; feature < count; ++feature) {
      ASSERT_GT(votes[feature][feature % 2], 0.6) << feature << " of " << count;
      ASSERT_NEAR(votes[feature][0] + votes[feature][1], 1, 1e-9);
    }
    EXPECT_EQ(votes[10][2], 0);
  }
}

TEST(LookAlikes, StripesHaveContrastAtOneDistanceAndNoneAtFour) {
  imagery::Pixels stripes{{0, 0, 8, 8}, std::vector<float>(64), std::vector<uint8_t>(64, 1)};
  for (size_t pixel = 0; pixel < 64; ++pixel) stripes.values[pixel] = pixel % 2 == 0 ? 1 : 5;
  FeatureLook look;
  for (int64_t pixel = 0; pixel < 64; ++pixel) look.add(stripes, pixel);
  const std::vector<double> traits = look.traits();
  ASSERT_EQ(traits.size(), 4);
  EXPECT_DOUBLE_EQ(traits[0], 3);
  EXPECT_NEAR(std::exp(traits[1]), 2, 0.03);
  EXPECT_NEAR(std::exp(traits[2]), 4, 0.03);
  EXPECT_NEAR(std::exp(traits[3]), 0, 0.03);
}

}  // namespace
}  // namespace delta::ml
