#include <algorithm>
#include <cmath>
#include <utility>

#include "delta/backends/cpu/cpu_backend.h"
#include "delta/backends/reference/reference_backend.h"
#include "delta/conformance/self_test.h"
#include "delta/graph/ops/autodiff.h"
#include "delta/vm/listing.h"
#include "tests/support/checks.h"

namespace delta::testing {
namespace {

using namespace conformance;

using Doubles = std::vector<double>;

// loss = sum((x * w)^2 / divisor), and its gradient for w.
Graph squares_graph() {
  Graph graph;
  graph.begin_layer("scale");
  const Value weight = parameter(graph, "w", {{2}});
  const Value scaled = multiply(graph, input(graph, "x", {{2}}), weight);
  graph.name_value("scale", scaled);
  graph.begin_layer("square");
  const Value squared = multiply(graph, scaled, scaled);
  graph.begin_layer("share");
  const Value shared = divide(graph, squared, input(graph, "divisor", {}));
  graph.begin_layer("loss");
  const Value loss = sum(graph, shared);
  graph.add_output("loss", loss);
  graph.add_output("slope", gradients(graph, loss, {weight})[0]);
  return graph;
}

class TapeMachineTest : public ::testing::Test {
 protected:
  std::shared_ptr<TapeMachine> load(const CompileOptions& options = {}) {
    engine_.parameters().set("w", Tensor({{2}}, {3, -1}).view());
    auto machine = engine_.load(squares_graph(), options);
    machine->let("x", x_.view());
    machine->set("divisor", 1);
    return machine;
  }

  static size_t first_exec_of(const TapeMachine& machine, const std::string& layer) {
    const Program& program = machine.program();
    const auto found =
        std::find_if(program.instructions.begin(), program.instructions.end(), [&](const Instruction& at) {
          const Node& node = program.graph.node(at.node);
          return at.opcode == Opcode::exec && node.origin.has_layer(layer) && node.origin.phase == Phase::forward;
        });
    return found - program.instructions.begin();
  }

