#include <gtest/gtest.h>

#include <cmath>

#include "delta/backends/reference/reference_backend.h"
#include "delta/compiler/passes.h"
#include "delta/conformance/experiment.h"
#include "tests/support/random_network.h"

namespace delta::testing {
namespace {

using namespace conformance;

TEST(MixedPrecision, RoundsToTheNearestOfTheType) {
  const auto through = [](DType half, double value) {
    Experiment e;
    e.output(conv(e.graph, e.given({{1, 1, 1, 1}}, {value}), e.weight({1, 1, 1, 1}, 1, 1)));
    return e.run({make_reference_backend(half)}).at("output0")[0];
  };
  EXPECT_EQ(through(DType::f16, 2051), 2052);
  EXPECT_EQ(through(DType::f16, 70000), INFINITY);
  EXPECT_EQ(through(DType::f16, 1e-8), 0);
  EXPECT_EQ(through(DType::bf16, 259), 260);
  EXPECT_EQ(through(DType::bf16, 70000), 70144);
}

TEST(MixedPrecision, LeavesStatisticsAndALossesOwnFiltersInFloat32) {
  Experiment e;
  const Value logits = small_unet(e, e.image(2, 12, 16, 3), true);
  e.graph.begin_layer("loss");
  const Value blurred =
      conv(e.graph, max_pool(e.graph, logits, {2, 2}, {2, 2}), constant(e.graph, {{1, 1, 3, 1}}, {1, 2, 3}));
  e.output(blurred);
  e.differentiate();
  remove_dead_code(e.graph);
  lower_precision(e.graph, DType::bf16);
  for (const Node& node : e.graph.nodes()) {
    const bool in_loss = node.origin.has_layer("loss");
    const bool is_half_op = node.op.is<ops::Conv>() || node.op.is<ops::ConvTranspose>() || node.op.is<ops::MaxPool>();
    if (is_half_op) EXPECT_EQ(node.types[0].dtype, in_loss ? DType::f32 : DType::bf16) << node.op.describe();
    if (node.op.is<ops::Moments>() || node.op.is<ops::Parameter>()) EXPECT_EQ(node.types[0].dtype, DType::f32);
  }
  for (const auto& [name, value] : e.graph.outputs()) EXPECT_EQ(e.graph.type(value).dtype, DType::f32) << name;
}

TEST(MixedPrecision, StaysNearFloat32OnRandomNetworks) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Experiment e;
    e.output(random_network(e, e.image(2, 12, 24, 3), seed, seed % 2 == 0));
    const Results exact = e.run({make_reference_backend()});
    const Results mixed = e.run({make_reference_backend(DType::f16)});
    EXPECT_EQ(difference(exact, mixed, 0.01), "") << seed;
  }
}

}  // namespace
}  // namespace delta::testing
