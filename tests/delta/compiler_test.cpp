#include <algorithm>
#include <cmath>
#include <set>

#include "delta/backends/cpu/cpu_backend.h"
#include "delta/backends/reference/reference_backend.h"
#include "delta/compiler/passes.h"
#include "delta/conformance/self_test.h"
#include "tests/support/checks.h"
#include "tests/support/random_network.h"

namespace delta::testing {
namespace {

using namespace conformance;

int64_t count(const Graph& graph, std::string_view name) {
  return std::count_if(graph.nodes().begin(), graph.nodes().end(),
                       [&](const Node& node) { return node.op.name() == name; });
}

// One node to a line.
std::string to_text(const Graph& graph) {
  std::string text;
  for (const Node& node : graph.nodes()) text += "op=" + node.op.describe() + (node.in_setup ? " in setup\n" : "\n");
  return text;
}

// The operations that give an image, leaving out the setup.
std::vector<std::string> image_operations(const Graph& graph, int64_t batch) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes()) {
    if (node.in_setup || node.inputs.empty() || node.types.empty()) continue;
    if (is_image(node.types[0]) && node.types[0].shape.batch() == batch) names.emplace_back(node.op.name());
  }
  return names;
}

TEST(DeadCode, KeepsWhatOutputsAndUpdatesNeed) {
  Experiment e;
  const Value x = e.image(1, 2, 2, 1);
  softmax(e.graph, x);
  e.output(apply(e.graph, Function::relu, x));
  const Value weight = e.weight({1});
  e.graph.add(ops::Assign{}, {weight, sum_to(e.graph, x, {1})});
  remove_dead_code(e.graph);
  EXPECT_EQ(count(e.graph, "softmax"), 0);
  EXPECT_EQ(e.graph.size(), 5);
}

TEST(CommonSubexpressions, MergeOnlyEqualPureNodes) {
  Experiment e;
  const Value x = e.image(1, 4, 4, 1);
  const Value key = e.key();
  const Value weight = e.weight({1});
  for (int copy = 0; copy < 2; ++copy) {
    e.output(multiply(e.graph, max_pool(e.graph, x, {2, 2}, {2, 2}), 3));
    e.output(up_sample(e.graph, x, {1, 2 + copy}));
    e.output(dropout(e.graph, x, key, 0.5, "same"));
    e.graph.add(ops::Assign{}, {weight, weight});
  }
  merge_common_subexpressions(e.graph);
  EXPECT_EQ(count(e.graph, "max_pool"), 1);
  EXPECT_EQ(count(e.graph, "binary"), 1);
  EXPECT_EQ(count(e.graph, "up_sample"), 2);
  EXPECT_EQ(count(e.graph, "dropout"), 2);
  EXPECT_EQ(count(e.graph, "assign"), 2);
}

TEST(Simplify, RemovesWhatChangesNothing) {
  Experiment e;
  Graph& graph = e.graph;
  const Value x = e.image(1, 2, 2, 3);
  const Value same = up_sample(graph, concatenate(graph, {add(graph, multiply(graph, x, 1), 0.0)}), {1, 1});
  e.output(subtract(graph, broadcast(graph, e.weight({3}), graph.shape(x)), dropout(graph, same, e.key(), 0, "a")));
  simplify(graph);
  EXPECT_EQ(image_operations(graph, 1), std::vector<std::string>{"binary"});
}

TEST(BatchNormFolding, TakesStoredStatisticsButNotTheBatchs) {
  for (const bool training : {false, true}) {
    Experiment e;
    e.output(conv_block(e, e.image(1, 5, 5, 2), 3, training));
    const Results before = e.run({make_reference_backend()}, {.optimize = false});
    fold_batch_norm(e.graph);
    EXPECT_EQ(count(e.graph, "affine"), training ? 1 : 0);
    EXPECT_EQ(difference(before, e.run({make_reference_backend()}, {.optimize = false}), 1e-6), "");
  }
}

TEST(ConstantFolding, LeavesOutParametersThatAreUpdated) {
  Experiment e;
  const Value frozen = e.weight({2});
  const Value trained = e.weight({2});
  e.graph.add_output("trained", softmax(e.graph, trained));
  e.graph.add_output("frozen", softmax(e.graph, frozen));
  e.graph.add(ops::Assign{}, {trained, frozen});
  fold_constants(e.graph);
  EXPECT_TRUE(e.graph.node(e.graph.outputs().at("frozen").node).in_setup);
  EXPECT_FALSE(e.graph.node(e.graph.outputs().at("trained").node).in_setup);
}

