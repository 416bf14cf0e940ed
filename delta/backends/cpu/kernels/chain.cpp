#include "delta/backends/cpu/kernels/chain.h"

#include <set>

#include "delta/backends/cpu/kernels/fused_ops.h"
#include "delta/backends/cpu/kernels/runs.h"
#include "delta/compiler/passes.h"
#include "delta/graph/ops/normalization.h"
#include "delta/graph/ops/reduction.h"

namespace delta::cpu {
namespace {

// A chain takes the place of its last node, so the others move down. One may do so if nothing on the way reads it.
class ChainFinder {
 public:
  explicit ChainFinder(Graph& graph)
      : graph_(graph), fixed_(fixed_nodes(graph)), readers_(graph.size()), last_(graph.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      last_[id] = id;
      for (const Value input : graph.node(id).inputs) {
        readers_[input.node].push_back(id);
        last_reader_[input] = id;
      }
    }
    for (const auto& [name, value] : graph.outputs()) outputs_.insert(value.node);
  }

  void run() {
    for (NodeId id = 0; id < graph_.size(); ++id) grow(id);
    std::map<NodeId, Node> joined;
    for (const auto& [last, group] : groups_) {
      if (group.members.size() > 1) joined.emplace(last, joined_node(group.members));
    }
    for (auto& [last, node] : joined) graph_.node(last) = std::move(node);
    graph_.replace_uses([&](Value value) { return moved_.contains(value) ? moved_.at(value) : value; });
    remove_dead_code(graph_);
  }

 private:
  struct Group {
    Shape shape;
    std::set<NodeId> members;
    // No fewer than its chain will need.
    size_t slots = 0;
  };

  void grow(NodeId id) {
    const Node& node = graph_.node(id);
    if (node.op.is_stateful()) last_update_ = id;
    const std::optional<Shape> shape = chained_shape(node.op, graph_.types(node.inputs), node.types);
    if (!shape) return;
    Group& group = groups_[id] = {*shape, {id}, node.inputs.size() + 1};
    // The later of two groups may be all that holds the earlier in its place.
    std::set<NodeId, std::greater<>> sources;
    for (const Value input : node.inputs) sources.insert(last_[input.node]);
    for (const NodeId source : sources) {
      if (!groups_.contains(source) || !may_move(source, id)) continue;
      for (const NodeId member : groups_.at(source).members) last_[member] = id;
      group.members.merge(groups_.at(source).members);
      group.slots += groups_.at(source).slots;
      groups_.erase(source);
    }
  }

  bool may_move(NodeId from, NodeId to) const {
    const Group& moving = groups_.at(from);
    const Group& target = groups_.at(to);
    if (moving.shape != target.shape || moving.slots + target.slots > Chain::kMostSlots) return false;
    if (from < last_update_ || fixed_[from] != fixed_[to]) return false;
    if (graph_.node(from).origin.phase != graph_.node(to).origin.phase) return false;
    for (const NodeId member : moving.members) {
      for (const NodeId reader : readers_[member]) {
        const NodeId place = last_[reader];
        if (place != from && (place < to || (place == to && is_summing(graph_.node(member).op)))) return false;
      }
    }
    return !frees_memory(moving) || !passes_large_value(from, to);
  }

  // Whether it is the last to read more than one whole tensor, as a sum of two gradients is.
  bool frees_memory(const Group& group) const {
    std::set<Value> dying;
    for (const NodeId member : group.members) {
      for (const Value input : graph_.node(member).inputs) {
        const bool dies = !group.members.contains(input.node) && group.members.contains(last_reader_.at(input));
        if (dies && graph_.shape(input) == group.shape) dying.insert(input);
      }
    }
    return dying.size() > 1;
  }

  // Whether an image that is no part of the chain is made on the way.
  bool passes_large_value(NodeId from, NodeId to) const {
    for (NodeId id = from + 1; id < to; ++id) {
      const Types& types = graph_.node(id).types;
      const bool is_large = !types.empty() && types[0].shape.pixels() > 1 &&
                            4 * types[0].shape.elements() >= groups_.at(from).shape.elements();
      if (is_large && last_[id] != to) return true;
    }
    return false;
  }

