#include <algorithm>
#include <numeric>

#include "delta/compiler/passes.h"
#include "delta/graph/ops/team_sums.h"

namespace delta {

void start_sums_early(Graph& graph) {
  std::vector<NodeId> order(graph.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](NodeId id) {
    const Node& node = graph.node(id);
    return node.op.is<ops::StartSum>() ? std::ranges::max(node.inputs).node : id;
  });
  graph.keep_only(order);
}

}  // namespace delta
