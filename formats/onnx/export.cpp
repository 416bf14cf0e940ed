// A model as an ONNX graph from bands to probabilities, and back again.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/fingerprint.h"
#include "base/version.h"
#include "config/json.h"
#include "formats/native/delta_file.h"
#include "formats/native/description.h"
#include "formats/onnx/graph_writer.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/translation.h"

namespace delta::ml::onnx {
namespace {

using config::Value;

constexpr int64_t kOpset = 17;
constexpr int64_t kFormatVersion = 8;
constexpr const char* kInput = "bands";
constexpr const char* kGraphKey = "delta.graph";
// That of one protobuf message.
constexpr size_t kMostBytes = INT32_MAX;

// Other programs change a graph and keep its metadata.
std::string fingerprint_of(const ::onnx::GraphProto& graph) {
  Fingerprint fingerprint;
  for (const NodeProto& node : graph.node()) fingerprint.add(node.SerializeAsString());
  for (const TensorProto& tensor : graph.initializer()) {
    if (!is_stored_weight(tensor)) fingerprint.add(tensor.raw_data());
  }
  return fingerprint.text();
}

Name by_band(GraphWriter& out, const std::vector<double>& values) {
  return out.constant({{std::ssize(values), 1, 1}, values});
}

Name with_indices(GraphWriter& out, const InputDescription& inputs, const Name& bands) {
  std::vector<Name> parts = {bands};
  for (const imagery::BandIndex& index : inputs.indices) {
    const auto operand = [&](const imagery::BandChoice& choice) {
      const std::span<const InputBand> read = inputs.read_bands();
      const auto found = std::ranges::find_if(read, [&](const InputBand& band) { return is_band(choice, band); });
      if (found != read.end()) return out.node("Gather", {bands, out.integers({found - read.begin()})}, {{"axis", 1}});
      throw Error(
          fmt::format(
              "the index '{}' is made from a band that the network does not take, so the graph cannot compute it",
              index.name),
          "train with that band among dataset.images.bands");
    };
    const Name first = operand(index.first);
    const Name second = operand(index.second);
    const Name sum = out.node("Add", {first, second});
    const Name ratio =
        out.node("Clip", {out.node("Div", {out.node("Sub", {first, second}), sum}), out.number(-1), out.number(1)});
    // Clipping need not keep a NaN, and a product does.
    const Name kept = out.node("Where", {out.with_number("Equal", sum, 0), out.number(0), ratio});
    parts.push_back(out.node("Add", {kept, out.with_number("Mul", sum, 0)}));
  }
  return parts.size() == 1 ? bands : out.node("Concat", parts, {{"axis", 1}});
}

Name clipped(GraphWriter& out, const std::vector<double>& bounds, const Name& x) {
  if (bounds.size() == 2) return out.node("Clip", {x, out.number(bounds[0]), out.number(bounds[1])});
  std::array<std::vector<double>, 2> sides;
  for (size_t at = 0; at < bounds.size(); ++at) sides[at % 2].push_back(bounds[at]);
  return out.node("Min", {out.node("Max", {x, by_band(out, sides[0])}), by_band(out, sides[1])});
}

Name cube_root(GraphWriter& out, std::vector<double> flags, const Name& x) {
  for (double& flag : flags) flag = flag != 0 ? 1.0 / 3 : 1;
  const Name power = flags.empty() ? out.number(1.0 / 3) : by_band(out, flags);
  return out.node("Mul", {out.node("Sign", {x}), out.node("Pow", {out.node("Abs", {x}), power})});
}

Name stepped(GraphWriter& out, const imagery::PreprocessingStep& step, const Name& x) {
  using Kind = imagery::PreprocessingStep::Kind;
  const std::vector<double>& arguments = step.arguments;
  switch (step.kind) {
    case Kind::scale: return out.with_number("Div", x, arguments[0]);
    case Kind::offset: return out.with_number("Add", x, arguments[0]);
    case Kind::clip: return clipped(out, arguments, x);
    case Kind::sqrt: return out.node("Sqrt", {out.node("Relu", {x})});
    case Kind::cbrt: return cube_root(out, arguments, x);
    case Kind::gauss_mult_noise: return x;
    case Kind::substitute: break;
  }
  const Name places = out.node("Cast", {x}, {{"to", TensorProto::INT64}});
  return out.node("Gather", {out.constant({{std::ssize(arguments)}, arguments}), places});
}

// A NaN is fed as an invalid pixel is.
Name preprocessed(GraphWriter& out, const InputDescription& inputs, Name x) {
  x = with_indices(out, inputs, x);
  const Name is_missing = out.node("IsNaN", {x});
  if (!inputs.steps.empty()) x = out.node("Where", {is_missing, out.number(0), x});
  for (const imagery::PreprocessingStep& step : inputs.steps) x = stepped(out, step, x);
  std::vector<double> shifts;
  std::vector<double> gains;
  for (size_t band = 0; band < inputs.bands.size(); ++band) {
    shifts.push_back(standardisation_of(inputs, band).shift);
    gains.push_back(standardisation_of(inputs, band).gain);
  }
  x = out.node("Mul", {out.node("Sub", {x, by_band(out, shifts)}), by_band(out, gains)});
  std::vector<float> fill(inputs.bands.size());
  preprocess(inputs, fill, std::array<uint8_t, 1>{0});
  return out.node("Where", {is_missing, by_band(out, {fill.begin(), fill.end()}), x});
}

// As in classifying, the image is extended right and down to a multiple of the stride.
Name extended(GraphWriter& out, const Name& size, Extent stride) {
  const Name missing = out.node("Mod", {out.node("Neg", {size}), out.integers({stride.rows, stride.columns})});
  const Name pads = out.node("Concat", {out.integers(Sizes(6)), missing}, {{"axis", 0}});
  return out.node("Pad", {kInput, pads, out.number(NAN)});
}

Name write_graph(GraphWriter& out, const Model& model, const NetworkShape& shape) {
  const Extent stride = shape.footprint.stride;
  const bool is_extended = !chunk_size(model.network) && stride.area() > 1;
  out.begin("preprocessing");
  const Name size = is_extended ? out.sizes_of(kInput, 2, 4) : "";
  Name x =
      write_network(out, model, preprocessed(out, model.inputs, is_extended ? extended(out, size, stride) : kInput));
  out.begin("output");
  if (const Units* units = model.output.task->units()) {
    x = out.with_number("Add", out.with_number("Mul", x, units->deviation), units->mean);
  }
  if (!is_extended) return x;
  const Name ends =
      out.node("Sub", {size, out.integers({shape.footprint.shrink.rows, shape.footprint.shrink.columns})});
  return out.node("Slice", {x, out.integers({0, 0}), ends, out.integers({2, 3})});
}

void declare(::onnx::ValueInfoProto& value, const std::string& name, int64_t channels, std::optional<Extent> size,
             const std::string& prefix) {
  value.set_name(name);
  auto& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(TensorProto::FLOAT);
  auto& shape = *type.mutable_shape();
  shape.add_dim()->set_dim_param("batch");
  shape.add_dim()->set_dim_value(channels);
  for (const Axis axis : kAxes) {
    size ? shape.add_dim()->set_dim_value((*size)[axis])
         : shape.add_dim()->set_dim_param(prefix + (axis == Axis::rows ? "height" : "width"));
  }
}

// What other programs need, without our description's detail.
Metadata plain_metadata(const Model& model) {
  Value description = describe_model(model);
  Value bands = Value::list();
  for (const InputBand& band : model.inputs.read_bands()) {
    bands.items().push_back(Value::map({{"number", band.number}, {"name", band.name}, {"units", band.units}}));
  }
  Metadata metadata = {{"bands", config::to_json(bands)}};
  for (const char* key : {"classes", "targets", "threshold", model.output.task->name.c_str()}) {
    if (const Value* found = description["output"].find(key)) metadata[key] = config::to_json(*found);
  }
  return metadata;
}

Model read_own_export(const File& file, Metadata metadata) {
  if (metadata[kGraphKey] != fingerprint_of(file.graph())) {
    throw Error("delta exported it, and another program has changed its graph since", "use the file that delta wrote");
  }
  Model model = described_model(metadata);
  try {
    for (const TensorProto& tensor : file.graph().initializer()) {
      if (is_stored_weight(tensor)) model.weights[tensor.name()] = weight_of(in_keras_order(file.decode(tensor)));
    }
  } catch (const Error& error) {
    throw Error(std::string("it ") + error.what(), error.hint());
  }
  // The file has each weight in the shape that its node takes.
  for (const WeightDeclaration& declared : model.shape().weights) {
    Weight& weight = model.weights[declared.name];
    if (Shape(declared.shape).elements() == std::ssize(weight.values)) weight.shape = declared.shape;
  }
  check_checksum(metadata, model.weights);
  return model;
}

}  // namespace

std::string encode(const Model& model) {
  ModelProto file;
  file.set_ir_version(kFormatVersion);
  file.add_opset_import()->set_version(kOpset);
  file.set_producer_name("delta");
  file.set_producer_version(std::string(program_version()));
  ::onnx::GraphProto& graph = *file.mutable_graph();
  graph.set_name("delta");

  const NetworkShape shape = model.shape();
  GraphWriter out(graph);
  out.node("Identity", {write_graph(out, model, shape)});
  const bool gives_probabilities =
      !model.classes.empty() && (model.output.logits || shape.ends_in_softmax || shape.ends_in_sigmoid);
  const char* output = gives_probabilities ? "probabilities" : "values";
  graph.mutable_node()->rbegin()->set_output(0, output);
  const std::optional<Extent> chunk = chunk_size(model.network);
  declare(*graph.add_input(), kInput, std::ssize(model.inputs.read_bands()), chunk, "");
  declare(*graph.add_output(), output, shape.output_channels, chunk ? std::optional(shape.output) : std::nullopt,
          shape.footprint.shrink == Extent() ? "" : "output_");

  Metadata all = plain_metadata(model);
  all.merge(own_metadata(model));
  all[kGraphKey] = fingerprint_of(graph);
  for (const auto& [key, value] : all) {
    auto& entry = *file.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  if (file.ByteSizeLong() > kMostBytes) throw Error("the model is over 2 GB, which one ONNX file cannot hold");
  return file.SerializeAsString();
}

Model read_model(const std::filesystem::path& path, bool needs_map) {
  File file(path);
  Metadata metadata;
  for (const auto& entry : file.model().metadata_props()) metadata[entry.key()] = entry.value();
  if (is_own_metadata(metadata)) return read_own_export(file, metadata);
  return needs_map ? import_model(file) : import_layers(file);
}

}  // namespace delta::ml::onnx
