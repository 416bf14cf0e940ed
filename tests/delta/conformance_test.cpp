#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "delta/backends/cpu/cpu_backend.h"
#include "delta/backends/reference/reference_backend.h"
#include "delta/conformance/self_test.h"
#include "delta/graph/ops/autodiff.h"
#include "tests/support/random_network.h"
#include "tests/support/sharing_threads.h"

namespace delta::testing {
namespace {

using namespace conformance;

constexpr double kTolerance = 5e-5;

Results reference_results(const Experiment& e) { return e.run({make_reference_backend()}, {.optimize = false}); }

class EveryCase : public ::testing::TestWithParam<size_t> {
 protected:
  const Case& row() const { return cases()[GetParam()]; }
};

TEST_P(EveryCase, MatchesTheReferenceOnEveryInstructionSetFusedOrNot) {
  const Experiment e = row().experiment();
  const Results expected = reference_results(e);
  for (const std::string& set : cpu_instruction_sets()) {
    for (const bool optimize : {false, true}) {
      EXPECT_EQ(difference(expected, e.run({make_cpu_backend(2, set)}, {.optimize = optimize}), kTolerance), "")
          << set << (optimize ? ", fused" : "");
    }
  }
}

TEST_P(EveryCase, GivesTheSameBitsOnOneTwoAndFiveThreads) {
  const Experiment e = row().experiment();
  const SharingThreads restored(1);
  const Results alone = e.run({make_cpu_backend(1)});
  for (const int threads : {2, 5}) EXPECT_EQ(difference(alone, e.run({make_cpu_backend(threads)}), 0), "") << threads;
}

std::string case_name(const ::testing::TestParamInfo<size_t>& info) { return cases()[info.param].name; }
INSTANTIATE_TEST_SUITE_P(Operations, EveryCase, ::testing::Range<size_t>(0, cases().size()), case_name);

// Along one random direction per variable, which tests all of its elements at the cost of two runs.
void expect_slopes_to_match(const Experiment& e) {
  constexpr double kStep = 1e-8;
  const Results analytic = reference_results(e);
  for (const auto& [name, value] : e.variables) {
    const std::string variable = name;
    const std::vector<double>& gradient = analytic.at(gradient_name(variable));
    std::vector<double> direction(gradient.size());
    RandomStream random(0, 0, 0, variable);
    double slope = 0;
    for (size_t i = 0; i < gradient.size(); ++i) slope += gradient[i] * (direction[i] = random.uniform(-1, 1));

    const auto loss_at = [&](double distance) {
      Experiment moved = e;
      Tensor& tensor = (e.inputs.contains(variable) ? moved.inputs : moved.parameters).at(variable);
      std::vector<double> values = tensor.view().to_doubles();
      for (size_t i = 0; i < values.size(); ++i) values[i] += distance * direction[i];
      tensor = Tensor(tensor.type(), values);
      for (const auto& [output, unused] : e.graph.outputs())
        moved.graph.add_output(output, e.graph.outputs().at("loss"));
      return reference_results(moved).at("loss")[0];
    };
    EXPECT_NEAR((loss_at(kStep) - loss_at(-kStep)) / (2 * kStep), slope, 1e-4 * std::max(1.0, std::abs(slope)))
        << variable;
  }
}

TEST(Gradients, MatchFiniteDifferences) {
  for (const Case& row : cases()) {
    SCOPED_TRACE(row.name);
    if (row.has_gradient) expect_slopes_to_match(row.experiment(DType::f64));
  }
}

template <class... Ops>
constexpr std::array kNames{Ops::kName...};

TEST(Cases, CoverEveryOperation) {
  std::set<std::string, std::less<>> seen;
  for (const Case& row : cases()) {
    Engine engine(make_reference_backend());
    const auto machine = engine.load(row.experiment().graph, {.optimize = false});
    for (const Node& node : machine->program().graph.nodes()) seen.emplace(node.op.name());
  }
  using namespace ops;
  for (const std::string_view name :
       kNames<Input, Parameter, Constant, Binary, Sum, Broadcast, Reshape, Unary, UnaryGradient, Softmax,
              SoftmaxGradient, Moments, Affine, AffineSums, Conv, ConvTranspose, ConvFilterGradient, MaxPool,
              MaxPoolGradient, UpSample, UpSampleGradient, Depthwise, DepthwiseFilterGradient, Remap, Concatenate,
              Split, Dropout, Noise, CrossEntropy, CrossEntropyGradient, LookUp, Assign, SgdUpdate, AdamUpdate>) {
    EXPECT_TRUE(seen.contains(name)) << name;
  }
}

TEST(RandomNetworks, GiveTheSameOptimisedOnTheCpuAsPlainOnTheReference) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Experiment e;
    e.output(random_network(e, e.image(2, 12, 24, 3), seed, seed % 3 == 0));
    if (seed % 3 != 2) e.differentiate();
    EXPECT_EQ(difference(reference_results(e), e.run({make_cpu_backend(2)}), 2e-4), "") << "seed " << seed;
  }
}

TEST(CpuBackend, LetsNanThroughToTheLoss) {
  for (const std::string& set : cpu_instruction_sets()) {
    Experiment e;
    const Value x = e.image(1, 4, 4, 3);
    e.inputs.at("input0").floats()[5] = NAN;
    const Value logits = apply(e.graph, Function::tanh, conv_block(e, x, 2, false));
    e.output(cross_entropy(e.graph, logits, e.labels_for(x, 2), e.given({{2}}, {1, 1})));
    EXPECT_TRUE(std::isnan(e.run({make_cpu_backend(1, set)}).at("output0")[0])) << set;
  }
}

}  // namespace
}  // namespace delta::testing
