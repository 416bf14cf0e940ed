#include "delta/graph/ops/sources.h"

namespace delta {

Value input(Graph& graph, const std::string& name, const TensorType& type) {
  return graph.add(ops::Input{{name, type}}, {});
}

Value parameter(Graph& graph, const std::string& name, const TensorType& type) {
  const Value value = graph.add(ops::Parameter{{name, type}}, {});
  graph.name_value(name, value);
  return value;
}

Value constant(Graph& graph, const TensorType& type, std::vector<double> values) {
  return graph.add(ops::Constant{type, std::move(values)}, {});
}

Value scalar_like(Graph& graph, Value like, double value) {
  return constant(graph, {{}, graph.type(like).dtype}, {value});
}

namespace ops {

Types NamedSource::output_types(const Types& inputs) const {
  require(inputs.empty(), "no input", inputs);
  return {type};
}

Types Constant::output_types(const Types& inputs) const {
  require(inputs.empty() && std::ssize(values) == type.shape.elements(), "one value for each element", {type});
  return {type};
}

}  // namespace ops
}  // namespace delta
