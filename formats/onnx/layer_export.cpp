#include "formats/onnx/layer_export.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/wording.h"
#include "delta/graph/ops/all.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml::onnx {
namespace {

using Numbers = std::vector<double>;

Sizes pair_of(Extent extent) { return {extent.rows, extent.columns}; }
Sizes pads_of(const Sliding& window) {
  return {window.before.rows, window.before.columns, window.after.rows, window.after.columns};
}

// One layer. Its sizes are read from our own graph of it, which is built for one size of input.
struct Writing {
  GraphWriter& out;
  const Model& model;
  const Layer& layer;
  const Graph& graph;
  std::vector<Name> inputs;
  config::Value arguments = layer.arguments.resolved();

  bool is(std::string_view part) const { return layer.kind->name.find(part) != std::string::npos; }
  const Name& x() const { return inputs.at(0); }
  Shape input_shape(size_t index = 0) const {
    return graph.shape(graph.names().at(model.network.layers[layer.inputs[index]].name));
  }
  Value result() const { return graph.names().at(layer.name); }
  Shape shape() const { return graph.shape(result()); }
  bool is_image() const { return shape().rank() == 4; }
  int64_t channel_axis() const { return is_image() ? 1 : -1; }

  config::Value argument(std::string_view key) const {
    return arguments.find(key) != nullptr ? *arguments.find(key) : config::Value();
  }
  double number(std::string_view key, double fallback = 0) const {
    return argument(key).is_null() ? fallback : config::number().read(argument(key));
  }
  bool flag(std::string_view key) const { return config::boolean().read(argument(key)); }
  Extent extent(std::string_view key) const {
    const std::array<int64_t, 2> pair = config::integer_pair(0, 1 << 16).read(argument(key));
    return {pair[0], pair[1]};
  }
  Padding padding() const { return layer.arguments.get(padding_argument()); }

  bool has_weight(const std::string& name) const { return model.weights.contains(layer.name + "/" + name); }
  const Weight& stored(const std::string& name) const { return model.weights.at(layer.name + "/" + name); }
  Name weight(const std::string& name, const Sizes& view) const {
    return out.weight(layer.name + "/" + name, stored(name), view);
  }
  Name weight(const std::string& name) const { return weight(name, stored(name).shape); }
  // In a shape that repeats to the layer's.
  Name repeating_weight(const std::string& name) const {
    Sizes view = stored(name).shape;
    if (is_image()) view.insert(view.begin(), 3 - view.size(), 1);
    return weight(name, view);
  }
  Name by_channel(const Numbers& values) const {
    return out.constant({is_image() ? Sizes{std::ssize(values), 1, 1} : Sizes{std::ssize(values)}, values});
  }
  Numbers numbers(std::string_view key) const { return config::one_or_more(config::number()).read(argument(key)); }

