// A computation as a list of nodes in the order that they run. Shapes are concrete, and checked as nodes are added.
// The functions in ops/ build it.
#pragma once

#include <array>
#include <compare>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "delta/graph/batch_share.h"
#include "delta/graph/operation.h"

namespace delta {

using NodeId = int;

// One output of a node.
struct Value {
  NodeId node = -1;
  int output = 0;

  auto operator<=>(const Value&) const = default;
};

enum class Phase { forward, backward, update };
inline constexpr std::array<std::string_view, 3> kPhaseNames = {"forward", "backward", "update"};
std::string_view to_string(Phase phase);

// What a node is there for, in the user's terms. A fused node has several layers.
struct Origin {
  std::vector<std::string> layers;
  Phase phase = Phase::forward;
  // A forward value that the backward pass makes again.
  bool is_recomputed = false;

  void absorb(const Origin& other);
  bool has_layer(std::string_view layer) const;
};

struct Node {
  Operation op;
  std::vector<Value> inputs;
  Types types;
  Origin origin;
  // Set by the compiler.
  int device = 0;
  bool in_setup = false;
};

using NamedValues = std::map<std::string, Value, std::less<>>;

class Graph {
 public:
  Graph() = default;
  // Statistics and losses are then those of the whole batch: see ops/team_sums.h.
  explicit Graph(const BatchShare& share) : share_(share) {}
  const BatchShare& share() const { return share_; }

  // Gives the node's first output. Throws Error, without a place, when the inputs do not fit the operation.
  // An update of a parameter must be added after every node that reads the parameter.
  Value add(Operation op, std::vector<Value> inputs);

  // Nodes added from now on belong to this layer, or to "loss", say.
  void begin_layer(std::string layer, Phase phase = Phase::forward) { origin_ = {{std::move(layer)}, phase}; }
  void set_origin(Origin origin) { origin_ = std::move(origin); }

  // A result of the program. What no output or update needs is not computed.
  void add_output(const std::string& name, Value value) { outputs_[name] = value; }
  // A name by which the value and its gradient can be exposed when compiling: a layer's name for its output.
  void name_value(const std::string& name, Value value) { names_[name] = value; }

  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  const std::vector<Node>& nodes() const { return nodes_; }
  // References last only until the next node is added.
  const Node& node(NodeId id) const { return nodes_.at(id); }
  Node& node(NodeId id) { return nodes_.at(id); }
  TensorType type(Value value) const { return node(value.node).types.at(value.output); }
  Shape shape(Value value) const { return type(value).shape; }
  Types types(const std::vector<Value>& values) const;
  const NamedValues& outputs() const { return outputs_; }
  const NamedValues& names() const { return names_; }

  // The operation that makes `value`, if it is an Op.
  template <class Op>
  const Op* producer(Value value) const {
    return node(value.node).op.as<Op>();
  }

  // For passes. Both may leave the nodes out of order, until keep_only() puts them back.
  void replace_node(NodeId id, Operation op, std::vector<Value> inputs);
  void replace_uses(const std::function<Value(Value)>& replacement);
  void replace_uses(Value old, Value replacement);
  // Keeps these nodes, in this order. Names of the others' values are forgotten.
  void keep_only(const std::vector<NodeId>& order);

 private:
  std::vector<Node> nodes_;
  NamedValues outputs_;
  NamedValues names_;
  Origin origin_;
  BatchShare share_;
};

}  // namespace delta
