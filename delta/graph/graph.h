// A computation as a list of nodes in the order that they run. Shapes are concrete, and checked as nodes are added.
// The functions in ops/ build it.
#pragma once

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
  // The same, but gives all outputs.
  std::vector<Value> add_several(Operation op, std::vector<Value> inputs);

  // Nodes added from now on belong to this layer, or to "loss", say.
  void begin_layer(std::string layer, Phase phase = Phase::forward) { origin_ = {{std::move(layer)}, phase}; }
  void set_origin(Origin origin) { origin_ = std::move(origin); }

  // A result of the program. What no output or update needs is not computed.
  void add_output(const std::string& name, Value value) { outputs_[name] = value; }
  // A name by which a debugger finds the value and its gradient: a layer's name for its output.
  void name_value(const std::string& name, Value value) { names_[name] = value; }

  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  const std::vector<Node>& nodes() const { return nodes_; }
  // References last only until the next node is added.
  const Node& node(NodeId id) const { return nodes_.at(id); }
  Node& node(NodeId id) { return nodes_.at(id); }
  TensorType type(Value value) const { return node(value.node).types.at(value.output); }
  Shape shape(Value value) const { return type(value).shape; }
  Types types(const std::vector<Value>& values) const;
  std::vector<Value> values_of(NodeId id) const;
  const NamedValues& outputs() const { return outputs_; }
  const NamedValues& names() const { return names_; }

  // The operation that makes `value`, if it is an Op.
  template <class Op>
  const Op* producer(Value value) const {
    return node(value.node).op.as<Op>();
  }

  // For passes. These may leave the nodes out of order, until keep_only() puts them back.
  void replace_node(NodeId id, Operation op, std::vector<Value> inputs);
  void replace_uses(const std::function<Value(Value)>& replacement);
  void replace_uses(const std::map<Value, Value>& replacements);
  // Keeps these nodes, in this order. Names of the others' values are forgotten.
  void keep_only(const std::vector<NodeId>& order);
  // Nodes of equal rank keep their order.
  void sort_nodes(const std::function<int(NodeId)>& rank);

 private:
  std::vector<Node> nodes_;
  NamedValues outputs_;
  NamedValues names_;
  Origin origin_;
  BatchShare share_;
};

// What an operation's `backward` sees of differentiation: one node, and the gradients around it.
class Backward {
 public:
  explicit Backward(Graph& target) : graph(target) {}
  virtual ~Backward() = default;

  Value input(size_t index) const { return graph.node(node_).inputs.at(index); }
  Types input_types() const { return graph.types(graph.node(node_).inputs); }
  Value output(int index = 0) const { return {node_, index}; }
  // The gradient with respect to an output, or to each.
  Value incoming(int index = 0) { return gradient_of(output(index)); }
  std::vector<Value> all_incoming() { return gradients_of(graph.values_of(node_)); }

  virtual bool wants(size_t index) const = 0;
  // Adds to the gradient of an input. What is built for an input that nobody wants is dead code, and costs nothing.
  virtual void give(size_t index, Value gradient) = 0;
  void give_each(const std::vector<Value>& gradients);

  Graph& graph;

 protected:
  virtual Value gradient_of(Value value) = 0;
  std::vector<Value> gradients_of(const std::vector<Value>& values);

  NodeId node_ = 0;
};

}  // namespace delta