TEST(CpuFusion, LeavesOnlyConvolutionsAndPoolingsOfAUnetInInference) {
  Experiment e;
  e.output(small_unet(e, e.image(5, 8, 8, 3), false));
  const Program program = compile(e.graph, {make_cpu_backend(1)});
  EXPECT_EQ(count(program.graph, "cpu_conv"), 7);
  EXPECT_EQ(count(program.graph, "cpu_max_pool"), 2);
  EXPECT_EQ(image_operations(program.graph, 5).size(), 9);
  EXPECT_TRUE(mentions(to_text(program.graph), {"algorithm=winograd", "algorithm=direct"}));
}

TEST(CpuLowering, TransformsLargeFiltersWhereTheImageIsLargeEnoughToPay) {
  const auto listing = [](int64_t side, const ConvOptions& options) {
    Experiment e;
    e.output(conv(e.graph, e.image(2, side, side, 19), e.filter({7, 7}, 19, 21), options));
    return to_text(compile(e.graph, {make_cpu_backend(1)}).graph);
  };
  EXPECT_TRUE(mentions(listing(36, {}), {"algorithm=fourier"}));
  EXPECT_TRUE(mentions(listing(8, {}), {"algorithm=direct"}));
  EXPECT_TRUE(mentions(listing(36, {.stride = {2, 2}}), {"algorithm=direct"}));
}

TEST(CpuFusion, StoresNoNormalisedOrJoinedImageInTraining) {
  Experiment e;
  e.output(small_unet(e, e.image(5, 8, 8, 3), true));
  e.differentiate();
  const Graph graph = compile(e.graph, {make_cpu_backend(1)}).graph;
  for (const char* name :
       {"affine", "cpu_affine_relu", "moments", "concatenate", "split", "up_sample", "affine_sums"}) {
    EXPECT_EQ(count(graph, name), 0) << name;
  }
  EXPECT_EQ(count(graph, "cpu_norm_gradient"), 4);
}

// How many forward values of this shape the backward pass reads.
int64_t kept_for_backward(const Graph& graph, const Shape& shape) {
  std::set<Value> kept;
  for (const Node& node : graph.nodes()) {
    for (const Value input : node.inputs) {
      const bool crosses =
          node.origin.phase == Phase::backward && graph.node(input.node).origin.phase == Phase::forward;
      if (crosses && graph.shape(input) == shape) kept.insert(input);
    }
  }
  return std::ssize(kept);
}

TEST(Recomputation, KeepsOneTensorPerConvolutionWhateverTheActivation) {
  for (const Function function :
       {Function::swish, Function::gelu, Function::leaky_relu, Function::elu, Function::tanh}) {
    Experiment e;
    Value x = e.image(2, 8, 8, 5);
    for (const int64_t filters : {13, 20}) x = inverted_bottleneck(e, x, filters, function, true);
    e.output(x);
    e.differentiate();
    EXPECT_GE(kept_for_backward(e.graph, {2, 8, 8, 13}), 5);
    EXPECT_EQ(kept_for_backward(compile(e.graph, {make_cpu_backend(1)}).graph, {2, 8, 8, 13}), 2);
  }
}

TEST(Recomputation, NeverKeepsASourceInPlaceOfItsResult) {
  Experiment e;
  Value x = e.image(2, 8, 8, 5);
  for (int i = 0; i < 3; ++i) x = apply(e.graph, Function::tanh, convolved(e, x, {1, 1}, 5));
  e.output(x);
  e.differentiate();
  recompute_cheap_values(e.graph,
                         [](const Operation& op) { return op.is<ops::Unary>() ? std::optional(1) : std::nullopt; });
  EXPECT_EQ(count(e.graph, "unary"), 3);
}

TEST(CpuFusion, NormalisesAndActivatesWithinDepthwiseConvolutions) {
  Experiment e;
  e.output(inverted_bottleneck(e, e.image(2, 8, 8, 5), 13, Function::swish, true));
  e.differentiate();
  const Graph graph = compile(e.graph, {make_cpu_backend(1)}).graph;
  EXPECT_EQ(count(graph, "cpu_depthwise"), 1);
  EXPECT_EQ(count(graph, "cpu_depthwise_filter_gradient"), 1);
  EXPECT_TRUE(mentions(to_text(graph), {"prelude=affine function=swish"}));
}