  Node joined_node(const std::set<NodeId>& members) {
    const NodeId last = *members.rbegin();
    std::vector<Value> slots;
    for (const NodeId member : members) {
      for (const Value input : graph_.node(member).inputs) {
        if (!members.contains(input.node) && std::ranges::count(slots, input) == 0) slots.push_back(input);
      }
    }
    const std::vector<Value> inputs = slots;
    Chain chain{std::ssize(inputs)};
    Origin origin{{}, graph_.node(last).origin.phase, graph_.node(last).origin.is_recomputed};
    int outputs = 0;
    for (const NodeId member : members) {
      const Node& node = graph_.node(member);
      const auto is_outside = [&](NodeId reader) { return !members.contains(reader); };
      if (outputs_.contains(member) || std::ranges::any_of(readers_[member], is_outside)) {
        chain.results.push_back(std::ssize(chain.steps));
        for (int output = 0; output < std::ssize(node.types); ++output) moved_[{member, output}] = {last, outputs++};
      }
      chain.steps.push_back({node.op, {}});
      for (const Value input : node.inputs) {
        chain.steps.back().operands.push_back(std::ranges::find(slots, input) - slots.begin());
      }
      slots.push_back({member, 0});
      origin.absorb(node.origin);
    }
    return {chain, inputs, chain.output_types(graph_.types(inputs)), origin};
  }

  Graph& graph_;
  std::vector<bool> fixed_;
  std::vector<std::vector<NodeId>> readers_;
  std::map<Value, NodeId> last_reader_;
  std::set<NodeId> outputs_;
  // For each node, the last of its group, by which the group is known.
  std::vector<NodeId> last_;
  std::map<NodeId, Group> groups_;
  NodeId last_update_ = -1;
  std::map<Value, Value> moved_;
};

}  // namespace

std::vector<Types> Chain::slot_types(const Types& inputs) const {
  std::vector<Types> slots;
  for (const TensorType& input : inputs) slots.push_back({input});
  for (const Step& step : steps) {
    Types operands;
    for (const int64_t slot : step.operands) operands.push_back(slots[slot][0]);
    slots.push_back(step.op.output_types(operands));
  }
  return slots;
}

int64_t Chain::last_reader(int64_t slot) const {
  int64_t step = std::ssize(steps) - 1;
  while (step >= 0 && std::ranges::count(steps[step].operands, slot) == 0) --step;
  return step;
}

void Chain::attributes(Attributes& field) {
  for (Step& step : steps) {
    std::string text = step.op.describe();
    std::ranges::replace(text, ' ', ',');
    field("step", text);
    field("of", step.operands);
  }
  field("results", results);
}

Types Chain::output_types(const Types& inputs) const {
  const std::vector<Types> slots = slot_types(inputs);
  Types outputs;
  for (const int64_t step : results) {
    outputs.insert(outputs.end(), slots[input_count + step].begin(), slots[input_count + step].end());
  }
  return outputs;
}

double Chain::flops(const Types& inputs, const Types& outputs) const {
  return static_cast<double>(steps.size()) * largest_element_count(inputs, outputs);
}

bool Chain::may_overwrite(size_t input) const {
  return !is_summing(steps[results[0]].op) && last_reader(static_cast<int64_t>(input)) <= results[0];
}

bool is_summing(const Operation& op) { return op.is<ops::Sum>() || op.is<ops::AffineSums>() || op.is<GatedSums>(); }

std::optional<Shape> chained_shape(const Operation& op, const Types& inputs, const Types& outputs) {
  if (op.is<ops::Sum>() && pattern_of(outputs[0].shape, inputs[0].shape).value_or(Pattern{}).period == 0) {
    return std::nullopt;
  }
  if (is_summing(op)) return inputs[0].shape;
  const bool is_pointwise = op.is<ops::Binary>() || op.is<ops::Broadcast>() || op.is<ops::Unary>() ||
                            op.is<ops::UnaryGradient>() || op.is<ops::Affine>() || op.is<AffineRelu>() ||
                            op.is<NormGradient>();
  const auto fits = [&](const TensorType& input) { return pattern_of(input.shape, outputs[0].shape).has_value(); };
  return is_pointwise && std::ranges::all_of(inputs, fits) ? std::optional(outputs[0].shape) : std::nullopt;
}

void join_chains(Graph& graph) { ChainFinder(graph).run(); }

}  // namespace delta::cpu
