// The CUDA backend's own code and its kernels' bodies, on the double.
#include <numeric>

#include "delta/backends/cpu/cpu_backend.h"
#include "delta/backends/gpu.h"
#include "delta/backends/reference/reference_backend.h"
#include "delta/conformance/self_test.h"
#include "tests/cuda/double.h"
#include "tests/support/checks.h"
#include "tests/support/random_network.h"

namespace delta::testing {
namespace {

using namespace conformance;

Backends on_double(DType precision = DType::f32) {
  return {make_cpu_backend(1), delta_gpu_driver()->make_backend({}, precision)};
}

Experiment unet_step() {
  Experiment e;
  e.output(small_unet(e, e.image(2, 12, 16, 3), true));
  e.differentiate();
  return e;
}

class CudaBackend : public ::testing::Test {
 protected:
  ~CudaBackend() override { double_state() = {}; }
};

TEST_F(CudaBackend, PassesTheWholeSelfTest) {
  const SelfTest result = self_test(on_double(), {make_cpu_backend(1)}, Thoroughness::full);
  EXPECT_EQ(result.failures, std::vector<std::string>());
  EXPECT_GT(result.checks, std::ssize(cases()));
}

TEST_F(CudaBackend, PassesTheShortSelfTestInMixedPrecision) {
  for (const DType half : {DType::f16, DType::bf16}) {
    EXPECT_EQ(self_test(on_double(half), {make_reference_backend(half)}, Thoroughness::short_form).failures,
              std::vector<std::string>());
  }
}

TEST_F(CudaBackend, MatchesTheReferenceOnRandomNetworksFusedOrNot) {
  const Backends backends = on_double();
  for (uint64_t seed = 0; seed < 30; ++seed) {
    Experiment e;
    e.output(pad(e.graph, random_network(e, e.image(2, 12, 24, 3), seed, seed % 3 == 0), {-3, 0}, {0, -5}));
    if (seed % 3 != 2) e.differentiate();
    const Results expected = e.run({make_reference_backend()}, {.optimize = false});
    EXPECT_EQ(difference(expected, e.run(backends, {.optimize = seed % 2 == 0}), 2e-4), "") << "seed " << seed;
  }
}

TEST_F(CudaBackend, StoresNoImageInFloat32BetweenConvolutions) {
  Experiment e;
  const Value image = e.image(2, 8, 8, 8);
  e.variables.clear();
  e.output(sum(e.graph, convolved(e, conv_block(e, conv_block(e, image, 16, true), 16, true), {1, 1}, 8)));
  e.differentiate();
  const Program program = compile(e.graph, on_double(DType::bf16));
  for (const Node& node : program.graph.nodes()) {
    EXPECT_NE(node.types.at(0), (TensorType{{2, 8, 8, 16}})) << node.op.describe();
  }
}

TEST_F(CudaBackend, ReplaysAStepAndWaitsOnlyAtItsEnd) {
  const Experiment e = unet_step();
  Engine engine(on_double());
  const auto machine = e.load(engine);
  machine->run();
  const double loss = machine->output("loss").at(0);
  machine->run();
  double_state() = {};
  machine->run();
  EXPECT_EQ(machine->output("loss").at(0), loss);
  EXPECT_EQ(double_state().replays, 1);
  EXPECT_EQ(double_state().waits, 1);
  EXPECT_EQ(double_state().direct_launches, std::ssize(e.inputs) + std::ssize(e.graph.outputs()))
      << "only the transfers";
}

TEST_F(CudaBackend, AReplayFollowsNewInputsNewWeightsAndAMovedArena) {
  Experiment e = unet_step();
  Engine engine(on_double());
  const auto machine = e.load(engine);
  for (int run = 0; run < 3; ++run) machine->run();
  Experiment larger;
  larger.output(softmax(larger.graph, larger.image(1, 500, 500, 4)));
  larger.load(engine)->run();

  e.inputs.at("input0").floats()[7] = 3;
  e.parameters.at("weight0").floats()[0] = 2;
  engine.parameters().set("weight0", e.parameters.at("weight0").view());
  machine->run();
  EXPECT_NEAR(machine->output("loss").at(0), e.run({make_reference_backend()}).at("loss")[0], 1e-3);
}

TEST_F(CudaBackend, RunsKernelByKernelWhereItCannotRecord) {
  double_state().can_record = false;
  const Experiment e = unet_step();
  EXPECT_EQ(difference(e.run(on_double()), e.run(on_double(), {}, 3), 0), "");
  EXPECT_EQ(double_state().replays, 0);
}

TEST_F(CudaBackend, TransfersMoreThanItsPinnedMemoryHolds) {
  const Backends backends = on_double();
  std::vector<int32_t> values(11'000'001);
  std::iota(values.begin(), values.end(), 0);
  std::vector<int32_t> returned(values.size());
  const int64_t bytes = 4 * std::ssize(values);
  const Buffer memory = backends[1]->allocate(bytes);
  backends[1]->upload(memory.get(), values.data(), bytes);
  backends[1]->download(returned.data(), memory.get(), bytes);
  backends[1]->flush();
  EXPECT_TRUE(values == returned);
}

TEST_F(CudaBackend, AWatchSeesValuesOnTheDevice) {
  Experiment e;
  const Value x = e.image(1, 4, 4, 3);
  e.graph.begin_layer("spoilt");
  e.output(convolved(e, apply(e.graph, Function::log, x), {3, 3}, 2));
  Engine engine(on_double(DType::f16));
  const auto machine = e.load(engine);
  machine->watch({.nan = true});
  EXPECT_TRUE(fails_with([&] { machine->run(); }, {"NaN", "spoilt"}));
}

TEST_F(CudaBackend, SaysWhenItsMemoryIsFull) {
  const Backends backends = on_double();
  double_state().memory_bytes = 40 << 20;
  EXPECT_TRUE(fails_with([&] { backends[1]->allocate(100'000'000); }, {"100 MB more is needed", "--gpus 0"}));
}

}  // namespace
}  // namespace delta::testing
