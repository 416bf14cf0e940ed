// The self-test must pass a device that only adds in another order, and fail one that is wrong.
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/backends/gpu.h"
#include "delta/backends/reference/reference_backend.h"
#include "delta/conformance/self_test.h"
#include "tests/cuda/double_quirks.h"
#include "tests/support/checks.h"

namespace delta::testing {
namespace {

using conformance::Thoroughness;
using Product = Quirks::Product;

class Tolerance : public ::testing::Test {
 protected:
  ~Tolerance() override { quirks() = {}; }

  static std::string failures(DType precision, const Quirks& given, Thoroughness form = Thoroughness::short_form) {
    quirks() = given;
    const Backends tested{make_cpu_backend(1), delta_gpu_driver()->make_backend({}, precision)};
    std::string all;
    for (const std::string& line : self_test(tested, {make_reference_backend(precision)}, form).failures)
      all += line + "\n";
    return all;
  }
};

TEST_F(Tolerance, TheWholeTablePassesIn16BitsWithSumsInAnotherOrder) {
  EXPECT_EQ(failures(DType::f16, {.sum_error = 1e-5F}, Thoroughness::full), "");
  EXPECT_EQ(failures(DType::bf16, {.sum_error = 1e-5F}, Thoroughness::full), "");
}

TEST_F(Tolerance, TheShortFormPassesInFloat32WithSumsInAnotherOrder) {
  EXPECT_EQ(failures(DType::f32, {.sum_error = 1e-6F}), "");
}

TEST_F(Tolerance, AProductThatIsALittleTooLargeIsFound) {
  EXPECT_TRUE(mentions(failures(DType::f16, {.faulty = Product::filter, .faulty_gain = 1.005F}),
                       {"conv_0_3x3_5_to_7: gradient of weight0"}));
  EXPECT_TRUE(mentions(failures(DType::bf16, {.faulty = Product::matrices, .faulty_gain = 1.03F}), {"conv_7_1x1"}));
}

TEST_F(Tolerance, OneLostPixelIsFound) {
  for (const Product product : {Product::forward, Product::data, Product::filter}) {
    EXPECT_TRUE(mentions(failures(DType::bf16, {.faulty = product, .faulty_loses_last_pixel = true}), {"conv_0_3x3"}));
  }
}

}  // namespace
}  // namespace delta::testing
