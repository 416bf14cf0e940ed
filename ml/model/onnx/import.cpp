// From an ONNX graph to a model of our own layers.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/rounding.h"
#include "base/wording.h"
#include "ml/model/onnx/folding.h"
#include "ml/model/onnx/onnx.h"
#include "ml/model/onnx/translation.h"

namespace delta::ml::onnx {
namespace {

using config::Value;
using Nodes = std::vector<const NodeProto*>;

constexpr int64_t kFirstOpset = 11;
// No operator that is supported changes its meaning up to here.
constexpr int64_t kLastOpset = 21;
constexpr int64_t kUsualSide = 256;
constexpr int64_t kLargestBatch = 1 << 16;

struct Input {
  std::string name;
  int64_t batch = 1;
  int64_t bands = 0;
  Extent size;
};

Error no_map() {
  return Error("its output is not a map at the resolution of its input",
               "if it is an encoder, 'delta train' builds a U-Net on it with train.network: {encoder: FILE}");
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
  if (sizes.size() != 4 || sizes[1].dim_value() < 1) {
    throw Error("its input is not (batch, bands, rows, columns) with a fixed number of bands",
                "export it channels first; tf2onnx does that with --inputs-as-nchw");
  }
  const auto size = [&](int axis, int64_t if_free) {
    return sizes[axis].dim_value() > 0 ? sizes[axis].dim_value() : if_free;
  };
  return {
      inputs[0]->name(), std::min(size(0, 1), kLargestBatch), size(1, 0), {size(2, kUsualSide), size(3, kUsualSide)}};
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

// A last ArgMax, LogSoftmax or Squeeze changes no class, and the scores before it also give probabilities.
std::string scores_behind(const File& file, std::string output) {
  std::string found = output;
  for (auto node = file.graph().node().rbegin(); node != file.graph().node().rend(); ++node) {
    if (node->output().empty() || node->output(0) != output || node->input().empty()) continue;
    const NodeProto* squeeze = squeeze_within({file, *node});
    const NodeView view(file, squeeze != nullptr ? *squeeze : *node);
    const bool keeps_order = view.type() == "Squeeze" ||
                             ((view.type() == "ArgMax" || view.type() == "LogSoftmax") && view.integer("axis", 0) == 1);
    if (!keeps_order && view.type() != "Cast" && view.type() != "Identity") break;
    output = view.input(0);
    if (keeps_order) found = output;
  }
  return found;
}

Nodes nodes_for(const File& file, std::set<std::string> needed) {
  Nodes nodes;
  for (auto node = file.graph().node().rbegin(); node != file.graph().node().rend(); ++node) {
    if (std::ranges::none_of(node->output(),
                             [&](const std::string& name) { return !name.empty() && needed.contains(name); }))
      continue;
    needed.insert(node->input().begin(), node->input().end());
    nodes.push_back(&*node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

const Rules& rules() {
  static const Rules all = [] {
    Rules joined = window_rules();
    joined.merge(pixel_rules());
    return joined;
  }();
  return all;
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
  if (node.type() == "Shape") {
    Sizes shape = translation.at(node.input(0)).shape;
    shape[0] = translation.batch;
    return file.add_constant(output, shape_value(node, shape));
  }
  translation.begin(node);
  translation.define(output, rules().at(node.type())(translation, node));
}

// Whether a softmax or sigmoid is followed only by layers without weights, such as a resizing or a mean of several.
bool gives_probabilities(const std::vector<Translation::Step>& steps, size_t output) {
  std::vector<bool> squashed;
  for (const Translation::Step& step : steps) {
    const Value* function = step.arguments.find("activation");
    const auto values = std::span(step.inputs).first(step.kind == "ResizingLike" ? 1 : step.inputs.size());
    const bool follows = !values.empty() && step.weights.empty() &&
                         std::ranges::all_of(values, [&](size_t input) { return squashed[input]; });
    squashed.push_back(follows || step.kind == "Softmax" || (function != nullptr && function->text() == "sigmoid"));
  }
  return squashed[output];
}

// Leaves out the layers that patterns have made needless.
void build(std::vector<Translation::Step> steps, const std::vector<size_t>& outputs, Model& model) {
  std::vector<bool> is_used(steps.size());
  for (const size_t output : outputs) is_used[output] = true;
  for (size_t index = steps.size(); index-- > 0;) {
    for (const size_t input : steps[index].inputs) is_used[input] = is_used[input] || is_used[index];
  }
  Value layers = Value::list();
  for (Translation::Step& step : steps) {
    if (!is_used[step.result.layer]) continue;
    if (!step.inputs.empty()) step.arguments["inputs"] = Value::list();
    for (const size_t input : step.inputs) step.arguments["inputs"].items().push_back(steps[input].arguments["name"]);
    for (auto& [name, weight] : step.weights)
      model.weights[step.arguments["name"].text() + "/" + name] = std::move(weight);
    layers.items().push_back(Value::map({{step.kind, step.arguments}}));
  }
  model.network = read_layers(layers);
}

Model translate(const std::filesystem::path& path, bool takes_all_outputs) {
  File file(path);
  if (file.opset() < kFirstOpset || file.opset() > kLastOpset) {
    throw Error(fmt::format("it has opset {}, and {} to {} are supported", file.opset(), kFirstOpset, kLastOpset),
                "export it with opset_version=18");
  }
  std::set<std::string> outputs;
  for (const auto& output : file.graph().output()) {
    if (takes_all_outputs || outputs.empty()) outputs.insert(scores_behind(file, output.name()));
  }
  const Input input = input_of(file);
  const Nodes nodes = nodes_for(file, outputs);
  check_operators(nodes, input.name);

  Translation translation(input.name, input.bands, input.size);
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
    if (!takes_all_outputs && (!translation.at(output).is_image() || translation.at(output).is_pooled)) throw no_map();
    last_layers.push_back(translation.at(output).layer);
  }
  Model model{.tile_size = input.size, .is_foreign = true, .is_from_onnx = true};
  model.output.logits = !gives_probabilities(translation.steps(), last_layers[0]);
  build(translation.take_steps(), last_layers, model);
  model.inputs.file_bands = static_cast<int>(input.bands);
  model.inputs.standardised = false;
  for (int number = 1; number <= input.bands; ++number) model.inputs.bands.push_back({.number = number});
  return model;
}

}  // namespace

Model import_layers(const std::filesystem::path& path) { return translate(path, true); }

Model import_model(const std::filesystem::path& path) {
  Model model = translate(path, false);
  const Extent round{round_up(model.tile_size.rows, kUsualSide), round_up(model.tile_size.columns, kUsualSide)};
  Graph graph;
  const int64_t bands = std::ssize(model.inputs.bands);
  const NetworkValues values = add_network(graph, model.network, Shape::image(1, round, bands), Mode::inference);
  if (2 * graph.shape(values.output).extent().rows <= round.rows) throw no_map();
  model.tile_size = fitting_tile(model.network, bands, model.tile_size);
  const int64_t outputs = graph.shape(values.output).channels();
  std::vector<imagery::ClassDeclaration> classes;
  for (int64_t value = 0; value < std::max<int64_t>(outputs, 2); ++value) classes.push_back({value});
  model.classes = imagery::make_class_table(classes);
  if (outputs == 1)
    model.output = {.kind = OutputDescription::Kind::targets, .logits = model.output.logits, .targets = {{0}, {1}}};
  return model;
}

}  // namespace delta::ml::onnx