  Engine engine_{make_cpu_backend(1)};
  Tensor x_{{{2}}, {1, 2}};
};

TEST_F(TapeMachineTest, RunsAProgram) {
  const auto machine = load();
  machine->run();
  EXPECT_TRUE(machine->finished());
  EXPECT_EQ(machine->output("loss").at(0), 13);
  EXPECT_EQ(machine->output("slope").to_doubles(), (Doubles{6, -8}));
  EXPECT_TRUE(fails_with([&] { machine->output("los"); }, {"no output 'los'", "'loss'"}));
}

TEST_F(TapeMachineTest, LetFollowsTheCallersMemoryAndSetCopiesIt) {
  const auto machine = load();
  x_.floats()[1] = 0;
  machine->run();
  EXPECT_EQ(machine->output("loss").at(0), 9);
  machine->set("x", x_.view());
  x_.floats()[0] = 100;
  machine->run();
  EXPECT_EQ(machine->output("loss").at(0), 9);
  EXPECT_TRUE(fails_with([&] { machine->let("x", Tensor(TensorType{{3}}).view()); }, {"'x'", "f32[2]", "f32[3]"}));
}

TEST_F(TapeMachineTest, RunsAFragmentThenOneInstructionThenTheRest) {
  const auto machine = load({.optimize = false});
  const size_t square = first_exec_of(*machine, "square");
  const Instruction& instruction = machine->program().instructions[square];
  machine->run_until(square);
  EXPECT_EQ(machine->counter(), square);
  EXPECT_EQ(machine->peek(instruction.reads[0]).view().to_doubles(), (Doubles{3, -2}));
  EXPECT_TRUE(fails_with([&] { machine->output("loss"); }, {"not been computed"}));
  machine->step();
  EXPECT_EQ(machine->counter(), square + 1);
  EXPECT_EQ(machine->peek(instruction.writes[0]).view().to_doubles(), (Doubles{9, 4}));
  machine->resume();
  EXPECT_EQ(machine->output("loss").at(0), 13);
  EXPECT_TRUE(fails_with([&] { machine->peek(instruction.writes[0]); }, {"holds nothing"}));
}

TEST_F(TapeMachineTest, ResetsToTheStartAndKeepsItsInputs) {
  const auto machine = load();
  machine->run_until(first_exec_of(*machine, "share"));
  machine->reset();
  EXPECT_EQ(machine->counter(), 0);
  while (!machine->finished()) machine->step();
  EXPECT_EQ(machine->output("loss").at(0), 13);
}

TEST_F(TapeMachineTest, AnErrorNamesCounterInstructionAndLayerAndCanBeMended) {
  load();
  const auto machine = engine_.load(squares_graph());
  machine->let("x", x_.view());
  EXPECT_TRUE(fails_with([&] { machine->run(); }, {"load-arg", "input 'divisor'", "layer 'share'", "not bound"}));
  EXPECT_TRUE(fails_with([&] { machine->resume(); }, {"at instruction " + std::to_string(machine->counter()) + " "}));
  machine->set("divisor", 2);
  machine->resume();
  EXPECT_EQ(machine->output("loss").at(0), 6.5);
}

TEST_F(TapeMachineTest, GivesANamedValueAndItsGradientThatWouldBeFusedAway) {
  load();
  Graph graph = squares_graph();
  for (const std::string name : {"scale", "gradient of scale"}) graph.add_output(name, graph.names().at(name));
  const auto machine = engine_.load(graph);
  machine->let("x", x_.view());
  machine->set("divisor", 1);
  machine->run();
  EXPECT_EQ(machine->output("scale").to_doubles(), (Doubles{3, -2}));
  EXPECT_EQ(machine->output("gradient of scale").to_doubles(), (Doubles{6, -4}));
}

TEST_F(TapeMachineTest, ListsItsProgramWithTheNodeBehindEachInstruction) {
  const auto machine = load();
  const std::string text = listing(machine->program());
  EXPECT_TRUE(mentions(text, {"alloc h", "free h", "load-arg h", "parameter 'w'", "let h", "read 'loss'",
                              "binary,kind=divide", "; node ", "'square', 'scale', backward", "setup:", "body:"}));
  EXPECT_EQ(std::count(text.begin(), text.end(), '\n'), machine->program().instructions.size() + 2);
}

TEST_F(TapeMachineTest, TracesOnePhase) {
  const auto machine = load({.optimize = false});
  for (const Phase phase : {Phase::forward, Phase::backward}) {
    std::string seen;
    const auto report = [&](const Observation& at) { seen += to_string(at.node.origin) + summarize(at.values[0]); };
    machine->watch({.traces = {phase}, .report = report});
    machine->run();
    const bool forward = phase == Phase::forward;
    EXPECT_TRUE(mentions(seen, {forward ? "min 4 mean 6.5 max 9" : "min -8 mean -1 max 6"}));
    EXPECT_FALSE(mentions(seen, {forward ? "backward" : "forward"}));
  }
}

TEST_F(TapeMachineTest, StopsAtTheFirstNanOrInfinityOnlyWhenWatched) {
  const auto machine = load({.optimize = false});
  machine->set("divisor", 0);
  machine->run();
  EXPECT_TRUE(std::isinf(machine->output("loss").at(0)));
  machine->watch({.infinity = true});
  EXPECT_TRUE(fails_with([&] { machine->run(); }, {"infinity", "layer 'share', forward", "kind=divide"}));
  EXPECT_EQ(machine->counter(), first_exec_of(*machine, "share"));
  x_.floats()[0] = 0;
  machine->watch({.nan = true});
  EXPECT_TRUE(fails_with([&] { machine->run(); }, {"NaN", "layer 'share', forward"}));
}

TEST_F(TapeMachineTest, KnowsWhenAnotherProgramHasUsedTheArena) {
  const auto first = load();
  first->run_until(first_exec_of(*first, "share"));
  load()->run();
  EXPECT_TRUE(fails_with([&] { first->resume(); }, {"another has run"}));
}

TEST_F(TapeMachineTest, ProgramsAreCachedByKey) {
  int builds = 0;
  const auto build = [&] { return ++builds, squares_graph(); };
  EXPECT_EQ(engine_.machine("a", build), engine_.machine("a", build));
  engine_.machine("b", build);
  EXPECT_EQ(builds, 2);
}

// The reference backend, as a device whose work waits in a queue until it is flushed.
class QueuedDevice final : public Backend {
 public:
  std::string name() const override { return "queued"; }
  Kernel kernel(const Operation& op, const Types& inputs, const Types& outputs) override {
    return {[this, inner = inner_->kernel(op, inputs, outputs)](const KernelCall& call) {
      ++kernels_run;
      queue_.emplace_back([inner, in = std::vector(call.inputs.begin(), call.inputs.end()),
                           out = std::vector(call.outputs.begin(), call.outputs.end())] {
        inner.run({in, out});
      });
    }};
  }
  Buffer allocate(int64_t bytes) override { return allocated += bytes, allocate_on_host(bytes); }
  void upload(void* to, const void* from, int64_t bytes) override {
    queue_.emplace_back([=] { std::memcpy(to, from, bytes); });
  }
  void download(void* to, const void* from, int64_t bytes) override { upload(to, from, bytes); }
  void flush() override {
    for (const auto& work : std::exchange(queue_, {})) work();
  }

