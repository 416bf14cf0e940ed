// What operations mean, with values worked by hand; their shape rules; and their window rules.
#include <algorithm>
#include <cmath>

#include "delta/backends/reference/reference_backend.h"
#include "delta/conformance/self_test.h"
#include "delta/graph/footprint.h"
#include "tests/support/checks.h"
#include "tests/support/random_network.h"

namespace delta::testing {
namespace {

using namespace conformance;

using Doubles = std::vector<double>;

Doubles value_of(Experiment e, Value value) {
  e.graph.add_output("it", value);
  return e.run({make_reference_backend()}).at("it");
}

TEST(Operations, SamePaddingPutsTheOddPixelAfter) {
  Experiment e;
  const Value row = e.given({{1, 1, 4, 1}}, {1, 2, 3, 4});
  const Value pair = conv(e.graph, row, e.given({{1, 2, 1, 1}}, {10, 1}), {.padding = Padding::same});
  EXPECT_EQ(value_of(e, pair), (Doubles{12, 23, 34, 40}));
  const Value triple = e.given({{1, 3, 1, 1}}, {100, 10, 1});
  const Value strided = conv(e.graph, row, triple, {.stride = {1, 2}, .padding = Padding::same});
  EXPECT_EQ(value_of(e, strided), (Doubles{123, 340}));
}

TEST(Operations, TransposedConvolutionStampsTheFilterAtEachStride) {
  Experiment e;
  const Value row = e.given({{1, 1, 2, 1}}, {1, 10});
  const Value filter = e.given({{1, 3, 1, 1}}, {1, 2, 3});
  const Value whole = conv_transpose(e.graph, row, filter, {.stride = {1, 2}});
  const Value same = conv_transpose(e.graph, row, filter, {.stride = {1, 2}, .padding = Padding::same});
  EXPECT_EQ(value_of(e, whole), (Doubles{1, 2, 13, 20, 30}));
  EXPECT_EQ(value_of(e, same), (Doubles{1, 2, 13, 20}));
}

TEST(Operations, PoolingIgnoresPadding) {
  Experiment e;
  const Value pooled = max_pool(e.graph, e.given({{1, 1, 3, 1}}, {-1, -2, -3}), {1, 2}, {1, 2}, Padding::same);
  EXPECT_EQ(value_of(e, pooled), (Doubles{-1, -3}));
}

TEST(Operations, CrossEntropyWeighsClassesAndAveragesOverLabelledPixels) {
  Experiment e{DType::f64};
  const Value logits = e.given({{1, 1, 3, 2}, e.dtype}, {0, 0, 0, std::log(3), 50, -50});
  const Value weights = e.given({{2}, e.dtype}, {1, 2});
  const Value some = cross_entropy(e.graph, logits, e.given({{1, 1, 3}, DType::i32}, {0, 1, -1}), weights);
  const Value none = cross_entropy(e.graph, logits, e.given({{1, 1, 3}, DType::i32}, {-1, -1, -1}), weights);
  EXPECT_NEAR(value_of(e, some)[0], (std::log(2) + 2 * std::log(4.0 / 3)) / 2, 1e-12);
  EXPECT_EQ(value_of(e, none)[0], 0);
}

TEST(Operations, DropoutDropsItsShareIndependentlyForEachPurpose) {
  Experiment e;
  const Value ones = e.image(2, 100, 100, 1, 1, 1);
  const Value first = dropout(e.graph, ones, e.key(), 0.25, "first");
  const Value second = dropout(e.graph, ones, e.key(), 0.25, "second");
  const Doubles a = value_of(e, first);
  const Value total = add(e.graph, first, second);
  const Doubles both = value_of(e, total);
  // Five standard deviations of the binomial.
  EXPECT_NEAR(std::count(a.begin(), a.end(), 0), 5000, 310);
  EXPECT_NEAR(std::count(both.begin(), both.end(), 0), 1250, 175);
  EXPECT_FLOAT_EQ(*std::max_element(a.begin(), a.end()), 4.0 / 3);
  EXPECT_FALSE(std::equal(a.begin(), a.begin() + 10000, a.begin() + 10000));
}

TEST(ShapeRules, GiveTheRuleAndWhatCame) {
  Experiment e;
  const Value small = e.image(1, 62, 62, 4);
  const Value large = e.image(1, 63, 63, 4);
  EXPECT_TRUE(fails_with([&] { concatenate(e.graph, {large, small}); }, {"one size", "63,63", "62,62"}));
  EXPECT_TRUE(fails_with([&] { add(e.graph, large, small); }, {"one shape"}));
  EXPECT_TRUE(fails_with([&] { conv(e.graph, small, e.filter({3, 3}, 5, 1)); }, {"filter for its channels"}));
  EXPECT_TRUE(fails_with([&] { conv(e.graph, small, e.filter({63, 1}, 4, 1)); }, {"at least 63x1", "62x62"}));
  EXPECT_TRUE(fails_with([&] { up_sample(e.graph, small, {1 << 20, 1 << 20}); }, {"no memory"}));
}

TEST(Operations, AreDescribedByAllTheirAttributesInWordsWithoutSpaces) {
  EXPECT_EQ(Operation(ops::Input{{"a b=%\n", {{2, 3}}}}).describe(), "input name=a%20b=%25%0A type=f32 shape=2,3");
  EXPECT_EQ(Operation(ops::Unary{Function::elu, 0.5}).describe(), "unary function=elu parameter=0.5");
  EXPECT_EQ(Operation(ops::Depthwise{{.size = {3, 5}}, {7, 9}, true}).describe(),
            "depthwise size=3,5 stride=1,1 dilation=1,1 before=0,0 after=0,0 input=7,9 transposed=yes");
  EXPECT_EQ(Operation(ops::Softmax{}).describe(), "softmax");
}

TEST(Footprint, OfUnpaddedConvolutionsIsTheirShrinkage) {
  Experiment e;
  const Value x = e.image(1, 20, 20, 1);
  const Footprint found =
      footprint(e.graph, x, conv(e.graph, conv(e.graph, x, e.filter({3, 5}, 1, 1)), e.filter({3, 3}, 1, 1)));
  EXPECT_EQ(found.stride, (Extent{1, 1}));
  EXPECT_EQ(found.shrink, (Extent{4, 6}));
  EXPECT_EQ(found.before, (Extent{0, 0}));
  EXPECT_EQ(found.after, (Extent{4, 6}));
}

TEST(Footprint, IsNotLocalWithBatchStatisticsOrAnotherResolution) {
  Experiment e;
  const Value x = e.image(1, 8, 8, 3);
  EXPECT_FALSE(footprint(e.graph, x, conv_block(e, x, 2, true)).is_local);
  EXPECT_FALSE(footprint(e.graph, x, max_pool(e.graph, x, {2, 2}, {2, 2})).is_local);
  EXPECT_TRUE(footprint(e.graph, x, conv_block(e, x, 2, false)).is_local);
}

// The network's output for some columns of one fixed scene.
struct Strip {
  Footprint footprint;
  int64_t channels;
  Doubles values;
};

Strip run_on_columns(uint64_t seed, int64_t first, int64_t end) {
  constexpr int64_t kRows = 12;
  Doubles pixels;
  for (int64_t row = 0; row < kRows; ++row) {
    for (int64_t column = first; column < end; ++column)
      pixels.push_back(RandomStream(0, row, column, "scene").normal());
  }
  Experiment e{DType::f64};
  const Value x = e.given({{1, kRows, end - first, 1}, e.dtype}, pixels);
  const Value y = random_network(e, x, seed, false);
  return {footprint(e.graph, x, y), e.graph.shape(y).channels(), value_of(e, y)};
}

TEST(Footprint, OfRandomNetworksLetsAWindowStandForTheScene) {
  constexpr int64_t kWidth = 120;
  for (uint64_t seed = 0; seed < 25; ++seed) {
    const Strip scene = run_on_columns(seed, 0, kWidth);
    ASSERT_TRUE(scene.footprint.is_local);
    const int64_t first = 60 - scene.footprint.before.columns;
    const int64_t core_end = 60 + scene.footprint.stride.columns;
    const int64_t end = core_end + scene.footprint.after.columns;
    ASSERT_TRUE(first > 0 && end < kWidth) << seed;
    const Strip window = run_on_columns(seed, first, end);
    for (int64_t row = 0; row < 12; ++row) {
      for (int64_t i = 60 * scene.channels; i < core_end * scene.channels; ++i) {
        ASSERT_NEAR(window.values[(row * (end - first) - first) * scene.channels + i],
                    scene.values[row * kWidth * scene.channels + i], 1e-12)
            << seed;
      }
    }
  }
}

}  // namespace
}  // namespace delta::testing
