// Several devices of the double, and transfers beside a step.
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/backends/gpu.h"
#include "delta/conformance/self_test.h"
#include "tests/cuda/double.h"
#include "tests/ml/training/team_trial.h"
#include "tests/support/checks.h"

namespace delta::testing {
namespace {

Backends device(int index, DType precision) {
  return {make_cpu_backend(1), delta_gpu_driver()->make_backend({.index = index}, precision)};
}

Engine on_devices(int count, DType precision = DType::f32) {
  return team_of(count, [&](int index) { return device(index, precision); });
}

class Teamwork : public ::testing::Test {
 protected:
  ~Teamwork() override { double_state() = {}; }
};

TEST_F(Teamwork, ThreeDevicesTrainAsOneCpuDoes) {
  const TeamTrial expected(Engine(make_cpu_backend(1)), 5);
  for (const bool hurries : {false, true}) {
    double_state() = {.hurries_side_streams = hurries};
    EXPECT_TRUE(TeamTrial(on_devices(3), 5).is_near(expected, 1e-4));
    EXPECT_EQ(double_state().replays, 3 * (TeamTrial::kSteps - 1));
  }
}

TEST_F(Teamwork, MixedPrecisionKeepsTheMembersEqual) {
  for (const DType half : {DType::f16, DType::bf16}) {
    EXPECT_TRUE(TeamTrial(on_devices(2, half), 4).is_near(TeamTrial(on_devices(1, half), 4), 0.03));
  }
}

TEST_F(Teamwork, NoneReplaysIfOneCannotRecord) {
  double_state().device_that_cannot_record = 1;
  EXPECT_TRUE(TeamTrial(on_devices(2), 4).is_near(TeamTrial(Engine(make_cpu_backend(1)), 4), 1e-4));
  EXPECT_EQ(double_state().replays, 0);
}

TEST_F(Teamwork, AFailingDeviceEndsTheStepWithItsOwnMessage) {
  for (const int64_t launches : {0, 40, 150}) {
    Engine engine = on_devices(2);
    double_state() = {.failing_device = 1, .launches_before_failure = launches};
    EXPECT_TRUE(fails_with([&] { TeamTrial(std::move(engine), 4); }, {"could not start a kernel"})) << launches;
  }
}

TEST_F(Teamwork, WrongSumsAreNoticedBeforeTheFirstStep) {
  double_state().spoils_sums = true;
  EXPECT_TRUE(fails_with([] { TeamTrial(on_devices(2), 4); }, {"wrong sum", "--gpus 1"}));
}

TEST_F(Teamwork, ADeviceThatCannotConnectLeavesNoOtherWaiting) {
  double_state().device_that_cannot_connect = 1;
  Engine engine = on_devices(2);
  EXPECT_TRUE(fails_with([&] { conformance::team_test(engine); }, {"could not connect", "NCCL_DEBUG"}));
}

TEST_F(Teamwork, AFailureAfterReplaysDoesNotWaitForTheGraphs) {
  Engine engine = on_devices(2);
  std::vector<std::shared_ptr<TapeMachine>> machines;
  for (const int index : {0, 1}) {
    Graph graph(BatchShare::of(2, index, 2));
    graph.add_output("total", team_sum(graph, input(graph, "value", {})));
    machines.push_back(engine.member(index).load(graph));
    machines.back()->set("value", 1);
  }
  for (int run = 0; run < 3; ++run) engine.in_step([&](int index) { machines[index]->run(); });
  EXPECT_TRUE(machines[0]->is_replayed());
  const auto fail_on_second = [&](int index) { index == 0 ? machines[0]->run() : throw Error("out of order"); };
  EXPECT_TRUE(fails_with([&] { engine.in_step(fail_on_second); }, {"out of order"}));
}

TEST_F(Teamwork, PassesItsSelfTestAloneAndWithoutRecording) {
  for (const int count : {1, 2}) {
    std::vector<Backends> members(count);
    for (int index = 0; index < count; ++index) members[index] = device(index, DType::f32);
    Engine engine = Engine::team_of(members);
    if (count == 2) engine.forbid_recording();
    EXPECT_EQ(conformance::team_test(engine).failures, std::vector<std::string>());
    EXPECT_EQ(double_state().replays, 3);
  }
}

TEST_F(Teamwork, AForetoldInputTravelsBeforeTheStepIsWaitedFor) {
  constexpr int64_t kValues = 1000;
  for (const bool hurries : {false, true}) {
    double_state() = {.hurries_side_streams = hurries};
    Graph graph;
    graph.add_output("total", sum(graph, input(graph, "values", {{kValues}})));
    Engine engine = on_devices(1);
    const auto machine = engine.load(graph);
    std::array<std::vector<float>, 2> values;
    values[0].assign(kValues, 0);
    for (int run = 0; run < 6; ++run) {
      values[(run + 1) % 2].assign(kValues, static_cast<float>(run + 1));
      machine->let("values", TensorView::of({kValues}, values[run % 2].data()));
      machine->foretell("values", TensorView::of({kValues}, values[(run + 1) % 2].data()));
      // From the third run on, the device has the values already.
      if (run >= 2) std::ranges::fill(values[run % 2], -1);
      machine->run();
      EXPECT_EQ(machine->output("total").at(0), run * kValues);
    }
    // What was foretold is forgotten once something else has run.
    engine.parameters().set("other", TensorView::of({kValues}, values[1].data()));
    std::ranges::fill(values[0], 2);
    machine->let("values", TensorView::of({kValues}, values[0].data()));
    machine->run();
    EXPECT_EQ(machine->output("total").at(0), 2 * kValues);
  }
}

}  // namespace
}  // namespace delta::testing
