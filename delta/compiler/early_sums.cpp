#include <algorithm>

#include "delta/compiler/passes.h"
#include "delta/graph/ops/team_sums.h"

namespace delta {

void start_sums_early(Graph& graph) {
  graph.sort_nodes([&](NodeId id) {
    const Node& node = graph.node(id);
    return node.op.is<ops::StartSum>() ? std::ranges::max(node.inputs).node : id;
  });
}

}  // namespace delta
