#include "workflows/inspection/network_report.h"

#include <fmt/core.h>

#include <map>

#include "base/wording.h"
#include "delta/graph/ops/sources.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

using config::list_of;

LayerReport total_of(const NetworkReport& report) {
  LayerReport total;
  for (const LayerReport& layer : report.layers) {
    total.parameters += layer.parameters;
    total.trainable_parameters += layer.trainable_parameters;
    total.flops += layer.flops;
  }
  return total;
}

std::vector<std::string> input_names(const NetworkReport& report, const LayerReport& layer) {
  std::vector<std::string> names;
  for (const size_t input : layer.inputs) names.push_back(report.layers[input].name);
  return names;
}

std::string layer_table(const NetworkReport& report) {
  TableRows rows = {{"layer", "type", "inputs", "output", "parameters", "MFLOP"}};
  for (size_t index = 0; index < report.layers.size(); ++index) {
    const LayerReport& layer = report.layers[index];
    const bool follows = layer.inputs == std::vector{index - 1};
    rows.push_back({layer.name, layer.type, follows ? "" : join(input_names(report, layer)),
                    describe_sample(layer.output), layer.parameters > 0 ? format_count(layer.parameters) : "",
                    layer.flops > 0 ? fmt::format("{:.2f}", layer.flops / 1e6) : ""});
  }
  return lay_out_table(rows, 3);
}

std::string program_text(const ProgramReport& program) {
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
config::Value tile_shape(const LayerReport& layer) { return list_of(layer.output.sizes().subspan(1)); }

}  // namespace

NetworkReport report_network(const Subject& subject) {
  const Network& network = subject.plan.recipe.network;
  const Shape tile = Shape::image(1, subject.plan.images.extent(), subject.plan.images.channels());
  Graph graph;
  const NetworkValues values = add_network(graph, network, tile, Mode::inference);

  std::map<std::string, LayerReport> by_name;
  for (const Node& node : graph.nodes()) {
    if (!node.inputs.empty())
      by_name[node.origin.layers.front()].flops += node.op.flops(graph.types(node.inputs), node.types);
  }
  for (const WeightDeclaration& weight : values.weights) {
    LayerReport& layer = by_name[weight.name.substr(0, weight.name.rfind('/'))];
    layer.parameters += Shape(weight.shape).elements();
    layer.trainable_parameters += weight.trainable ? Shape(weight.shape).elements() : 0;
  }

  NetworkReport report{.name = subject.network_name,
                       .receptive_field = subject.plan.shape.footprint.is_local
                                              ? receptive_field(graph, values.images, values.logits)
                                              : tile.extent(),
                       .footprint = subject.plan.shape.footprint};
  for (const Layer& layer : network.layers) {
    LayerReport& row = report.layers.emplace_back(by_name[layer.name]);
    row.name = layer.name;
    row.type = layer.kind->name;
    row.inputs = layer.inputs;
    row.output = graph.shape(graph.names().at(layer.name));
  }
  return report;
}

ProgramReport report_program(const Program& program, Target target) {
  ProgramReport report{target, {}, std::ssize(program.instructions), program.flops(), program.memory_needs()};
  for (const Node& node : program.source->nodes()) {
    if (const auto* input = node.op.as<ops::Input>(); input != nullptr && input->name == kImagesInput)
      report.images = input->type.shape;
  }
  return report;
}

std::string network_text(const NetworkReport& report) {
  const LayerReport total = total_of(report);
  const auto pixels = static_cast<double>(report.layers.back().output.pixels());
  const TableRows summary = {
      {"network", fmt::format("{}, {}", report.name, count_of(std::ssize(report.layers), "layer"))},
      {"parameters", fmt::format("{}, of which {} are trainable", format_count(total.parameters),
                                 format_count(total.trainable_parameters))},
      {"arithmetic", fmt::format("{:.3g} GFLOP to classify a tile, or {:.1f} kFLOP for each pixel", total.flops / 1e9,
                                 total.flops / pixels / 1e3)},
      {"receptive field", to_string(report.receptive_field) +
                              (report.footprint.is_local ? " pixels" : " pixels: the whole tile or chunk")},
      {"stride", to_string(report.footprint.stride) + "; a tile must be a multiple of it"}};
  return layer_table(report) + "\n" + lay_out_table(summary, 2) + (report.program ? program_text(*report.program) : "");
}

config::Value network_fields(const NetworkReport& report) {
  using config::Value;
  Value layers = Value::list();
  for (const LayerReport& layer : report.layers) {
    layers.items().push_back(Value::map({{"name", layer.name},
                                         {"type", layer.type},
                                         {"inputs", list_of(input_names(report, layer))},
                                         {"output_shape", tile_shape(layer)},
                                         {"parameters", layer.parameters},
                                         {"trainable_parameters", layer.trainable_parameters},
                                         {"flops", layer.flops}}));
  }
  Value memory = Value::list();
  Value program;
  if (report.program) {
    for (const MemoryNeeds& needs : report.program->memory) {
      memory.items().push_back(Value::map({{"device", needs.device_name},
                                           {"stored_bytes", needs.stored_bytes},
                                           {"working_bytes", needs.arena_bytes},
                                           {"input_bytes", needs.input_bytes},
                                           {"total_bytes", needs.total()}}));
    }
    program = Value::map({{"target", name_of(report.program->target)},
                          {"images_shape", list_of(report.program->images.sizes())},
                          {"instructions", report.program->instructions},
                          {"flops", report.program->flops}});
  }
  const LayerReport total = total_of(report);
  return Value::map({{"network", report.name},
                     {"parameters", total.parameters},
                     {"trainable_parameters", total.trainable_parameters},
                     {"input_shape", tile_shape(report.layers.front())},
                     {"output_shape", tile_shape(report.layers.back())},
                     {"flops", total.flops},
                     {"receptive_field", pair_of(report.receptive_field)},
                     {"stride", pair_of(report.footprint.stride)},
                     {"layers", layers},
                     {"program", program},
                     {"memory", memory}});
}

}  // namespace delta::ml
