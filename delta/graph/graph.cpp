#include "delta/graph/graph.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/collect.h"
#include "base/error.h"

namespace delta {

std::string_view to_string(Phase phase) {
  return std::array{"forward", "backward", "update"}[static_cast<size_t>(phase)];
}

void Origin::absorb(const Origin& other) {
  for (const std::string& layer : other.layers) {
    if (!has_layer(layer)) layers.push_back(layer);
  }
}

bool Origin::has_layer(std::string_view layer) const { return std::ranges::count(layers, layer) > 0; }

Value Graph::add(Operation op, std::vector<Value> inputs) {
  Types results = op.output_types(types(inputs));
  nodes_.push_back({std::move(op), std::move(inputs), std::move(results), origin_});
  return {size() - 1, 0};
}

std::vector<Value> Graph::add_several(Operation op, std::vector<Value> inputs) {
  return values_of(add(std::move(op), std::move(inputs)).node);
}

std::vector<Value> Graph::values_of(NodeId id) const {
  std::vector<Value> values(node(id).types.size());
  for (int output = 0; output < std::ssize(values); ++output) values[output] = {id, output};
  return values;
}

Types Graph::types(const std::vector<Value>& values) const {
  return collect(values, [&](Value value) { return type(value); });
}

void Graph::replace_node(NodeId id, Operation op, std::vector<Value> inputs) {
  Node& target = node(id);
  target.types = op.output_types(types(inputs));
  target.op = std::move(op);
  target.inputs = std::move(inputs);
}

void Graph::replace_uses(const std::function<Value(Value)>& replacement) {
  for (Node& user : nodes_) {
    for (Value& input : user.inputs) input = replacement(input);
  }
  for (NamedValues* named : {&outputs_, &names_}) {
    for (auto& [name, value] : *named) value = replacement(value);
  }
}

void Graph::replace_uses(const std::map<Value, Value>& replacements) {
  replace_uses([&](Value value) { return replacements.contains(value) ? replacements.at(value) : value; });
}

void Graph::keep_only(const std::vector<NodeId>& order) {
  std::vector<NodeId> new_id(nodes_.size(), -1);
  std::vector<Node> kept;
  kept.reserve(order.size());
  for (const NodeId id : order) {
    for (const Value input : node(id).inputs) DELTA_ASSERT(new_id[input.node] >= 0);
    new_id[id] = static_cast<NodeId>(kept.size());
    kept.push_back(std::move(node(id)));
  }
  nodes_ = std::move(kept);
  std::erase_if(names_, [&](const auto& entry) { return new_id[entry.second.node] < 0; });
  replace_uses([&](Value value) { return Value{new_id[value.node], value.output}; });
}

void Graph::sort_nodes(const std::function<int(NodeId)>& rank) {
  std::vector<NodeId> order(nodes_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, rank);
  keep_only(order);
}

void Backward::give_each(const std::vector<Value>& gradients) {
  for (size_t index = 0; index < gradients.size(); ++index) give(index, gradients[index]);
}

std::vector<Value> Backward::gradients_of(const std::vector<Value>& values) {
  return collect(values, [this](Value value) { return gradient_of(value); });
}

}  // namespace delta