TEST(CpuFusion, StoresNoGradientOfAJoinedImageThatTwoConvolutionsRead) {
  Experiment e;
  const Value joined = concatenate(e.graph, {e.image(2, 8, 8, 5), up_sample(e.graph, e.image(2, 4, 4, 6), {2, 2})});
  for (const int64_t side : {1, 3}) e.output(convolved(e, joined, {side, side}, 3));
  e.differentiate();
  const Graph graph = compile(e.graph, {make_cpu_backend(1)}).graph;
  for (const Node& node : graph.nodes()) {
    for (const TensorType& type : node.types) EXPECT_NE(type.shape, (Shape{2, 8, 8, 11})) << node.op.describe();
  }
}

// The steps and results of each chain, for a backend that takes any three pointwise nodes.
struct AnyChain {
  static constexpr std::string_view kName = "chain";
  std::vector<int64_t> steps;
  Types results;

  Attributes attributes() const { return {{"steps", steps}, {"results", int64_t{std::ssize(results)}}}; }
  Types output_types(const Types&) const { return results; }
};

std::string with_chains_joined(Graph graph, bool gives_several_results) {
  const auto shape_of = [](const Operation& op, const Types&, const Types& outputs) {
    return op.is<ops::Unary>() || op.is<ops::Binary>() ? std::optional(outputs[0].shape) : std::nullopt;
  };
  const auto joined = [](const Graph& whole, const NodeChain& chain) {
    Node node{AnyChain{{chain.steps.begin(), chain.steps.end()}, Types(chain.results.size(), whole.type({0, 0}))}};
    for (const NodeId step : chain.steps) {
      for (const Value input : whole.node(step).inputs) {
        if (!chain.steps.contains(input.node)) node.inputs.push_back(input);
      }
    }
    return chain.steps.size() <= 3 ? std::optional(node) : std::nullopt;
  };
  join_chains(graph, {shape_of, joined, gives_several_results});
  return to_text(graph).substr(to_text(graph).find('\n') + 1);
}

TEST(Chains, GiveOrRepeatAValueWithSeveralReadersAsTheBackendAsks) {
  Experiment e;
  const Value shared = apply(e.graph, Function::tanh, e.image(1, 4, 4, 3));
  e.output(apply(e.graph, Function::relu, shared));
  e.output(apply(e.graph, Function::abs, shared));
  EXPECT_EQ(with_chains_joined(e.graph, true), "op=chain steps=1,2,3 results=2\n");
  EXPECT_EQ(with_chains_joined(e.graph, false), "op=chain steps=1,2 results=1\nop=chain steps=1,3 results=1\n");
}

TEST(Chains, EndWhereTheBackendCanTakeNoMore) {
  Experiment e;
  Value x = e.image(1, 4, 4, 3);
  for (int step = 0; step < 5; ++step) x = apply(e.graph, Function::tanh, x);
  e.output(x);
  for (const bool gives_several_results : {false, true}) {
    EXPECT_EQ(with_chains_joined(e.graph, gives_several_results),
              "op=chain steps=1,2,3 results=1\nop=chain steps=4,5 results=1\n");
  }
}

TEST(CpuChains, HoldBackNoSumOfTwoTensorsUntilItsReader) {
  Experiment e;
  const Value x = e.image(2, 8, 8, 5);
  const Value sum = add(e.graph, convolved(e, x, {1, 1}, 5), convolved(e, x, {1, 1}, 5));
  e.output(multiply(e.graph, sum, softmax(e.graph, x)));
  const Graph graph = compile(e.graph, {make_cpu_backend(1)}).graph;
  EXPECT_EQ(count(graph, "cpu_chain"), 0);
}

TEST(CpuChains, JoinPointwiseNodesAndTheirSums) {
  Experiment e;
  const Value sum = add(e.graph, normalized(e, e.image(2, 8, 8, 5), false), e.image(2, 8, 8, 5));
  const Value activated = apply(e.graph, Function::swish, sum);
  e.output(activated);
  e.output(sum_to(e.graph, activated, {2, 1, 1, 5}));
  EXPECT_EQ(image_operations(compile(e.graph, {make_cpu_backend(1)}).graph, 2), std::vector<std::string>{"cpu_chain"});
}

TEST(CpuChains, MoveNoNodePastAnUpdateOfWhatItReads) {
  Experiment e;
  const Value weight = e.weight({3});
  const Value before = multiply(e.graph, weight, 2);
  e.graph.add(ops::Assign{}, {weight, e.weight({3})});
  e.output(apply(e.graph, Function::tanh, before));
  EXPECT_EQ(difference(e.run({make_reference_backend()}), e.run({make_cpu_backend(1)}), 1e-6), "");
}

