// Where values come from: the caller, the parameter store, the graph itself, or another type or device.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

// Bound with TapeMachine::let or set.
Value input(Graph& graph, const std::string& name, const TensorType& type);
// An entry of the parameter store: a weight, a stored statistic, an optimizer's slot.
Value parameter(Graph& graph, const std::string& name, const TensorType& type);
Value constant(Graph& graph, const TensorType& type, std::vector<double> values);
// A scalar constant of the same element type as `like`.
Value scalar_like(Graph& graph, Value like, double value);

namespace ops {

struct NamedSource {
  std::string name;
  TensorType type;

  Attributes attributes() const { return {{"name", name}, {"type", type}}; }
  Types output_types(const Types& inputs) const;
};

struct Input : NamedSource {
  static constexpr std::string_view kName = "input";
};

struct Parameter : NamedSource {
  static constexpr std::string_view kName = "parameter";
};

struct Constant {
  static constexpr std::string_view kName = "constant";
  TensorType type;
  std::vector<double> values;

  Attributes attributes() const { return {{"type", type}, {"values", values}}; }
  Types output_types(const Types& inputs) const;
};

// Rounds to another float type. Only the compiler adds it, after differentiation.
struct Cast {
  static constexpr std::string_view kName = "cast";
  DType dtype{};

  Attributes attributes() const { return {"to", to_string(dtype)}; }
  Types output_types(const Types& inputs) const { return {{inputs[0].shape, dtype}}; }
};

// A copy on the node's device of a value that is on another. Only the compiler adds it.
struct Transfer {
  static constexpr std::string_view kName = "transfer";

  Types output_types(const Types& inputs) const { return inputs; }
};

}  // namespace ops
}  // namespace delta
