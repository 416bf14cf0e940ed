// The CPU backend's passes over a graph, and what its rules of fusion are written with.
#pragma once

#include <initializer_list>
#include <optional>

#include "delta/backends/cpu/kernels/fused_ops.h"
#include "delta/compiler/passes.h"

namespace delta::cpu {

// Leaves one stored tensor for each block of convolution, batch norm and activation: whatever reads the block's result
// normalises that tensor again, on the way in or just before.
void fuse(Graph& graph);

// Leaves only operations that have kernels, and gives each convolution a node that packs its filter.
void lower(Graph& graph);

// A rule looks at one node, and changes the graph if it matches.
struct Site {
  Graph& graph;
  const UseCounts& uses;
  NodeId id;
  const Node node;

  const Node& source(Value value) const { return graph.node(value.node); }
  void absorb(Value value) const { graph.node(id).origin.absorb(source(value).origin); }
  bool is_add() const { return is_binary(graph, {id, 0}, ops::Binary::Kind::add); }
};

template <class Op>
bool is_relu(const Operation& op) {
  return op.is<Op>() && op.as<Op>()->function == Function::relu;
}

template <class Op>
std::optional<Op> copy_of(const Operation& op) {
  return op.is<Op>() ? std::optional(*op.as<Op>()) : std::nullopt;
}

// Appends the inputs through which `value` is read, and gives what is to be done to them.
Prelude read_through(const Site& site, Value value, std::vector<Value>& inputs);

// Tries each rule on every node before the next.
void apply_rules(Graph& graph, std::initializer_list<void (*)(const Site&)> rules);

// Turns a split or an up-sampling's gradient of a sum of convolutions into a sum of theirs. It comes before they are
// adopted.
void distribute_over_gradient_sums(Graph& graph);

// Has each convolution do the work of the nodes before and after it.
void fuse_convolutions(Graph& graph);

}  // namespace delta::cpu
