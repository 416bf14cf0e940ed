#include "delta/conformance/self_test.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "delta/conformance/cases.h"
#include "delta/graph/autodiff.h"

namespace delta::conformance {
namespace {

// Enough for a device to run them plainly, to record them, and to replay them.
constexpr int kTrainingSteps = 4;
constexpr double kFloatTolerance = 2e-4;

// Together these reach every kind of kernel.
constexpr std::array<std::string_view, 16> kShortForm = {
    "conv_0_",   "conv_7_",         "conv_9_",     "conv_transpose_8_", "depthwise_5", "average_and_resize_1",
    "softmax_1", "cross_entropy_5", "look_up",     "dropout_5",         "noise_5",     "adamw",
    "functions", "depthwise_32",    "max_pool_32", "gated_updates"};

Experiment training() {
  Experiment e;
  const Value image = e.image(2, 12, 16, 3);
  const Value logits = small_unet(e, dropout(e.graph, image, e.key(), 0.1, "input"), true);
  const Value loss = cross_entropy(e.graph, logits, e.labels_for(image, 3), e.given({{3}}, {1, 2, 1}));
  e.output(loss);
  std::vector<Value> weights;
  for (const auto& [name, tensor] : e.parameters) weights.push_back(e.variables.at(name));
  const std::vector<Value> slopes = gradients(e.graph, loss, weights);
  e.graph.begin_layer("optimizer", Phase::update);
  const Value rate = e.given({}, {0.05});
  for (size_t i = 0; i < weights.size(); ++i) {
    e.graph.add(ops::SgdUpdate{0.9}, {weights[i], e.weight(e.graph.shape(weights[i]), 0, 0), slopes[i], rate});
  }
  return e;
}

// In 16 bits, a sum in another order can round the other way and then tip a ReLU. So single values may rightly differ,
// and only the whole is compared.
std::string difference_overall(const Results& expected, const Results& actual, double tolerance) {
  // For results that are zero but for rounding.
  constexpr double kLeastSize = 0.1;
  for (const auto& [name, wanted] : expected) {
    double size = 0;
    double error = 0;
    for (size_t i = 0; i < wanted.size(); ++i) {
      size += wanted[i] * wanted[i] + kLeastSize * kLeastSize;
      error += std::pow(actual.at(name)[i] - wanted[i], 2);
    }
    if (const double share = std::sqrt(error / size); !(share <= tolerance))
      return fmt::format("{} is off by {:.1f}%", name, 100 * share);
  }
  return {};
}

std::string compare(const Experiment& e, const Backends& tested, const Backends& oracle, int runs) {
  const Results expected = e.run(oracle, {}, runs);
  try {
    const Results actual = e.run(tested, {}, runs);
    const DType precision = tested.back()->precision();
    if (!is_half(precision)) return difference(expected, actual, kFloatTolerance);
    return difference_overall(expected, actual, precision == DType::bf16 ? 0.1 : 0.05);
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

SelfTest self_test(const Backends& tested, const Backends& oracle, Thoroughness thoroughness) {
  DELTA_ASSERT(tested.back()->precision() == oracle.back()->precision());
  SelfTest result;
  const auto check = [&](const std::string& name, const Experiment& e, int runs) {
    ++result.checks;
    const std::string problem = compare(e, tested, oracle, runs);
    if (!problem.empty()) result.failures.push_back(name + ": " + problem);
  };
  for (const Case& row : cases()) {
    const bool is_short =
        std::ranges::any_of(kShortForm, [&](std::string_view start) { return row.name.starts_with(start); });
    if (is_short || thoroughness == Thoroughness::full) check(row.name, row.experiment(), 1);
  }
  check("training steps", training(), kTrainingSteps);
  return result;
}

}  // namespace delta::conformance
