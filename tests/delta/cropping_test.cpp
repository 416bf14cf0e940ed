#include <gtest/gtest.h>

#include <set>

#include "delta/backends/cpu/cpu_backend.h"
#include "delta/backends/reference/reference_backend.h"
#include "delta/compiler/passes.h"
#include "delta/conformance/experiment.h"
#include "tests/support/random_network.h"

namespace delta::testing {
namespace {

using namespace conformance;

Value randomly_cropped(Experiment& e, Value image, RandomStream& random) {
  const Extent size = e.graph.shape(image).extent();
  Extent before;
  Extent after;
  for (const Axis axis : kAxes) {
    before[axis] = -random.below(size[axis]);
    after[axis] = -random.below(size[axis] + before[axis]);
  }
  return pad(e.graph, image, before, after);
}

void expect_same_results(const Experiment& e, uint64_t seed) {
  const Results plain = e.run({make_reference_backend()}, {.optimize = false});
  EXPECT_EQ(difference(plain, e.run({make_reference_backend()}), 1e-5), "") << "seed " << seed;
  EXPECT_EQ(difference(plain, e.run({make_cpu_backend(2)}), 2e-4), "") << "seed " << seed;
}

TEST(Cropping, LeavesEachLayerOnlyWhatLaterOnesNeed) {
  Experiment e;
  const Value first = convolved(e, e.image(1, 40, 40, 1), {3, 3}, 2);
  const Value low = convolved(e, max_pool(e.graph, first, {2, 2}, {2, 2}), {3, 3}, 3);
  const Value last = convolved(e, concatenate(e.graph, {first, up_sample(e.graph, low, {2, 2})}), {3, 3}, 4);
  e.output(pad(e.graph, last, {-10, 0}, {-10, -20}));
  skip_unneeded_pixels(e.graph);
  std::vector<Extent> extents;
  for (const Node& node : e.graph.nodes()) {
    if (node.op.is<ops::Conv>()) extents.push_back(node.types[0].shape.extent());
  }
  // Rows 10 to 29 need 9 to 30, which is 4 to 15 below; those need 3 to 16, which is 6 to 33 above.
  EXPECT_EQ(extents, (std::vector<Extent>{{28, 24}, {12, 11}, {20, 20}}));
}

TEST(Cropping, CostsAUnetNoCopyOnTheCpu) {
  Experiment e;
  e.output(pad(e.graph, small_unet(e, e.image(1, 96, 96, 3), false), {-32, -32}, {-32, 0}));
  const Program program = compile(e.graph, {make_cpu_backend(1)});
  for (const Node& node : program.graph.nodes()) EXPECT_FALSE(node.op.is<ops::Remap>()) << node.op.describe();
}

TEST(Cropping, LeavesEveryWindowTheSamePackedFilters) {
  const auto stored_keys = [](Extent before, Extent after) {
    Experiment e;
    e.output(pad(e.graph, small_unet(e, e.image(1, 400, 400, 3), false), before, after));
    const Program program = compile(e.graph, {make_cpu_backend(1)});
    std::set<uint64_t> keys;
    for (const RegisterInfo& info : program.banks[0].registers) {
      if (info.storage == RegisterInfo::Storage::derived) keys.insert(info.key);
    }
    return keys;
  };
  const std::set<uint64_t> corner = stored_keys({0, 0}, {-32, -32});
  EXPECT_FALSE(corner.empty());
  EXPECT_EQ(corner, stored_keys({-32, -32}, {-32, 0}));
}

TEST(Cropping, KeepsTheResultsOfRandomNetworks) {
  for (uint64_t seed = 0; seed < 80; ++seed) {
    Experiment e;
    RandomStream random(seed, 0, 0, "crop");
    const Value output = random_network(e, e.image(1, 36, 48, 3), seed, false);
    e.output(randomly_cropped(e, output, random));
    if (seed % 4 == 0) e.output(randomly_cropped(e, output, random));
    if (seed % 8 == 1) e.differentiate();
    expect_same_results(e, seed);
  }
}

TEST(Cropping, KeepsTheResultsOfAnyWindow) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Experiment e;
    RandomStream random(seed, 0, 0, "window");
    const auto small = [&](int64_t least, int64_t most) {
      return Extent{least + random.below(most - least + 1), least + random.below(most - least + 1)};
    };
    const Value x = convolved(e, e.image(1, 13, 16, 2), {3, 3}, 3);
    const Extent size = small(1, 4);
    const ConvOptions options{small(1, 3), small(1, 2), random.below(2) == 0 ? Padding::same : Padding::valid};
    const std::vector<Value> results = {
        convolved(e, x, size, 2, options),
        conv_transpose(e.graph, x, e.filter(size, 2, 3), options),
        depthwise_conv(e.graph, x, e.weight({size.rows, size.columns, 3, 1}), options),
        max_pool(e.graph, x, size, options.stride, options.padding),
        average_pool(e.graph, x, size, options.stride, options.padding),
        up_sample(e.graph, x, size),
        up_sample_bilinear(e.graph, x, size),
        pad(e.graph, x, small(-2, 6), small(-2, 6), static_cast<Remapping>(random.below(3))),
        multiply(e.graph, x, e.weight({1, 13, 1, 3})),
        multiply(e.graph, x, mean_to(e.graph, x, {1, 1, 1, 3})),
    };
    e.output(randomly_cropped(e, results[seed % results.size()], random));
    expect_same_results(e, seed);
  }
}

}  // namespace
}  // namespace delta::testing