TEST(CpuFunctions, KeepNanAndStayExactFarFromZero) {
  for (const Function function :
       {Function::sigmoid, Function::tanh, Function::elu, Function::softplus, Function::swish, Function::gelu}) {
    Experiment e;
    for (const double x : {-1e20, -200.0, -88.0, -20.0, -1e-3, 0.0, 1e-3, 20.0, 88.0, 200.0, 1e20})
      e.output(apply(e.graph, function, e.given({{1}}, {x}), 1));
    const Results expected = e.run({make_reference_backend()});
    e.graph.add_output("nan", apply(e.graph, function, e.given({{1}}, {NAN}), 1));
    for (const std::string& set : cpu_instruction_sets()) {
      const Results results = e.run({make_cpu_backend(1, set)});
      EXPECT_EQ(difference(expected, results, 1e-6), "") << set << ", function " << static_cast<int>(function);
      EXPECT_TRUE(std::isnan(results.at("nan")[0])) << set;
    }
  }
}

TEST(CpuFunctions, TheExponentialGrowsUntilItOverflows) {
  Experiment e;
  e.graph.add_output("y", apply(e.graph, Function::exp, e.given({{3}}, {85, 89, 1e20}), 1));
  for (const std::string& set : cpu_instruction_sets()) {
    const std::vector<double> results = e.run({make_cpu_backend(1, set)}).at("y");
    EXPECT_NEAR(results[0] / std::exp(85), 1, 1e-5) << set;
    EXPECT_TRUE(std::isinf(results[1]) && std::isinf(results[2])) << set;
  }
}

TEST(Compiler, ShowsTheGraphAfterEachPass) {
  Experiment e;
  e.output(conv_block(e, e.image(1, 4, 4, 3), 2, false));
  const auto after = [&](const char* pass) {
    return to_text(compile(e.graph, {make_cpu_backend(1)}, {.last_pass = pass}).graph);
  };
  EXPECT_TRUE(mentions(after("dead-code"), {"op=conv ", "op=affine"}));
  EXPECT_TRUE(mentions(after("fusion"), {"op=cpu_conv", "relu=yes"}));
  EXPECT_TRUE(mentions(after("constants"), {"op=cpu_pack_filter", "in setup"}));
}

// Replays the instructions. Only a register that was handed another's memory may share it.
void expect_live_registers_apart(const Program& program) {
  std::map<Register, Register> owner_of_live;
  for (const Instruction& instruction : program.instructions) {
    for (const Register read : instruction.reads) {
      ASSERT_TRUE(program.info(read).storage != RegisterInfo::Storage::arena || owner_of_live.contains(read));
    }
    if (instruction.opcode == Opcode::free) owner_of_live.erase(instruction.reads[0]);
    if (instruction.opcode == Opcode::let) owner_of_live[instruction.writes[0]] = instruction.reads[0];
    if (instruction.opcode != Opcode::alloc) continue;
    const RegisterInfo& added = program.info(instruction.writes[0]);
    ASSERT_LE(added.offset + added.type.bytes(), program.banks[0].arena_bytes);
    for (const auto& [live, owner] : owner_of_live) {
      const RegisterInfo& other = program.info(live);
      ASSERT_TRUE(added.offset >= other.offset + other.type.bytes() ||
                  other.offset >= added.offset + added.type.bytes());
    }
    owner_of_live[instruction.writes[0]] = instruction.writes[0];
  }
}

TEST(ArenaPlan, NeverOverlapsLiveValues) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Experiment e;
    e.output(random_network(e, e.image(1, 12, 12, 3), seed, true));
    e.differentiate();
    expect_live_registers_apart(compile(e.graph, {make_cpu_backend(2)}, {.optimize = seed % 2 == 0}));
  }
}

TEST(ArenaPlan, NeedsTwoImagesForAChainOfAnyLength) {
  Experiment e;
  Value x = e.image(1, 16, 16, 4);
  for (int i = 0; i < 10; ++i) x = apply(e.graph, Function::relu, conv(e.graph, x, e.filter({1, 1}, 4, 4)));
  e.output(x);
  EXPECT_EQ(compile(e.graph, {make_reference_backend()}).banks[0].arena_bytes, 2 * 16 * 16 * 4 * 4);
}

}  // namespace
}  // namespace delta::testing
