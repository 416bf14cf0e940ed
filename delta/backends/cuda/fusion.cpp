// Joins pointwise operations, casts and sums into chains, so that what lies between two convolutions is read once in 16
// bits and never stored in 32.
#include <algorithm>
#include <optional>

#include "delta/backends/cuda/operations.h"
#include "delta/compiler/passes.h"
#include "delta/graph/ops/all.h"

namespace delta::cuda {
namespace {

using Kind = Step::Kind;
using Result = Pointwise::Result;

std::optional<Pointwise> as_chain(const Graph& graph, const Node& node) {
  const Operation& op = node.op;
  const auto giving = [&](std::vector<Step> steps) {
    return Pointwise{node.types[0].shape, std::move(steps), Result::values, node.types[0]};
  };
  const auto summing = [&](Result result) { return Pointwise{graph.shape(node.inputs[0]), {}, result, node.types[0]}; };
  if (const auto* binary = op.as<ops::Binary>()) return giving({{Kind::binary, binary->kind}});
  if (const auto* unary = op.as<ops::Unary>())
    return giving({{Kind::function, {}, unary->function, static_cast<float>(unary->parameter)}});
  if (const auto* slope = op.as<ops::UnaryGradient>())
    return giving({{Kind::gradient, {}, slope->function, static_cast<float>(slope->parameter)}});
  if (op.is<ops::Affine>()) return giving({{Kind::affine}});
  if (op.is<ops::Cast>() || op.is<ops::Broadcast>()) return giving({});
  if (op.is<ops::Sum>()) return summing(Result::sum);
  if (op.is<ops::AffineSums>()) return summing(Result::affine_sums);
  if (op.is<ops::Moments>()) return summing(Result::moments);
  return std::nullopt;
}

class Joiner {
 public:
  explicit Joiner(Graph& graph) : graph_(graph), uses_(graph) {
    for (const Node& node : graph.nodes())
      updates_before_.push_back(updates_before_.back() + (node.op.is_stateful() ? 1 : 0));
  }

  void join(NodeId id) {
    const auto* found = graph_.node(id).op.as<Pointwise>();
    if (found == nullptr) return;
    Draft draft{id, *found, graph_.node(id).inputs};
    for (Value& input : draft.inputs) {
      const Pointwise* source = chain_behind(input, id);
      if (source != nullptr && source->steps.empty()) input = graph_.node(input.node).inputs[0];
    }
    if (!draft.chain.steps.empty() && draft.chain.steps[0].kind == Kind::binary) arrange_sides(draft);
    if (is_worth_joining(draft, draft.inputs[0])) prepend_source(draft);
    graph_.replace_node(id, draft.chain, draft.inputs);
  }

 private:
  struct Draft {
    NodeId id;
    Pointwise chain;
    std::vector<Value> inputs;
  };

  // The chain that gives `value` unrounded, if `reader` would still find its operands as they were.
  const Pointwise* chain_behind(Value value, NodeId reader) const {
    const auto* chain = graph_.producer<Pointwise>(value);
    if (chain == nullptr || chain->result != Result::values || chain->type.dtype != DType::f32) return nullptr;
    const auto is_parameter = [&](Value input) { return graph_.producer<ops::Parameter>(input) != nullptr; };
    const bool may_change = updates_before_[reader] != updates_before_[value.node] &&
                            std::ranges::any_of(graph_.node(value.node).inputs, is_parameter);
    return may_change ? nullptr : chain;
  }

  // A chain with several readers is repeated in each, if that reads little more than its result would take.
  bool is_worth_joining(const Draft& draft, Value value) const {
    const Pointwise* source = chain_behind(value, draft.id);
    if (source == nullptr || source->shape != draft.chain.shape) return false;
    const std::vector<Value>& operands = graph_.node(value.node).inputs;
    if (source->steps.size() + draft.chain.steps.size() > kMostSteps ||
        operands.size() + draft.inputs.size() > kMostOperands)
      return false;
    int64_t read = 0;
    for (const Value operand : operands) read += graph_.type(operand).bytes();
    return uses_.is_single(value) || 2 * read < 3 * source->type.bytes();
  }

  // Only the first operand can be a chain. A sum can take an affine step as its other, as batch norm's gradient does.
  void arrange_sides(Draft& draft) {
    if (!is_worth_joining(draft, draft.inputs[1])) return;
    const Node& right = graph_.node(draft.inputs[1].node);
    const std::vector<Step>& steps = right.op.as<Pointwise>()->steps;
    Step& first = draft.chain.steps[0];
    if (!is_worth_joining(draft, draft.inputs[0])) {
      first.kind = Kind::reversed;
      std::swap(draft.inputs[0], draft.inputs[1]);
    } else if (first.binary == ops::Binary::Kind::add && steps.size() == 1 && steps[0].kind == Kind::affine) {
      graph_.node(draft.id).origin.absorb(right.origin);
      draft.chain.steps.insert(draft.chain.steps.begin(), {Kind::add_product});
      draft.inputs.insert(draft.inputs.erase(draft.inputs.begin() + 1), right.inputs.begin(), right.inputs.end());
    }
  }

  void prepend_source(Draft& draft) {
    const Node& source = graph_.node(draft.inputs[0].node);
    const std::vector<Step>& steps = source.op.as<Pointwise>()->steps;
    graph_.node(draft.id).origin.absorb(source.origin);
    draft.chain.steps.insert(draft.chain.steps.begin(), steps.begin(), steps.end());
    draft.inputs.insert(draft.inputs.erase(draft.inputs.begin()), source.inputs.begin(), source.inputs.end());
  }

  Graph& graph_;
  const UseCounts uses_;
  // By node.
  std::vector<int> updates_before_{0};
};

}  // namespace

void adopt_pointwise(Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (const auto chain = as_chain(graph, graph.node(id))) graph.replace_node(id, *chain, graph.node(id).inputs);
  }
}

void fuse(Graph& graph) {
  adopt_pointwise(graph);
  Joiner joiner(graph);
  for (NodeId id = 0; id < graph.size(); ++id) joiner.join(id);
  remove_dead_code(graph);
}

}  // namespace delta::cuda
