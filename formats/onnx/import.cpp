// From an ONNX graph to a model of our own layers.
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>

#include "base/rounding.h"
#include "base/wording.h"
#include "formats/onnx/folding.h"
#include "formats/onnx/metadata.h"
#include "formats/onnx/translation.h"
#include "ml/model/output_range.h"

namespace delta::ml::onnx {
namespace {

using config::Value;
using Nodes = std::vector<const NodeProto*>;

// Earlier ones repeat an operand by other rules. Later ones add types and operators, and keep the meaning of ours.
constexpr int64_t kFirstOpset = 7;
constexpr int64_t kUsualSide = 256;
constexpr int64_t kLargestBatch = 1 << 16;

struct Input {
  std::string name;
  int64_t batch = 1;
  int64_t bands = 0;
  Extent size;
  std::string axes;
  bool has_fixed_size = false;
};

struct Translated {
  Model model;
  Flow output;  // the first
};

Error no_map() {
  return Error("its output is not a map at the resolution of its input",
               "if it is an encoder, 'delta train' builds a U-Net on it with train.network: {encoder: FILE}");
}

// As in files from TensorFlow, which move the channels forward before their first convolution.
bool has_channels_last(const File& file, const ::onnx::ValueInfoProto& input) {
  const auto& sizes = input.type().tensor_type().shape().dim();
  if (sizes[3].dim_value() < 1) return false;
  if (sizes[1].dim_value() < 1) return true;
  std::set<std::string> images = {input.name()};
  for (const NodeProto& node : file.graph().node()) {
    if (std::ranges::none_of(node.input(), [&](const std::string& name) { return images.contains(name); })) continue;
    if (node.op_type() == "Transpose") return NodeView(file, node).integers("perm", {}) == Sizes{0, 3, 1, 2};
    if (node.op_type() == "Reshape") return sizes[3].dim_value() == 1;
    if (NodeView(file, node).attribute("kernel_shape") != nullptr || node.op_type().starts_with("Conv")) break;
    images.insert(node.output().begin(), node.output().end());
  }
  return false;
}

Input input_of(const File& file) {
  std::vector<const ::onnx::ValueInfoProto*> inputs;
  for (const auto& input : file.graph().input()) {
    if (!file.is_constant(input.name())) inputs.push_back(&input);
  }
  if (inputs.size() != 1) {
    throw Error(fmt::format("it has {}, and not one image", count_of(std::ssize(inputs), "input")),
                "export it with its weights, and with all bands in one input");
  }
  const auto& sizes = inputs[0]->type().tensor_type().shape().dim();
  const bool is_last = sizes.size() == 4 && has_channels_last(file, *inputs[0]);
  if (sizes.size() != 4 || sizes[is_last ? 3 : 1].dim_value() < 1) {
    throw Error("its input is not a batch of images with a fixed number of bands",
                "export it for an input of (batch, bands, rows, columns)");
  }
  const auto size = [&](int axis, int64_t if_free) {
    return sizes[axis].dim_value() > 0 ? sizes[axis].dim_value() : if_free;
  };
  const int rows = is_last ? 1 : 2;
  return {inputs[0]->name(),         std::min(size(0, 1), kLargestBatch),
          size(is_last ? 3 : 1, 0),  {size(rows, kUsualSide), size(rows + 1, kUsualSide)},
          is_last ? "nhwc" : "nchw", size(rows, 0) > 0};
}

// Where PyTorch does not know an axis's size, it squeezes it in one branch of an If, and passes it on in the other.
const NodeProto* squeeze_within(const NodeView& node) {
  const auto last_of = [&](const char* branch, const char* type) -> const NodeProto* {
    if (node.attribute(branch) == nullptr || node.attribute(branch)->g().node().empty()) return nullptr;
    const NodeProto& last = *node.attribute(branch)->g().node().rbegin();
    return last.op_type() == type && !last.input().empty() ? &last : nullptr;
  };
  const NodeProto* squeeze = last_of("then_branch", "Squeeze");
  const NodeProto* identity = last_of("else_branch", "Identity");
  return squeeze != nullptr && identity != nullptr && squeeze->input(0) == identity->input(0) ? squeeze : nullptr;
}

// `stand_ins` keeps the nodes that replace some of the file's.
Nodes nodes_for(const File& file, std::set<std::string> needed, std::deque<NodeProto>& stand_ins) {
  Nodes nodes;
  for (auto node = file.graph().node().rbegin(); node != file.graph().node().rend(); ++node) {
    if (std::ranges::none_of(node->output(),
                             [&](const std::string& name) { return !name.empty() && needed.contains(name); }))
      continue;
    nodes.push_back(&*node);
    if (const NodeProto* squeeze = squeeze_within({file, *node})) {
      NodeProto& identity = stand_ins.emplace_back();
      identity.set_op_type("Identity");
      identity.add_input(squeeze->input(0));
      identity.add_output(node->output(0));
      nodes.back() = &identity;
    }
    needed.insert(nodes.back()->input().begin(), nodes.back()->input().end());
  }
  std::ranges::reverse(nodes);
  return nodes;
}

const std::map<std::string, Rule>& rules() {
  static const auto by_operator = [] {
    std::map<std::string, Rule> all;
    for (const auto family :
         {activation_rules, arithmetic_rules, axis_rules, decision_rules, pixel_rules, resizing_rules, window_rules}) {
      for (const Rule& rule : family()) {
        for (const std::string& type : rule.operators) all[type] = rule;
      }
    }
    return all;
  }();
  return by_operator;
}

bool reads_values(const NodeProto& node, int index) {
  return node.op_type() != "Shape" && (node.op_type() != "CastLike" || index == 0);
}

// All at once, so that one change to the model can deal with them.
void check_operators(const Nodes& nodes, const std::string& input) {
  std::set<std::string> images = {input};
  std::map<std::string, int> unsupported;
  for (const NodeProto* node : nodes) {
    bool takes_image = false;
    for (int index = 0; index < node->input_size(); ++index) {
      takes_image = takes_image || (reads_values(*node, index) && images.contains(node->input(index)));
    }
    if (takes_image) images.insert(node->output().begin(), node->output().end());
    const bool is_standard = node->domain().empty() || node->domain() == "ai.onnx";
    if (!is_standard || !(takes_image ? rules().contains(node->op_type()) : can_fold(node->op_type()))) {
      ++unsupported[printable((is_standard ? "" : node->domain() + ".") + node->op_type())];
    }
  }
  if (unsupported.empty()) return;
  std::vector<std::string> names;
  for (const auto& [type, count] : unsupported) names.push_back(count > 1 ? fmt::format("{} ({})", type, count) : type);
  throw Error("it has operators that are not supported: " + join(names),
              "docs/onnx.md lists those that are; they cover convolutional networks, and no transformers");
}

void take_node(File& file, Translation& translation, const NodeView& node) {
  const std::string& output = node.proto().output(0);
  if (!translation.has(node.input(0)) && std::ranges::none_of(node.proto().input(), [&](const std::string& name) {
        return translation.has(name) && node.type() != "CastLike";
      })) {
    if (node.type() == "Identity" && node.is_constant(0)) return file.add_alias(output, node.input(0));
    if (node.type() == "Identity" || !can_fold(node.type())) throw Error("takes an input that nothing gives");
    return file.add_constant(output, fold(file, node));
  }
  if (node.type() == "Shape" && translation.has(node.input(0))) {
    return file.add_constant(output, shape_value(node, translation.shape_in_file(translation.at(node.input(0)))));
  }
  if (!rules().contains(node.type())) throw Error("takes an image where a constant is needed");
  translation.begin(node);
  translation.define(output, rules().at(node.type()).translate(translation, node));
}

// Leaves out the layers that patterns have made needless.
Model model_from(std::vector<Translation::Step> steps, const std::vector<size_t>& outputs) {
  std::vector<bool> is_used(steps.size());
  for (const size_t output : outputs) is_used[output] = true;
  for (size_t index = steps.size(); index-- > 0;) {
    for (const size_t input : steps[index].inputs) is_used[input] = is_used[input] || is_used[index];
  }
  Value layers = Value::list();
  Weights weights;
  for (Translation::Step& step : steps) {
    if (!is_used[step.result.layer]) continue;
    if (step.kind == kErfStep) throw Error("it has an Erf that is no part of a GELU, which is not supported");
    if (!step.inputs.empty()) step.arguments["inputs"] = Value::list();
    for (const size_t input : step.inputs) step.arguments["inputs"].items().push_back(steps[input].arguments["name"]);
    for (auto& [name, weight] : step.weights) weights[step.arguments["name"].text() + "/" + name] = std::move(weight);
    layers.items().push_back(Value::map({{step.kind, step.arguments}}));
  }
  Model model = foreign_model(read_layers(layers));
  model.weights = std::move(weights);
  model.maker = Maker::onnx;
  return model;
}

// A last logarithm changes no class, and the values before it are probabilities.
size_t scores_behind(const Translation& translation, const Flow& output) {
  const std::optional<size_t> before = translation.steps()[output.layer].logarithm_of;
  if (!before || (output.decision && output.decision->threshold)) return output.layer;
  const Translation::Step& step = translation.steps()[*before];
  return step.kind == "Softmax" || step.arguments.at("activation").text() == "sigmoid" ? *before : output.layer;
}

bool is_map(const Flow& flow) {
  std::string axes = flow.axes;
  std::erase_if(axes, [](char axis) { return axis == 'n' || axis == 'c' || axis == '1'; });
  return (axes == "hw" || axes == "p") && !flow.is_pooled && !flow.is_expanded && flow.stack.empty();
}

Translated translate(File& file, bool takes_all_outputs) {
  if (file.opset() < kFirstOpset) {
    throw Error(fmt::format("it has opset {}, and those from {} on are supported", file.opset(), kFirstOpset),
                "export it with opset_version=18");
  }
  std::set<std::string> outputs;
  for (const auto& output : file.graph().output()) {
    if (takes_all_outputs || outputs.empty()) outputs.insert(output.name());
  }
  const Input input = input_of(file);
  std::deque<NodeProto> stand_ins;
  const Nodes nodes = nodes_for(file, outputs, stand_ins);
  check_operators(nodes, input.name);

  Translation translation(input.name, input.bands, input.size, input.axes);
  translation.batch = input.batch;
  for (const std::string& output : outputs) ++translation.readers[output];
  for (const NodeProto* node : nodes) {
    for (int index = 0; index < node->input_size(); ++index)
      translation.readers[node->input(index)] += reads_values(*node, index) ? 1 : 0;
  }
  for (const NodeProto* node : nodes) {
    try {
      take_node(file, translation, {file, *node});
    } catch (const Error& error) {
      throw Error(fmt::format("its node '{}' ({}) {}", printable(node->name()), node->op_type(), error.what()),
                  error.hint());
    }
  }
  std::vector<size_t> last_layers;
  for (const std::string& output : outputs) {
    if (!translation.has(output))
      throw Error(fmt::format("its output '{}' does not come from its image", printable(output)));
    if (!takes_all_outputs && !is_map(translation.at(output))) throw no_map();
    last_layers.push_back(scores_behind(translation, translation.at(output)));
  }
  // A network has a layer beside its input.
  if (last_layers[0] == 0) last_layers[0] = activated(translation, translation.at(input.name), "linear").layer;
  Model model = model_from(translation.take_steps(), last_layers);
  model.tile_size = input.size;
  return {std::move(model), translation.at(*outputs.begin())};
}

OutputFacts output_facts(const Model& model, const std::optional<Decision>& decision, const StatedFacts& stated) {
  const int64_t outputs = model.shape().output_channels;
  const OutputRange range = output_range(model.network);
  OutputFacts facts{.classes = stated.classes};
  // Of outputs that share a whole, or that include the background, the highest wins however low it is.
  const bool are_independent =
      range.source == OutputRange::Source::sigmoids && !lists_background(stated.classes, outputs);
  if (stated.threshold && (outputs == 1 || are_independent)) facts.threshold = Threshold{*stated.threshold, true};
  if (!decision) return facts;
  if (decision->is_rounding && !range.holds_probabilities()) {
    throw Error("it rounds values that are no probabilities, which is not supported", "export it without that Round");
  }
  facts.threshold = decision->threshold;
  if (!decision->threshold) facts.are_exclusive = true;
  if (outputs == 1 && facts.classes.empty()) facts.classes = {{.value = 0}, {.value = decision->value}};
  return facts;
}

}  // namespace

Model import_layers(File& file) { return translate(file, true).model; }

Model import_model(File& file) {
  Translated translated = translate(file, false);
  Model model = std::move(translated.model);
  const int64_t bands = std::ssize(model.inputs.bands);
  const StatedFacts stated = read_metadata(file, bands);
  if (stated.tile_size && !input_of(file).has_fixed_size) model.tile_size = {*stated.tile_size, *stated.tile_size};
  const Extent round = ceil_div(model.tile_size, {kUsualSide, kUsualSide}) * kUsualSide;
  Graph graph;
  const NetworkValues values = add_network(graph, model.network, Shape::image(1, round, bands), Mode::inference);
  if (2 * graph.shape(values.output).extent().rows <= round.rows) throw no_map();
  model.tile_size = fitting_tile(model.network, bands, model.tile_size);
  set_preprocessing(stated.preprocessing, model.inputs);
  model.inputs.pixel_size = stated.pixel_size;
  if (!stated.quantity) {
    interpret_outputs(output_facts(model, translated.output.decision, stated), model);
  } else if (graph.shape(values.output).channels() == 1) {
    model.output = {.task = quantity_task(*stated.quantity), .logits = false};
  } else {
    throw Error("it is a regressor of several outputs, and a model may give one quantity", "export it with one output");
  }
  return model;
}

}  // namespace delta::ml::onnx
