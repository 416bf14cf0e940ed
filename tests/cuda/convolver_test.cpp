// The choice among cuDNN's engines. The double aborts if one that does not suit is run.
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/backends/gpu.h"
#include "delta/backends/reference/reference_backend.h"
#include "delta/conformance/experiment.h"
#include "tests/cuda/double_quirks.h"
#include "tests/support/checks.h"

namespace delta::testing {
namespace {

using namespace conformance;

class Convolver : public ::testing::Test {
 protected:
  ~Convolver() override { quirks() = {}; }

  static std::string difference_from_reference(DType precision) {
    Experiment e;
    e.output(convolved(e, e.image(1, 6, 5, 3), {3, 3}, 4));
    return difference(e.run({make_reference_backend(precision)}),
                      e.run({make_cpu_backend(1), delta_gpu_driver()->make_backend({}, precision)}), 1e-3);
  }
};

TEST_F(Convolver, FindsAnEngineThatTheHeuristicsDoNotName) {
  quirks().hides_engines = true;
  EXPECT_EQ(difference_from_reference(DType::f32), "");
  EXPECT_EQ(difference_from_reference(DType::f16), "");
}

TEST_F(Convolver, TakesALargeWorkspaceIfNoEngineNeedsLess) {
  quirks().workspace_bytes = 257 << 20;
  EXPECT_EQ(difference_from_reference(DType::f32), "");
}

}  // namespace
}  // namespace delta::testing
