#include <set>

#include "delta/compiler/passes.h"
#include "delta/graph/ops/sources.h"

namespace delta {
namespace {

// Batch norm, one transcendental function and a product or two.
constexpr int kMostCost = 7;

// How to make a value again.
struct Recipe {
  int cost = 0;
  // The stored values that it starts from.
  std::set<Value> sources;
};

class Recomputer {
 public:
  Recomputer(Graph& graph, RecomputationCost cost) : graph_(graph), cost_(cost) {
    // After an update, a copy might see other parameters than the original did.
    while (end_ < graph.size() && !graph.node(end_).op.is_stateful()) ++end_;
    for (NodeId id = 0; id < end_; ++id) {
      const Node& node = graph.node(id);
      written_before_.push_back(written_before_.back());
      for (const TensorType& type : node.types) written_before_.back() += type.bytes();
      if (node.origin.phase == Phase::backward) kept_.insert(node.inputs.begin(), node.inputs.end());
      if (node.op.is<ops::Input>() || node.op.is<ops::Parameter>()) kept_.insert({id, 0});
    }
    for (const auto& [name, value] : graph.outputs()) outputs_.insert(value);
    kept_.insert(outputs_.begin(), outputs_.end());
  }

  void run() {
    const std::vector<bool> fixed = fixed_nodes(graph_);
    for (NodeId id = 0; id < end_; ++id) {
      const Phase phase = graph_.node(id).origin.phase;
      if (phase == Phase::forward && !fixed[id]) find_recipe(id);
      // Each reader gets copies of its own, which it can then absorb, and which live no longer than it does.
      std::map<Value, Value> copies;
      if (phase == Phase::backward) replace_inputs(id, copies);
    }
  }

 private:
  void find_recipe(NodeId id) {
    const Node& node = graph_.node(id);
    const std::optional<int> cost = cost_(node.op);
    if (!cost || outputs_.contains({id, 0})) return;
    const TensorType& type = node.types[0];
    if (!is_image(type) || type.shape.extent().area() == 1) return;

    Recipe recipe{*cost};
    for (const Value input : std::set(node.inputs.begin(), node.inputs.end())) {
      if (const auto found = recipes_.find(input); found != recipes_.end()) {
        recipe.cost += found->second.cost;
        recipe.sources.insert(found->second.sources.begin(), found->second.sources.end());
      } else {
        recipe.sources.insert(input);
      }
    }
    int64_t read = 0;
    int64_t newly_kept = 0;
    for (const Value source : recipe.sources) {
      read += graph_.type(source).bytes();
      if (!kept_.contains(source)) newly_kept += graph_.type(source).bytes();
    }
    // It must save most of the value's memory, and read little more than the stored value would have taken.
    if (recipe.cost <= kMostCost && 2 * newly_kept <= type.bytes() && read < 2 * type.bytes()) {
      recipes_[{id, 0}] = std::move(recipe);
    }
  }

  // Keeping a value for so short a time, as the logits are for the loss's gradient, does not add to the peak.
  bool is_fresh(Value value, NodeId reader) const {
    return written_before_[reader] - written_before_[value.node + 1] < 2 * graph_.type(value).bytes();
  }

  void replace_inputs(NodeId id, std::map<Value, Value>& copies) {
    for (size_t index = 0; index < graph_.node(id).inputs.size(); ++index) {
      const Value input = graph_.node(id).inputs[index];
      if (!recipes_.contains(input) || (id < end_ && is_fresh(input, id))) continue;
      if (!copies.contains(input)) {
        const Node original = graph_.node(input.node);
        graph_.set_origin({original.origin.layers, Phase::backward, true});
        const Value copy = graph_.add(original.op, original.inputs);
        copies[input] = copy;
        replace_inputs(copy.node, copies);
      }
      graph_.node(id).inputs[index] = copies[input];
    }
  }

  Graph& graph_;
  RecomputationCost cost_;
  NodeId end_ = 0;
  // In bytes, for each node.
  std::vector<int64_t> written_before_{0};
  std::set<Value> outputs_;
  // What is there in the backward pass in any case.
  std::set<Value> kept_;
  std::map<Value, Recipe> recipes_;
};

}  // namespace

void recompute_cheap_values(Graph& graph, RecomputationCost cost) {
  Recomputer(graph, cost).run();
  remove_dead_code(graph);
}

}  // namespace delta
