#include "delta/graph/graph_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "delta/graph/ops/registry.h"

namespace delta {
namespace {

constexpr std::array<std::string_view, 3> kLineKinds = {"node", "output", "name"};
enum class LineKind { node, output, name };

// These serve both directions, as Attributes does.
void exchange_values(Attributes& field, std::vector<Value>& values) {
  std::vector<int64_t> nodes;
  std::vector<int64_t> outputs;
  for (const Value value : values) {
    nodes.push_back(value.node);
    outputs.push_back(value.output);
  }
  field("from", nodes);
  field("outputs", outputs);
  if (nodes.size() != outputs.size()) throw Error("'from' and 'outputs' differ in length");
  values.resize(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) values[i] = {static_cast<NodeId>(nodes[i]), static_cast<int>(outputs[i])};
}

void exchange_origin(Attributes& field, Origin& origin) {
  field("phase", origin.phase, kPhaseNames);
  for (std::string& layer : origin.layers) field("layer", layer);
}

Attributes begin_line(LineKind kind, std::vector<Value> values) {
  Attributes field;
  field("is", kind, kLineKinds);
  exchange_values(field, values);
  return field;
}

void read_node(Graph& graph, Attributes& field, std::vector<Value> inputs) {
  int64_t id = 0;
  field("id", id);
  if (id != graph.size()) throw Error("nodes are out of order");
  Origin origin;
  exchange_origin(field, origin);
  while (field.unread().starts_with("layer=")) field("layer", origin.layers.emplace_back());
  graph.set_origin(origin);
  std::string name;
  field("op", name);
  graph.add(read_operation(name, field), std::move(inputs));
}

void read_line(Graph& graph, std::string_view line) {
  Attributes field{std::string(line)};
  LineKind kind{};
  field("is", kind, kLineKinds);
  std::vector<Value> values;
  exchange_values(field, values);
  for (const Value value : values) {
    const bool exists = value.node >= 0 && value.node < graph.size() &&
                        static_cast<size_t>(value.output) < graph.node(value.node).types.size();
    if (!exists) throw Error("it uses a value that no earlier node gives");
  }
  if (kind == LineKind::node) return read_node(graph, field, std::move(values));
  std::string name;
  field("name", name);
  if (values.size() != 1) throw Error("a name stands for one value");
  kind == LineKind::output ? graph.add_output(name, values[0]) : graph.name_value(name, values[0]);
}

}  // namespace

std::string to_text(const Graph& graph) {
  std::string text;
  for (int64_t id = 0; id < graph.size(); ++id) {
    Node node = graph.node(static_cast<NodeId>(id));
    Attributes field = begin_line(LineKind::node, node.inputs);
    field("id", id);
    exchange_origin(field, node.origin);
    text += fmt::format("{} op={} #", field.text(), node.op.describe());
    for (const TensorType& type : node.types) text += " " + to_string(type);
    text += fmt::format("{}{}\n", node.in_setup ? " in setup" : "", node.device > 0 ? " on the accelerator" : "");
  }
  for (const LineKind kind : {LineKind::output, LineKind::name}) {
    for (const auto& [key, value] : kind == LineKind::output ? graph.outputs() : graph.names()) {
      Attributes field = begin_line(kind, {value});
      std::string name = key;
      field("name", name);
      text += field.text() + '\n';
    }
  }
  return text;
}

Graph graph_from_text(std::string_view text) {
  Graph graph;
  for (int number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find('\n'), text.size());
    try {
      read_line(graph, text.substr(0, end));
    } catch (const Error& error) {
      throw error.at(fmt::format("line {} of the graph", number));
    }
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return graph;
}

}  // namespace delta
