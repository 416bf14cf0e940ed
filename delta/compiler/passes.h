// The compiler's passes. None needs a device.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "delta/graph/graph.h"
#include "delta/vm/program.h"

namespace delta {

// Removes what no output or update needs, and puts nodes that a pass has appended just before their first user.
// The other passes expect a graph in this state.
void remove_dead_code(Graph& graph);

// Starts each sum over a team as soon as its values are there, so that it is under way while others are computed.
void start_sums_early(Graph& graph);

// Merges nodes that do the same to the same inputs. Random and stateful nodes never merge.
void merge_common_subexpressions(Graph& graph);

// Removes operations that change nothing, and broadcasts that their users can do themselves.
void simplify(Graph& graph);

// Moves a fixed scale and shift, which is what batch norm is in inference, into the convolution before it.
void fold_batch_norm(Graph& graph);

// Mixed precision: convolutions with trained filters take and give `half`, and so do the nodes that only move pixels
// between them. All else, such as statistics, losses and updates, stays float32. For f32 it does nothing.
void lower_precision(Graph& graph, DType half);

// Has the backward pass compute again what is cheap to compute from values that it needs anyway, so that it need not be
// kept. A backend calls it in the course of fusion, with its own costs: 1 for a product, none for what is never redone.
using RecomputationCost = std::optional<int> (*)(const Operation&);
void recompute_cheap_values(Graph& graph, RecomputationCost cost);

// Pointwise nodes and sums that one kernel goes through together, by their ids. The last one's place is the chain's.
struct NodeChain {
  std::set<NodeId> steps;
  // The steps whose outputs it must give.
  std::set<NodeId> results;
};

// What a backend can take.
struct ChainRules {
  // The shape that a node goes through as a step: that of its result, or of the terms of its sums. Unset if it is none.
  std::optional<Shape> (*shape_of)(const Operation& op, const Types& inputs, const Types& outputs);
  // One node that does the whole chain, of which only the operation and inputs count. Unset if no kernel can.
  std::optional<Node> (*joined)(const Graph& graph, const NodeChain& chain);
  // If so, a step that has further readers moves into the chain and becomes one more of its results. If not, it is
  // repeated in each reader, where that is cheap.
  bool gives_several_results;
};

// Joins pointwise nodes, and sums of their results, so that what passes between them is never stored. A backend calls
// it at the end of its fusion.
void join_chains(Graph& graph, const ChainRules& rules);

// Where a result is cropped, has each node before it compute only the pixels that are needed.
void skip_unneeded_pixels(Graph& graph);

// Marks the nodes that depend only on constants and on parameters that the graph does not update, and moves them to
// the front. They become the program's setup, which runs again only when those parameters have changed.
void fold_constants(Graph& graph);

// Puts the computation on `device`, with transfers for the inputs and outputs, which are on the host. The
// inputs go first and the outputs last, so that all between can be recorded.
void place(Graph& graph, int device);

// Liveness: writes the instructions for the program's graph and kernels. Each value gets a register that lives from
// its node to its last use, where a node that works in place takes it over.
void assign_registers(Program& program);

// Gives each register an offset in its device's arena, so that no two that live at once overlap.
void plan_arena(Program& program);

// By node: whether it depends only on constants and on parameters that the graph does not update.
std::vector<bool> fixed_nodes(const Graph& graph);

// How often each value is used, by nodes or as an output, at the time of counting.
class UseCounts {
 public:
  explicit UseCounts(const Graph& graph);
  bool is_single(Value value) const;

 private:
  std::map<Value, int> counts_;
};

}  // namespace delta
