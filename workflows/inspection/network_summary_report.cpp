// A network's summary as text, as JSON and as a diagram.
#include <fmt/core.h>

#include "base/collect.h"
#include "base/wording.h"
#include "config/json.h"
#include "delta/vm/listing.h"
#include "ml/networks/layer_kind.h"
#include "workflows/inspection/network_summary.h"

namespace delta::ml {
namespace {

using config::list_of;

std::vector<std::string> input_names(const NetworkSummary& summary, const LayerSummary& layer) {
  return collect(layer.inputs, [&](size_t input) { return summary.layers[input].name; });
}

std::string layer_table(const NetworkSummary& summary) {
  TableRows rows = {{"layer", "type", "inputs", "output", "parameters", "MFLOP"}};
  for (size_t index = 0; index < summary.layers.size(); ++index) {
    const LayerSummary& layer = summary.layers[index];
    const bool follows = layer.inputs == std::vector{index - 1};
    rows.push_back({layer.name, layer.type, follows ? "" : join(input_names(summary, layer)),
                    describe_sample(layer.output), layer.parameters > 0 ? format_count(layer.parameters) : "",
                    layer.flops > 0 ? fmt::format("{:.2f}", layer.flops / 1e6) : ""});
  }
  return lay_out_table(rows, 3);
}

std::string program_text(const ProgramSummary& program) {
  const auto size = [](int64_t bytes) { return format_bytes(static_cast<double>(bytes)); };
  TableRows rows = {{"memory", "weights and state", "working", "inputs", "total"}};
  for (const MemoryNeeds& needs : program.memory) {
    rows.push_back({needs.device_name, size(needs.stored_bytes), size(needs.arena_bytes), size(needs.input_bytes),
                    size(needs.total())});
  }
  return fmt::format("\nTo {} on {} of {}: {}, {:.3g} GFLOP\n{}", name_of(program.target),
                     count_of(program.images.batch(), "tile"), to_string(program.images.extent()),
                     count_of(program.instructions, "instruction"), program.flops / 1e9, lay_out_table(rows));
}

config::Value pair_of(Extent extent) { return config::Value::list({extent.rows, extent.columns}); }
config::Value tile_shape(const LayerSummary& layer) { return list_of(layer.output.sizes().subspan(1)); }

std::string box(size_t id, const std::vector<std::string>& lines) {
  std::string label = printable(join(lines, "\n"));
  for (const auto& [plain, escaped] : {std::pair("\\", "\\\\"), {"\"", "\\\""}, {"\n", "\\n"}, {"&", "&amp;"}})
    label = replace_all(label, plain, escaped);
  return fmt::format("  n{} [label=\"{}\"];\n", id, label);
}

std::string arrow(size_t from, size_t to) { return fmt::format("  n{} -> n{};\n", from, to); }

}  // namespace

std::string report_text(const NetworkSummary& summary) {
  const LayerSummary& total = summary.total;
  const auto pixels = static_cast<double>(summary.layers.back().output.pixels());
  const TableRows facts = {
      {"network", fmt::format("{}, {}", summary.name, count_of(std::ssize(summary.layers), "layer"))},
      {"parameters", fmt::format("{}, of which {} are trainable", format_count(total.parameters),
                                 format_count(total.trainable_parameters))},
      {"arithmetic", fmt::format("{:.3g} GFLOP to classify a tile, or {:.1f} kFLOP for each pixel", total.flops / 1e9,
                                 total.flops / pixels / 1e3)},
      {"receptive field", to_string(summary.receptive_field) +
                              (summary.footprint.is_local ? " pixels" : " pixels: the whole tile or chunk")},
      {"stride", to_string(summary.footprint.stride) + "; a tile must be a multiple of it"}};
  return layer_table(summary) + "\n" + lay_out_table(facts, 2) +
         (summary.program ? program_text(*summary.program) : "") +
         (summary.listed ? "\n" + printable(listing(*summary.listed)) : "");
}

config::Value report_fields(const NetworkSummary& summary) {
  using config::Value;
  Value layers = Value::list();
  for (const LayerSummary& layer : summary.layers) {
    layers.items().push_back(Value::map({{"name", layer.name},
                                         {"type", layer.type},
                                         {"inputs", list_of(input_names(summary, layer))},
                                         {"output_shape", tile_shape(layer)},
                                         {"parameters", layer.parameters},
                                         {"trainable_parameters", layer.trainable_parameters},
                                         {"flops", layer.flops}}));
  }
  Value memory = Value::list();
  Value program;
  if (summary.program) {
    for (const MemoryNeeds& needs : summary.program->memory) {
      memory.items().push_back(Value::map({{"device", needs.device_name},
                                           {"stored_bytes", needs.stored_bytes},
                                           {"working_bytes", needs.arena_bytes},
                                           {"input_bytes", needs.input_bytes},
                                           {"total_bytes", needs.total()}}));
    }
    program = Value::map({{"target", name_of(summary.program->target)},
                          {"images_shape", list_of(summary.program->images.sizes())},
                          {"instructions", summary.program->instructions},
                          {"flops", summary.program->flops}});
  }
  const LayerSummary& total = summary.total;
  Value fields = Value::map({{"network", summary.name},
                             {"parameters", total.parameters},
                             {"trainable_parameters", total.trainable_parameters},
                             {"input_shape", tile_shape(summary.layers.front())},
                             {"output_shape", tile_shape(summary.layers.back())},
                             {"flops", total.flops},
                             {"receptive_field", pair_of(summary.receptive_field)},
                             {"stride", pair_of(summary.footprint.stride)},
                             {"layers", layers},
                             {"program", program},
                             {"memory", memory}});
  if (summary.listed) fields["listing"] = listing(*summary.listed);
  return fields;
}

std::string report_diagram(const NetworkSummary& summary) {
  std::string body;
  for (size_t index = 0; !summary.listed && index < summary.layers.size(); ++index) {
    const LayerSummary& layer = summary.layers[index];
    body += box(index, {layer.name, layer.type + ", " + describe_sample(layer.output)});
    for (const size_t input : layer.inputs) body += arrow(input, index);
  }
  for (NodeId id = 0; summary.listed && id < summary.listed->graph.size(); ++id) {
    const Node& node = summary.listed->graph.node(id);
    std::string title = fmt::format("{}: {}", id, node.op.name());
    for (const TensorType& type : node.types) title += " " + to_string(type);
    body += box(id, {title, to_string(node.origin)});
    for (const auto& input : node.inputs) body += arrow(input.node, id);
  }
  return "digraph delta {\n  node [shape=box, style=rounded, fontname=\"sans-serif\"];\n" + body + "}\n";
}

}  // namespace delta::ml
