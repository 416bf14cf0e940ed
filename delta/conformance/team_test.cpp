#include <fmt/core.h>

#include <algorithm>

#include "delta/conformance/self_test.h"
#include "delta/engine.h"
#include "delta/graph/ops/all.h"

namespace delta::conformance {
namespace {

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