  Name op(const std::string& type, const std::vector<Name>& operands, const NodeAttributes& attributes = {}) const {
    return out.node(type, operands, attributes);
  }
  Name channels_last(const Name& value, size_t rank) const {
    return rank == 4 ? op("Transpose", {value}, {{"perm", Sizes{0, 2, 3, 1}}}) : value;
  }
  Name channels_first(const Name& value) const {
    return is_image() ? op("Transpose", {value}, {{"perm", Sizes{0, 3, 1, 2}}}) : value;
  }
};

Name activated(const Writing& w, const Name& x, const std::string& function) {
  static const std::map<std::string, std::string> plain = {
      {"relu", "Relu"},         {"elu", "Elu"},         {"selu", "Selu"},
      {"sigmoid", "Sigmoid"},   {"tanh", "Tanh"},       {"softplus", "Softplus"},
      {"softsign", "Softsign"}, {"exponential", "Exp"}, {"hard_sigmoid", "HardSigmoid"},
      {"sqrt", "Sqrt"},         {"log", "Log"}};
  if (plain.contains(function)) return w.op(plain.at(function), {x});
  if (function == "relu6") return w.op("Clip", {x, w.out.number(0), w.out.number(6)});
  if (function == "leaky_relu") return w.op("LeakyRelu", {x}, {{"alpha", 0.2}});
  if (function == "swish" || function == "silu") return w.op("Mul", {x, w.op("Sigmoid", {x})});
  if (function == "mish") return w.op("Mul", {x, w.op("Tanh", {w.op("Softplus", {x})})});
  if (function == "softmax") return w.op("Softmax", {x}, {{"axis", w.channel_axis()}});
  if (function == "gelu") {
    const Name gate =
        w.op("Add", {w.op("Erf", {w.op("Div", {x, w.out.number(std::numbers::sqrt2)})}), w.out.number(1)});
    return w.op("Mul", {w.op("Mul", {x, gate}), w.out.number(0.5)});
  }
  if (function == "gelu_tanh") {
    const Name cube = w.op("Mul", {w.op("Pow", {x, w.out.number(3)}), w.out.number(0.044715)});
    const Name gate = w.op("Mul", {w.op("Add", {x, cube}), w.out.number(2 * std::sqrt(2 / std::numbers::pi))});
    return w.op("Mul", {x, w.op("Sigmoid", {gate})});
  }
  DELTA_ASSERT(function == "linear");
  return x;
}

Name activated(const Writing& w, const Name& x) { return activated(w, x, lower_case(w.argument("activation").text())); }

Name write_relu(const Writing& w) {
  const double threshold = w.number("threshold");
  Name y = threshold == 0 ? w.op("Relu", {w.x()})
                          : w.op("Where", {w.op("Greater", {w.x(), w.out.number(threshold)}), w.x(), w.out.number(0)});
  if (!w.argument("max_value").is_null()) y = w.op("Clip", {y, w.out.number(0), w.out.number(w.number("max_value"))});
  if (w.number("negative_slope") == 0) return y;
  const Name shortfall = w.op("Relu", {w.op("Sub", {w.out.number(threshold), w.x()})});
  return w.op("Sub", {y, w.op("Mul", {shortfall, w.out.number(w.number("negative_slope"))})});
}

std::vector<Name> with_bias(const Writing& w, std::vector<Name> operands) {
  if (w.has_weight("bias")) operands.push_back(w.weight("bias"));
  return operands;
}

NodeAttributes sliding(const Sliding& window) {
  return {{"kernel_shape", pair_of(window.size)}, {"strides", pair_of(window.stride)}, {"pads", pads_of(window)}};
}

Name write_convolution(const Writing& w) {
  const bool is_depthwise = w.has_weight("depthwise_kernel");
  const Sliding window = Sliding{w.extent("kernel_size"), w.extent("strides"), w.extent("dilation_rate")}.padded(
      w.padding(), w.input_shape().extent());
  NodeAttributes attributes = sliding(window);
  attributes["dilations"] = pair_of(window.dilation);
  attributes["group"] = is_depthwise ? w.input_shape().channels() : static_cast<int64_t>(w.number("groups"));
  const Sizes shape = w.stored(is_depthwise ? "depthwise_kernel" : "kernel").shape;
  const Name filter =
      is_depthwise ? w.weight("depthwise_kernel", {shape[0], shape[1], 1, shape[2] * shape[3]}) : w.weight("kernel");
  if (!w.has_weight("pointwise_kernel")) return activated(w, w.op("Conv", with_bias(w, {w.x(), filter}), attributes));
  return activated(
      w, w.op("Conv", with_bias(w, {w.op("Conv", {w.x(), filter}, attributes), w.weight("pointwise_kernel")})));
}

Name write_transposed_convolution(const Writing& w) {
  const Extent output = w.shape().extent();
  Sliding window =
      Sliding{w.extent("kernel_size"), w.extent("strides"), w.extent("dilation_rate")}.padded(w.padding(), output);
  Extent extra;
  for (const Axis axis : kAxes) {
    const int64_t spare = (w.input_shape().extent()[axis] - 1) * window.stride[axis] + window.reach(axis) -
                          window.before[axis] - output[axis];
    window.after[axis] = std::max<int64_t>(spare, 0);
    extra[axis] = std::max<int64_t>(-spare, 0);
  }
  NodeAttributes attributes = sliding(window);
  attributes["dilations"] = pair_of(window.dilation);
  attributes["output_padding"] = pair_of(extra);
  return activated(w, w.op("ConvTranspose", with_bias(w, {w.x(), w.weight("kernel")}), attributes));
}

Name write_dense(const Writing& w) {
  const Sizes shape = w.stored("kernel").shape;
  if (w.is_image())
    return activated(w, w.op("Conv", with_bias(w, {w.x(), w.weight("kernel", {1, 1, shape[0], shape[1]})})));
  const Name product = w.op("MatMul", {w.x(), w.weight("kernel")});
  return activated(w, w.has_weight("bias") ? w.op("Add", {product, w.weight("bias")}) : product);
}

Name write_pooling(const Writing& w) {
  const Extent strides = w.extent(w.argument("strides").is_null() ? "pool_size" : "strides");
  const Sliding window = Sliding{w.extent("pool_size"), strides}.padded(w.padding(), w.input_shape().extent());
  return w.op(w.is("Max") ? "MaxPool" : "AveragePool", {w.x()}, sliding(window));
}

Name repeated_like(const Writing& w, const Name& value, const Name& image) {
  const Name shape = w.op("Concat", {w.out.integers({1, 1}), w.out.sizes_of(image, 2, 4)}, {{"axis", int64_t{0}}});
  return w.op("Expand", {value, shape});
}

Name write_global_pooling(const Writing& w) {
  const Name pooled = w.op(w.is("Max") ? "GlobalMaxPool" : "GlobalAveragePool", {w.x()});
  return w.is("Repeated") ? repeated_like(w, pooled, w.x()) : w.is_image() ? pooled : w.op("Flatten", {pooled});
}

Name write_resizing(const Writing& w) {
  const std::string method = lower_case(w.argument("interpolation").text());
  NodeAttributes attributes = {{"mode", method == "nearest" ? "nearest" : "linear"}};
  if (method == "bilinear_corners") attributes["coordinate_transformation_mode"] = "align_corners";
  if (method == "nearest") attributes["nearest_mode"] = "round_prefer_ceil";
  if (w.is("UpSampling")) {
    const Extent factor = w.extent("size");
    const Array scales{{4}, {1, 1, static_cast<double>(factor.rows), static_cast<double>(factor.columns)}};
    return w.op("Resize", {w.x(), "", w.out.constant(scales)}, attributes);
  }
  const Name batch_and_channels = w.out.sizes_of(w.x(), 0, 2);
  const Name size = w.is("Like") ? w.out.sizes_of(w.inputs[1], 2, 4) : w.out.integers(pair_of(w.shape().extent()));
  const Name sizes = w.op("Concat", {batch_and_channels, size}, {{"axis", int64_t{0}}});
  return w.op("Resize", {w.x(), "", "", sizes}, attributes);
}

// Negative amounts crop.
Name write_padding(const Writing& w) {
  const ops::Remap& remap = *w.graph.producer<ops::Remap>(w.result());
  Sizes pads = pads_of(remap.window);
  for (const int64_t place : {2, 0}) pads.insert(pads.begin() + place, 2, 0);
  return w.op("Pad", {w.x(), w.out.integers(pads)},
              {{"mode", remap.kind == Remapping::reflect ? "reflect" : "constant"}});
}

Name write_edge_padding(const Writing& w) {
  const auto [before, after] = padding_margins(w.layer);
  const Sizes pads = {0, 0, before.rows, before.columns, 0, 0, after.rows, after.columns};
  return w.op("Pad", {w.x(), w.out.integers(pads)}, {{"mode", "edge"}});
}

Name write_channel_slice(const Writing& w) {
  const double far = w.number("step") > 0 ? INT32_MAX : INT32_MIN;
  const auto operand = [&](const char* key, double fallback) {
    return w.out.integers({static_cast<int64_t>(w.number(key, fallback))});
  };
  return w.op("Slice", {w.x(), operand("start", far > 0 ? 0 : -1), operand("stop", far), w.out.integers({1}),
                        operand("step", 1)});
}

// In opset 17 only ReduceSum takes its axes as an input.
Name write_channel_pooling(const Writing& w) {
  const std::string function = lower_case(w.argument("function").text());
  if (function == "sum") return w.op("ReduceSum", {w.x(), w.out.integers({1})});
  return w.op(function == "mean"  ? "ReduceMean"
              : function == "max" ? "ReduceMax"
                                  : "ReduceMin",
              {w.x()}, {{"axes", Sizes{1}}});
}

Name write_depth_to_space(const Writing& w) {
  const char* mode = lower_case(w.argument("mode").text()) == "crd" ? "CRD" : "DCR";
  return w.op("DepthToSpace", {w.x()}, {{"blocksize", static_cast<int64_t>(w.number("block_size"))}, {"mode", mode}});
}

Name write_reshaping(const Writing& w) {
  Sizes shape = w.is("Flatten") ? Sizes{-1} : config::one_or_more(config::integer()).read(w.argument("target_shape"));
  shape.insert(shape.begin(), 0);
  return w.channels_first(w.op("Reshape", {w.channels_last(w.x(), w.input_shape().rank()), w.out.integers(shape)}));
}

Name write_merging(const Writing& w) {
  static const std::map<std::string, std::string> types = {{"Add", "Add"},     {"Subtract", "Sub"}, {"Multiply", "Mul"},
                                                           {"Average", "Add"}, {"Maximum", "Max"},  {"Minimum", "Min"},
                                                           {"Divide", "Div"}};
  Name result;
  for (size_t index = 0; index < w.inputs.size(); ++index) {
    Sizes new_axes(w.shape().rank() - w.input_shape(index).rank());
    std::iota(new_axes.begin(), new_axes.end(), 1);
    const Name operand = new_axes.empty()
                             ? w.inputs[index]
                             : w.channels_first(w.op("Unsqueeze", {w.inputs[index], w.out.integers(new_axes)}));
    result = index == 0 ? operand : w.op(types.at(w.layer.kind->name), {result, operand});
  }
  return w.is("Average") ? w.op("Div", {result, w.out.number(static_cast<double>(w.inputs.size()))}) : result;
}

// ONNX's norms take the channels from the second axis.
Name with_channels_second(const Writing& w, const std::function<Name(const Name&)>& normalize) {
  const NodeAttributes swap = {{"perm", Sizes{0, 2, 1}}};
  return w.shape().rank() == 3 ? w.op("Transpose", {normalize(w.op("Transpose", {w.x()}, swap))}, swap)
                               : normalize(w.x());
}

Name write_batch_norm(const Writing& w) {
  const int64_t channels = w.shape().channels();
  const auto weight_or = [&](const char* name, double value) {
    return w.has_weight(name) ? w.weight(name) : w.out.constant({{channels}, Numbers(channels, value)});
  };
  return with_channels_second(w, [&](const Name& x) {
    return w.op("BatchNormalization",
                {x, weight_or("gamma", 1), weight_or("beta", 0), w.weight("moving_mean"), w.weight("moving_variance")},
                {{"epsilon", w.number("epsilon")}, {"momentum", w.number("momentum")}});
  });
}

Name scaled_and_shifted(const Writing& w, Name x) {
  if (w.has_weight("gamma")) x = w.op("Mul", {x, w.repeating_weight("gamma")});
  return w.has_weight("beta") ? w.op("Add", {x, w.repeating_weight("beta")}) : x;
}

Name write_group_norm(const Writing& w) {
  const int64_t groups = w.number("groups") < 0 ? w.shape().channels() : static_cast<int64_t>(w.number("groups"));
  return scaled_and_shifted(w, with_channels_second(w, [&](const Name& x) {
                              const Name rows = w.op("Reshape", {x, w.out.integers({0, groups, -1})});
                              const Name normal = w.op("InstanceNormalization",
                                                       {rows, w.out.constant({{groups}, Numbers(groups, 1)}),
                                                        w.out.constant({{groups}, Numbers(groups)})},
                                                       {{"epsilon", w.number("epsilon")}});
                              return w.op("Reshape", {normal, w.op("Shape", {x})});
                            }));
}

Name write_layer_norm(const Writing& w) {
  Sizes axes = w.layer.arguments.find(axis_argument()).value_or(Sizes{-1});
  for (int64_t& axis : axes) axis = w.is_image() ? (axis + 4) % 4 % 3 + 1 : axis;
  const Name centred = w.op("Sub", {w.x(), w.op("ReduceMean", {w.x()}, {{"axes", axes}})});
  const Name variance = w.op("ReduceMean", {w.op("Mul", {centred, centred})}, {{"axes", axes}});
  return scaled_and_shifted(
      w, w.op("Div", {centred, w.op("Sqrt", {w.op("Add", {variance, w.out.number(w.number("epsilon"))})})}));
}

Name write_normalization(const Writing& w) {
  Numbers deviations = w.numbers("variance");
  for (double& value : deviations) value = std::max(std::sqrt(value), 1e-7);
  const Name mean = w.by_channel(w.numbers("mean"));
  if (w.flag("invert")) return w.op("Add", {w.op("Mul", {w.x(), w.by_channel(deviations)}), mean});
  return w.op("Div", {w.op("Sub", {w.x(), mean}), w.by_channel(deviations)});
}

using Writer = Name (*)(const Writing&);

std::map<std::string, Writer> make_writers() {
  std::map<std::string, Writer> writers;
  const auto add = [&](std::initializer_list<const char*> kinds, Writer writer) {
    for (const char* kind : kinds) writers[kind] = writer;
  };
  add({"Dropout", "SpatialDropout2D", "GaussianNoise", "GaussianSample"}, [](const Writing& w) { return w.x(); });
  add({"Activation"}, [](const Writing& w) { return activated(w, w.x()); });
  add({"Softmax"}, [](const Writing& w) { return activated(w, w.x(), "softmax"); });
  add({"ReLU"}, write_relu);
  add({"LeakyReLU"}, [](const Writing& w) { return w.op("LeakyRelu", {w.x()}, {{"alpha", w.number("alpha")}}); });
  add({"ELU"}, [](const Writing& w) { return w.op("Elu", {w.x()}, {{"alpha", w.number("alpha")}}); });
  add({"PReLU"}, [](const Writing& w) { return w.op("PRelu", {w.x(), w.repeating_weight("alpha")}); });
  add({"Conv2D", "DepthwiseConv2D", "SeparableConv2D"}, write_convolution);
  add({"Conv2DTranspose"}, write_transposed_convolution);
  add({"Dense"}, write_dense);
  add({"MaxPooling2D", "MaxPool2D", "AveragePooling2D", "AvgPool2D"}, write_pooling);
  add({"GlobalAveragePooling2D", "GlobalAvgPool2D", "GlobalMaxPooling2D", "GlobalMaxPool2D",
       "RepeatedGlobalAveragePooling2D"},
      write_global_pooling);
  add({"UpSampling2D", "Resizing", "ResizingLike"}, write_resizing);
  add({"ZeroPadding2D", "Cropping2D", "ReflectionPadding2D"}, write_padding);
  add({"EdgePadding2D"}, write_edge_padding);
  add({"ChannelSlice"}, write_channel_slice);
  add({"ChannelPooling"}, write_channel_pooling);
  add({"DepthToSpace"}, write_depth_to_space);
  add({"Flatten", "Reshape"}, write_reshaping);
  add({"Concatenate"}, [](const Writing& w) { return w.op("Concat", w.inputs, {{"axis", w.channel_axis()}}); });
  add({"Add", "Subtract", "Multiply", "Divide", "Average", "Maximum", "Minimum"}, write_merging);
  add({"BatchNormalization"}, write_batch_norm);
  add({"GroupNormalization"}, write_group_norm);
  add({"LayerNormalization"}, write_layer_norm);
  add({"Normalization"}, write_normalization);
  add({"Rescaling"}, [](const Writing& w) {
    return w.op("Add", {w.op("Mul", {w.x(), w.by_channel(w.numbers("scale"))}), w.by_channel(w.numbers("offset"))});
  });
  DELTA_ASSERT(writers.size() + 1 == layer_kinds().size());
  return writers;
}

}  // namespace

Name write_network(GraphWriter& out, const Model& model, const Name& images) {
  static const std::map<std::string, Writer> writers = make_writers();
  Graph graph;
  add_network(graph, model.network, Shape::image(1, model.tile_size, std::ssize(model.inputs.bands)), Mode::inference);
  std::vector<Name> values = {images};
  for (const Layer& layer : std::span(model.network.layers).subspan(1)) {
    Writing writing{out, model, layer, graph};
    for (const size_t input : layer.inputs) writing.inputs.push_back(values[input]);
    out.begin(layer.name);
    values.push_back(writers.at(layer.kind->name)(writing));
  }
  const bool is_vector = graph.shape(graph.names().at(model.network.layers.back().name)).rank() == 2;
  return is_vector ? out.node("Unsqueeze", {values.back(), out.integers({2, 3})}) : values.back();
}

}  // namespace delta::ml::onnx
