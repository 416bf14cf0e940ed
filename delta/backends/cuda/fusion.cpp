// The chains of pointwise operations, casts and sums that one kernel can do. With them, what lies between two
// convolutions is read once in 16 bits and never stored in 32.
#include <optional>

#include "delta/backends/cuda/operations.h"

namespace delta::cuda {
namespace {

using Kind = Step::Kind;
using Result = Pointwise::Result;

Result result_of(const Operation& op) {
  if (op.is<ops::Sum>()) return Result::sum;
  return op.is<ops::AffineSums>() ? Result::affine_sums : op.is<ops::Moments>() ? Result::moments : Result::values;
}

// Unset for what a kernel does as it loads, stores or sums.
std::optional<Step> step_of(const Operation& op) {
  if (const auto* binary = op.as<ops::Binary>()) return Step{Kind::binary, binary->kind};
  if (const auto* unary = op.as<ops::Unary>())
    return Step{Kind::function, {}, unary->function, static_cast<float>(unary->parameter)};
  if (const auto* slope = op.as<ops::UnaryGradient>())
    return Step{Kind::gradient, {}, slope->function, static_cast<float>(slope->parameter)};
  return op.is<ops::Affine>() ? std::optional(Step{Kind::affine}) : std::nullopt;
}

bool only_loads(const Operation& op) { return op.is<ops::Cast>() || op.is<ops::Broadcast>(); }

std::optional<Shape> chained_shape(const Operation& op, const Types& inputs, const Types& outputs) {
  if (result_of(op) != Result::values) return inputs[0].shape;
  return step_of(op) || only_loads(op) ? std::optional(outputs[0].shape) : std::nullopt;
}

// A kernel carries one value from step to step, and loads all other operands. This follows that value back.
struct Path {
  const Graph& graph;
  const NodeChain& chain;
  Pointwise op;
  std::vector<Value> operands;
  std::set<NodeId> reached;

  // A node's inputs, from before the casts and broadcasts that are part of the chain.
  std::vector<Value> reach(NodeId id) {
    reached.insert(id);
    std::vector<Value> inputs = graph.node(id).inputs;
    for (Value& input : inputs) {
      const bool is_unrounded = chain.steps.contains(input.node) && graph.type(input).dtype == DType::f32;
      if (is_unrounded && only_loads(graph.node(input.node).op)) input = reach(input.node)[0];
    }
    return inputs;
  }

  bool is_carried(Value value) const {
    return chain.steps.contains(value.node) && step_of(graph.node(value.node).op) && graph.shape(value) == op.shape;
  }

  bool is_lone_affine(Value value) const {
    const Node& node = graph.node(value.node);
    return is_carried(value) && node.op.is<ops::Affine>() && !is_carried(node.inputs[0]);
  }

  void follow(NodeId id) {
    std::vector<Value> inputs = reach(id);
    std::optional<Step> step = step_of(graph.node(id).op);
    if (step && step->kind == Kind::binary && !is_carried(inputs[0]) && is_carried(inputs[1])) {
      step->kind = Kind::reversed;
      std::swap(inputs[0], inputs[1]);
    }
    is_carried(inputs[0]) ? follow(inputs[0].node) : operands.push_back(inputs[0]);
    // A sum can take an affine step as its other term, as batch norm's gradient does.
    if (is_binary(graph, {id, 0}, ops::Binary::Kind::add) && is_lone_affine(inputs[1])) {
      op.steps.push_back({Kind::add_product});
      std::ranges::copy(reach(inputs[1].node), std::back_inserter(operands));
    } else {
      operands.insert(operands.end(), inputs.begin() + 1, inputs.end());
    }
    if (step) op.steps.push_back(*step);
  }
};

std::optional<Node> pointwise_node(const Graph& graph, const NodeChain& chain) {
  const Node& last = graph.node(*chain.steps.rbegin());
  const Shape shape = chained_shape(last.op, graph.types(last.inputs), last.types).value();
  Path path{graph, chain, {shape, {}, result_of(last.op), last.types[0]}};
  path.follow(*chain.steps.rbegin());
  const bool fits = path.op.steps.size() <= kMostSteps && path.operands.size() <= kMostOperands;
  return fits && path.reached == chain.steps ? std::optional(Node{path.op, path.operands}) : std::nullopt;
}

}  // namespace

const ChainRules kChainRules{.shape_of = chained_shape, .joined = pointwise_node, .gives_several_results = false};

}  // namespace delta::cuda