  int64_t allocated = 0;
  int kernels_run = 0;

 private:
  std::shared_ptr<Backend> inner_ = make_reference_backend();
  std::vector<std::function<void()>> queue_;
};

TEST(SecondDevice, GetsItsOwnBankWithTransfersAndAFlush) {
  Experiment e;
  e.output(small_unet(e, e.image(1, 4, 4, 3), true));
  e.differentiate();
  const Backends backends{make_cpu_backend(1), std::make_shared<QueuedDevice>()};
  EXPECT_EQ(difference(e.run({make_reference_backend()}), e.run(backends), 0), "");
  const Program program = compile(e.graph, backends);
  EXPECT_TRUE(mentions(listing(program), {"transfer d", "transfer h", "flush queued", "exec d"}));
  EXPECT_FALSE(mentions(listing(program), {"exec h"}));
}

TEST(SecondDevice, ReportsItsMemoryBeforeAllocatingAny) {
  const auto device = std::make_shared<QueuedDevice>();
  Engine engine(Backends{make_cpu_backend(1), device});
  Experiment e;
  e.output(conv_block(e, e.image(1, 8, 8, 3), 4, false));
  const std::vector<MemoryNeeds> needs = engine.load(e.graph)->memory_needs();
  EXPECT_EQ(device->allocated, 0);
  EXPECT_EQ(needs[0].input_bytes, 8 * 8 * 3 * 4);
  EXPECT_EQ(needs[0].arena_bytes, 8 * 8 * 4 * 4);
  e.load(engine)->run();
  EXPECT_EQ(device->allocated, needs[1].total());
}

TEST(Setup, IsSharedBetweenShapesAndRunsAgainOnlyWhenAParameterChanges) {
  const auto device = std::make_shared<QueuedDevice>();
  Engine engine(Backends{make_cpu_backend(1), device});
  engine.parameters().set("w", Tensor(TensorType{}, {3}).view());
  const auto times_w_squared = [&](int64_t size) {
    const auto machine = engine.machine(std::to_string(size), [&] {
      Graph graph;
      const Value w = parameter(graph, "w", {});
      graph.add_output("y", multiply(graph, input(graph, "x", {{size}}), multiply(graph, w, w)));
      return graph;
    });
    machine->set("x", Tensor({{size}}, Doubles(size, 1)).view());
    device->kernels_run = 0;
    machine->run();
    return std::pair(machine->output("y").at(0), device->kernels_run);
  };
  EXPECT_EQ(times_w_squared(2), std::pair(9.0, 2));
  EXPECT_EQ(times_w_squared(2), std::pair(9.0, 1));
  EXPECT_EQ(times_w_squared(5), std::pair(9.0, 1));

  Graph update;
  const Value w = parameter(update, "w", {});
  update.add(ops::Assign{}, {w, add(update, w, 1)});
  engine.load(update)->run();
  EXPECT_EQ(times_w_squared(5), std::pair(16.0, 2));
  engine.parameters().set("w", Tensor(TensorType{}, {5}).view());
  EXPECT_EQ(times_w_squared(2), std::pair(25.0, 2));
}

}  // namespace
}  // namespace delta::testing
