#include "ml/options/device_choice.h"

#include "tests/support/checks.h"

namespace delta::ml {
namespace {

using testing::fails_with;

std::vector<Gpu> gpus_of(const std::vector<int>& capabilities) {
  std::vector<Gpu> gpus;
  gpus.reserve(capabilities.size());
  for (const int capability : capabilities) gpus.push_back({static_cast<int>(gpus.size()), "card", capability});
  return gpus;
}

DType precision_for(const std::vector<int>& capabilities, const DeviceRequest& request = {}) {
  return choose_precision(gpus_of(capabilities), request).precision;
}

TEST(Precision, FollowsTheLeastComputeCapability) {
  EXPECT_EQ(precision_for({}), DType::f32);
  EXPECT_EQ(precision_for({61}), DType::f32);
  EXPECT_EQ(precision_for({70}), DType::f16);
  EXPECT_EQ(precision_for({75, 61}), DType::f32);
  EXPECT_EQ(precision_for({80}), DType::bf16);
  EXPECT_EQ(precision_for({90}), DType::bf16);
  EXPECT_EQ(precision_for({90, 75}), DType::f16);
  EXPECT_EQ(precision_for({90, 0}), DType::f32);
  EXPECT_EQ(choose_precision(gpus_of({0}), {}).reason, "the compute capability is unknown");
}

TEST(Precision, CanBeDisabledOrNamedWhereTheDevicesAllow) {
  EXPECT_EQ(precision_for({90}, {.disables_mixed_precision = true}), DType::f32);
  EXPECT_EQ(precision_for({90}, {.precision = DType::f16, .disables_mixed_precision = true}), DType::f16);
  EXPECT_EQ(precision_for({}, {.precision = DType::f32}), DType::f32);
  EXPECT_TRUE(fails_with([] { precision_for({75}, {.precision = DType::bf16}); }, {"bfloat16", "7.5"}));
  EXPECT_TRUE(fails_with([] { precision_for({}, {.precision = DType::f16}); }, {"float16", "no GPU"}));
}

TEST(Gpus, OneThatCannotBeUsedIsANoticeUnlessItIsAskedFor) {
  GpuSurvey survey{gpus_of({61, 80, 80})};
  survey.gpus[0].problem = "no kernel image";
  EXPECT_EQ(choose_gpus(survey, {}).gpus.size(), 2U);
  EXPECT_EQ(choose_gpus(survey, -1).notice, "GPU 0 (card) cannot be used: no kernel image");
  EXPECT_EQ(choose_gpus(survey, 1).gpus.at(0).index, 1);
  EXPECT_TRUE(choose_gpus(survey, 0).gpus.empty());
  EXPECT_TRUE(choose_gpus({}, -1).gpus.empty());
  EXPECT_TRUE(fails_with([&] { choose_gpus(survey, 3); }, {"3 GPUs", "has 2", "no kernel image", "--gpus 0"}));
}

}  // namespace
}  // namespace delta::ml
