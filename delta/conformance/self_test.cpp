#include "delta/conformance/self_test.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "delta/compiler/passes.h"
#include "delta/graph/ops/autodiff.h"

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

// How far 16-bit values reach into an experiment.
enum class Rounding { none, shallow, through_activations };

Rounding rounding_in(Graph graph, DType precision) {
  lower_precision(graph, precision);
  Rounding reach = Rounding::none;
  std::vector<bool> is_affected;
  for (const Node& node : graph.nodes()) {
    is_affected.push_back(std::ranges::any_of(node.types, is_half, &TensorType::dtype) ||
                          std::ranges::any_of(node.inputs, [&](Value input) { return is_affected[input.node]; }));
    if (!is_affected.back()) continue;
    if (node.op.is<ops::Unary>()) return Rounding::through_activations;
    reach = Rounding::shallow;
  }
  return reach;
}

// A sum in another order can round the other way, by one step. That can tip a ReLU, which changes a gradient by as much
// in either precision. "Seen" is the worst of many runs with every convolution's sums disturbed by up to 1e-5.
double tolerance_for(const std::string& result, Rounding rounding, DType precision) {
  // Two steps, where a third of one was seen.
  if (rounding == Rounding::shallow) return precision == DType::bf16 ? 0x1p-6 : 0x1p-9;
  // 6% and 0.6% were seen.
  return result.starts_with(gradient_name("")) ? 0.25 : 0.03;
}

// Single values may rightly differ, so only the whole of each result is compared.
std::string difference_overall(const Results& expected, const Results& actual, Rounding rounding, DType precision) {
  // For results that are zero but for rounding.
  constexpr double kLeastSize = 0.1;
  for (const auto& [name, wanted] : expected) {
    // It is a sum of the outputs whose terms cancel, and their errors do not.
    if (name == "loss") continue;
    const std::vector<double>& got = actual.at(name);
    double size = 0;
    double error = 0;
    for (size_t i = 0; i < wanted.size(); ++i) {
      size += wanted[i] * wanted[i] + kLeastSize * kLeastSize;
      error += std::pow(got[i] - wanted[i], 2);
    }
    if (const double share = std::sqrt(error / size); !(share <= tolerance_for(name, rounding, precision)))
      return fmt::format("{} is off by {:.1f}%", name, 100 * share);
  }
  return {};
}

std::string compare(const Experiment& e, const Backends& tested, const Backends& oracle, int runs) {
  const Results expected = e.run(oracle, {}, runs);
  try {
    const Results actual = e.run(tested, {}, runs);
    const DType precision = tested.back()->precision();
    const Rounding rounding = rounding_in(e.graph, precision);
    if (rounding == Rounding::none) return difference(expected, actual, kFloatTolerance);
    return difference_overall(expected, actual, rounding, precision);
  } catch (const Error& error) {
    return error.what();
  }
}

// The first run is ordinary, the second is recorded, and the others replay it.
constexpr int kRuns = 4;
// NCCL sends small and large sums in different ways.
constexpr std::array<int64_t, 2> kSizes = {7, 1 << 20};

// Both sums are under way at once, with kernels before and after them.
Graph doubled_sums() {
  Graph graph;
  std::vector<Value> started;
  for (const int64_t size : kSizes) {
    const Value values = broadcast(graph, input(graph, fmt::format("part {}", size), {}), {size});
    started.push_back(graph.add(ops::StartSum{}, {values}));
  }
  for (size_t index = 0; index < kSizes.size(); ++index) {
    const Value sums = graph.add(ops::FinishSum{{{{kSizes[index]}}}}, {started[index]});
    graph.add_output(std::to_string(kSizes[index]), multiply(graph, sums, 2));
  }
  return graph;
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

SelfTest team_test(Engine& engine) {
  const int members = engine.members();
  std::vector<std::shared_ptr<TapeMachine>> machines(members);
  for (int index = 0; index < members; ++index) machines[index] = engine.member(index).load(doubled_sums());
  SelfTest result;
  for (int run = 1; run <= kRuns; ++run) {
    engine.in_step([&](int index) {
      for (const int64_t size : kSizes) machines[index]->set(fmt::format("part {}", size), run * (index + 1));
      machines[index]->run();
    });
    for (const int64_t size : kSizes) {
      const auto is_right = [&](const std::shared_ptr<TapeMachine>& machine) {
        return std::ranges::count(machine->output(std::to_string(size)).floats(), run * members * (members + 1)) ==
               size;
      };
      ++result.checks;
      if (!std::ranges::all_of(machines, is_right)) {
        result.failures.push_back(fmt::format("a sum of {} values over the team, in run {}", size, run));
      }
    }
  }
  return result;
}

}  // namespace delta::conformance
