#include <algorithm>
#include <functional>

#include "delta/compiler/passes.h"
#include "delta/graph/ops/sources.h"

namespace delta {
namespace {

// Each node in turn starts a chain, and takes in the chains that give its inputs.
class ChainFinder {
 public:
  ChainFinder(Graph& graph, const ChainRules& rules)
      : graph_(graph), rules_(rules), uses_(graph), fixed_(fixed_nodes(graph)), readers_(graph.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      place_.push_back(id);
      for (const Value input : graph.node(id).inputs) {
        readers_[input.node].push_back(id);
        last_reader_[input] = id;
      }
    }
    for (const auto& [name, value] : graph.outputs()) readers_[value.node].push_back(graph.size());
    place_.push_back(graph.size());
  }

  void run() {
    for (NodeId id = 0; id < graph_.size(); ++id) grow(id);
    std::map<NodeId, Node> joined;
    std::map<Value, Value> moved;
    for (const auto& [last, steps] : chains_) {
      if (steps.size() == 1) continue;
      const NodeChain chain = chain_of(steps);
      joined.emplace(last, joined_node(chain));
      int output = 0;
      for (const NodeId result : chain.results) {
        for (const Value value : graph_.values_of(result)) moved[value] = {last, output++};
      }
    }
    for (auto& [last, node] : joined) graph_.node(last) = std::move(node);
    graph_.replace_uses(moved);
    remove_dead_code(graph_);
  }

 private:
  void grow(NodeId id) {
    const Node& node = graph_.node(id);
    if (node.op.is_stateful()) last_update_ = id;
    if (!shape_of(id)) return;
    chains_[id] = {id};
    const bool moves = rules_.gives_several_results;
    std::vector<NodeId> sources;
    for (const Value input : node.inputs) sources.push_back(place_[input.node]);
    // The later of two chains may be all that holds the earlier in its place.
    if (moves) std::ranges::sort(sources, std::greater());
    for (const NodeId source : sources) {
      if (!chains_.contains(source) || !(moves ? may_move(source, id) : may_repeat(source))) continue;
      std::set<NodeId> steps = chains_[id];
      steps.insert(chains_[source].begin(), chains_[source].end());
      if (!rules_.joined(graph_, chain_of(steps))) continue;
      chains_[id] = steps;
      if (!moves) continue;
      for (const NodeId step : steps) place_[step] = id;
      chains_.erase(source);
    }
  }

  NodeChain chain_of(const std::set<NodeId>& steps) const {
    NodeChain chain{steps, {*steps.rbegin()}};
    const auto is_outside = [&](NodeId reader) { return !steps.contains(reader); };
    for (const NodeId step : steps) {
      if (rules_.gives_several_results && std::ranges::any_of(readers_[step], is_outside)) chain.results.insert(step);
    }
    return chain;
  }

  Node joined_node(const NodeChain& chain) const {
    Node node = rules_.joined(graph_, chain).value();
    node.types = node.op.output_types(graph_.types(node.inputs));
    node.origin = graph_.node(*chain.steps.rbegin()).origin;
    node.origin.layers.clear();
    for (const NodeId step : chain.steps) node.origin.absorb(graph_.node(step).origin);
    return node;
  }

  // It must find its operands as they were. With several readers, it may read little more than its result would take.
  bool may_repeat(NodeId last) const {
    const Node chain = joined_node(chain_of(chains_.at(last)));
    int64_t read = 0;
    for (const Value operand : chain.inputs) {
      if (last < last_update_ && graph_.producer<ops::Parameter>(operand) != nullptr) return false;
      read += graph_.type(operand).bytes();
    }
    return uses_.is_single({last, 0}) || 2 * read < 3 * chain.types[0].bytes();
  }

  // It must be of the same shape, nothing on the way may read it, and the peak of memory must not grow.
  bool may_move(NodeId from, NodeId to) const {
    if (from < last_update_ || fixed_[from] != fixed_[to]) return false;
    if (graph_.node(from).origin.phase != graph_.node(to).origin.phase) return false;
    for (const NodeId step : chains_.at(from)) {
      const auto is_on_the_way = [&](NodeId reader) { return place_[reader] != from && place_[reader] < to; };
      if (std::ranges::any_of(readers_[step], is_on_the_way)) return false;
    }
    const Shape shape = shape_of(from).value();
    return shape == shape_of(to) && (!frees_memory(chains_.at(from), shape) || !passes_large_value(from, to, shape));
  }

  std::optional<Shape> shape_of(NodeId id) const {
    return rules_.shape_of(graph_.node(id).op, graph_.types(graph_.node(id).inputs), graph_.node(id).types);
  }

  // Whether it is the last to read more than one whole tensor, as a sum of two gradients is.
  bool frees_memory(const std::set<NodeId>& steps, const Shape& shape) const {
    std::set<Value> dying;
    for (const NodeId step : steps) {
      for (const Value input : graph_.node(step).inputs) {
        const bool dies = !steps.contains(input.node) && steps.contains(last_reader_.at(input));
        if (dies && graph_.shape(input) == shape) dying.insert(input);
      }
    }
    return dying.size() > 1;
  }

  // Whether an image that is no part of the chain is made on the way.
  bool passes_large_value(NodeId from, NodeId to, const Shape& shape) const {
    for (NodeId id = from + 1; id < to; ++id) {
      const Types& types = graph_.node(id).types;
      const bool is_large =
          !types.empty() && types[0].shape.pixels() > 1 && 4 * types[0].shape.elements() >= shape.elements();
      if (is_large && place_[id] != to) return true;
    }
    return false;
  }

  Graph& graph_;
  const ChainRules& rules_;
  const UseCounts uses_;
  const std::vector<bool> fixed_;
  // By node. The program's outputs count as one further node.
  std::vector<std::vector<NodeId>> readers_;
  // By node: where it is computed, which is at the last step of the chain that it has moved into.
  std::vector<NodeId> place_;
  std::map<Value, NodeId> last_reader_;
  // By their last steps.
  std::map<NodeId, std::set<NodeId>> chains_;
  NodeId last_update_ = -1;
};

}  // namespace

void join_chains(Graph& graph, const ChainRules& rules) { ChainFinder(graph, rules).run(); }

}  // namespace delta
