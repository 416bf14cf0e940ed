#include "workflows/inspection/diagrams.h"

#include <fmt/core.h>

#include "base/wording.h"
#include "delta/vm/listing.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

std::string box(size_t id, const std::vector<std::string>& lines) {
  std::string label;
  for (const char letter : printable(join(lines, "\n"))) {
    if (letter == '"' || letter == '\\' || letter == '\n') label += '\\';
    label += letter == '\n' ? "n" : letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return fmt::format("  n{} [label=\"{}\"];\n", id, label);
}

std::string arrow(size_t from, size_t to) { return fmt::format("  n{} -> n{};\n", from, to); }

std::string diagram(const std::string& body) {
  return "digraph delta {\n  node [shape=box, style=rounded, fontname=\"sans-serif\"];\n" + body + "}\n";
}

}  // namespace

std::string layer_diagram(const NetworkReport& report) {
  std::string body;
  for (size_t index = 0; index < report.layers.size(); ++index) {
    const LayerReport& layer = report.layers[index];
    body += box(index, {layer.name, layer.type + ", " + describe_sample(layer.output)});
    for (const size_t input : layer.inputs) body += arrow(input, index);
  }
  return diagram(body);
}

std::string node_diagram(const Graph& graph) {
  std::string body;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    std::string title = fmt::format("{}: {}", id, node.op.name());
    for (const TensorType& type : node.types) title += " " + to_string(type);
    body += box(id, {title, to_string(node.origin)});
    for (const Value input : node.inputs) body += arrow(input.node, id);
  }
  return diagram(body);
}

}  // namespace delta::ml
