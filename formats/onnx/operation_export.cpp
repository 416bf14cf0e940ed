// Writes the operations of a network's inference graph as ONNX nodes, so that no layer needs code of its own here.
// In the file an image has its channels first, and a value of lower rank is laid out as in our graph.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "delta/graph/ops/all.h"
#include "formats/onnx/graph_writer.h"

namespace delta::ml::onnx {
namespace {

using GraphValue = delta::Value;

const Sizes kChannelsFirst = {0, 3, 1, 2};
const Sizes kChannelsLast = {0, 2, 3, 1};
// No side of an image is likely to have these sizes in the two probes.
constexpr int64_t kProbeBatch = 11;
constexpr int64_t kOtherProbeBatch = 13;

// Our graphs have fixed shapes, and the file's are free. So the graph is built for two batches and tiles, and the sizes
// that differ between the two are computed when the file runs.
struct Probes {
  Graph graph;
  Graph other;
};

Probes probes_of(const Model& model) {
  const auto graph_for = [&](int64_t batch, int64_t tiles) {
    const Shape images = Shape::image(batch, model.tile_size * tiles, std::ssize(model.inputs.bands));
    return inference_graph(model.network, images, model.output.logits);
  };
  const auto is_alike = [](const Node& first, const Node& second) {
    return first.op.name() == second.op.name() && (!first.op.is<ops::Parameter>() || first.types == second.types);
  };
  try {
    // Not one tile, which may shrink to a single pixel, for which layers take short cuts.
    Probes probes{graph_for(kProbeBatch, 2), graph_for(kOtherProbeBatch, 3)};
    if (std::ranges::equal(probes.graph.nodes(), probes.other.nodes(), is_alike)) return probes;
  } catch (const Error&) {
    // The network takes one size only.
  }
  return {graph_for(kProbeBatch, 1), graph_for(kOtherProbeBatch, 1)};
}

Sizes sizes_in(const Shape& shape) { return {shape.sizes().begin(), shape.sizes().end()}; }

NodeAttributes window_attributes(const Sliding& window) {
  return {{"kernel_shape", Sizes{window.size.rows, window.size.columns}},
          {"strides", Sizes{window.stride.rows, window.stride.columns}},
          {"pads", Sizes{window.before.rows, window.before.columns, window.after.rows, window.after.columns}}};
}

class OperationWriter {
 public:
  OperationWriter(GraphWriter& out, const Weights& weights, const Probes& probes, Name images)
      : out_(out), weights_(weights), graph_(probes.graph), other_(probes.other), images_(std::move(images)) {}

  Name write_all() {
    const GraphValue output = graph_.outputs().at(kProbabilitiesOutput);
    for (const GraphValue value : needed_for(output)) {
      value_ = value;
      inputs_ = inputs_of(value);
      out_.begin(node().origin.layers.at(0));
      names_[value] = write_any<ops::Input, ops::Unary, ops::Binary, ops::Softmax, ops::Affine, ops::Sum, ops::Conv,
                                ops::Depthwise, ops::ConvTranspose, ops::MaxPool, ops::UpSample, ops::Remap,
                                ops::Concatenate, ops::Split, ops::Reshape, ops::Broadcast>();
    }
    return names_.at(output);
  }

 private:
  const Node& node() const { return graph_.node(value_.node); }
  GraphValue input(size_t index = 0) const { return inputs_.at(index); }
  bool is_image(GraphValue value) const { return graph_.shape(value).rank() == Shape::kMaxRank; }

  // Null unless the value is a weight or a constant, in any shape.
  const Operation* stored_source(GraphValue value) const {
    while (graph_.producer<ops::Reshape>(value) != nullptr) value = source_of(value);
    const Operation& source = graph_.node(value.node).op;
    return source.is<ops::Parameter>() || source.is<ops::Constant>() ? &source : nullptr;
  }

  std::optional<double> scalar(GraphValue value) const {
    const auto* constant = graph_.producer<ops::Constant>(value);
    return constant != nullptr && constant->type.shape.rank() == 0 ? std::optional(constant->values[0]) : std::nullopt;
  }

  // Our graph takes a mean as a sum times a constant, which holds for one size of input only.
  bool is_mean(GraphValue value) const {
    const std::vector<GraphValue>& inputs = graph_.node(value.node).inputs;
    if (!is_binary(graph_, value, ops::Binary::Kind::multiply) || graph_.producer<ops::Sum>(inputs[0]) == nullptr)
      return false;
    const int64_t terms = graph_.shape(source_of(inputs[0])).elements() / graph_.shape(value).elements();
    return scalar(inputs[1]) == 1 / static_cast<double>(terms);
  }

  // Our graph splits an image and a filter, and joins the parts' convolutions. Runtimes do that faster as one node.
  bool is_grouped_convolution(GraphValue value) const {
    if (graph_.producer<ops::Concatenate>(value) == nullptr) return false;
    const Node& first = graph_.node(source_of(value).node);
    const auto is_part = [&](GraphValue each) { return graph_.producer<ops::Split>(each) != nullptr; };
    return first.op.is<ops::Conv>() && std::ranges::all_of(first.inputs, is_part) &&
           first.origin.layers == graph_.node(value.node).origin.layers;
  }

  GraphValue source_of(GraphValue value, size_t index = 0) const { return graph_.node(value.node).inputs.at(index); }

  // Those of the one ONNX node that stands for the value.
  std::vector<GraphValue> inputs_of(GraphValue value) const {
    if (is_mean(value)) return {source_of(source_of(value))};
    if (!is_grouped_convolution(value)) return graph_.node(value.node).inputs;
    return {source_of(source_of(source_of(value), 0)), source_of(source_of(source_of(value), 1))};
  }

  // What reads a weight is kept even in a branch that leads nowhere, so that the file has all of the model's weights.
  std::set<GraphValue> needed_for(GraphValue output) const {
    const auto is_weight = [&](GraphValue value) {
      return stored_source(value) != nullptr && stored_source(value)->is<ops::Parameter>();
    };
    std::set<GraphValue> needed = {output};
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      const std::vector<GraphValue> inputs = inputs_of({id});
      if (std::ranges::any_of(inputs, is_weight) && !graph_.node(id).op.is<ops::Split>()) needed.insert({id});
      if (needed.lower_bound({id}) != needed.lower_bound({id + 1})) needed.insert(inputs.begin(), inputs.end());
    }
    std::erase_if(needed, [&](GraphValue value) { return stored_source(value) != nullptr; });
    return needed;
  }

  // A weight or a constant, seen as `view` and then put in ONNX's order. A weight's first use stores it under its name.
  Name stored(const Operation& source, const Sizes& view) {
    const auto* weight = source.as<ops::Parameter>();
    if (weight == nullptr) return out_.constant(in_onnx_order({view, source.as<ops::Constant>()->values}));
    Name& name = weight_views_[weight->name][view];
    if (!name.empty()) return name;
    const std::vector<float>& values = weights_.at(weight->name).values;
    const Array array = in_onnx_order({view, {values.begin(), values.end()}});
    return name = weight_views_[weight->name].size() == 1 ? out_.weight(weight->name, array) : out_.constant(array);
  }

  Name transposed(const Name& x, const Sizes& order) { return out_.node("Transpose", {x}, {{"perm", order}}); }
  Name reshaped(const Name& x, const Sizes& shape) { return out_.node("Reshape", {x, out_.integers(shape)}); }

  // These three give a value as our graph lays it out, as a filter, and as an operand of the current node.
  Name plain(GraphValue value) {
    const Operation* source = stored_source(value);
    if (source == nullptr) return is_image(value) ? transposed(names_.at(value), kChannelsLast) : names_.at(value);
    const Shape shape = graph_.shape(value);
    return shape.rank() <= 2 ? stored(*source, sizes_in(shape))
                             : reshaped(stored(*source, {shape.elements()}), sizes_in(shape));
  }

  Name filter(const Sizes& view) {
    const Operation* source = stored_source(input(1));
    return source != nullptr ? stored(*source, view) : transposed(reshaped(plain(input(1)), view), {3, 2, 0, 1});
  }

  Name operand(GraphValue value) {
    const Shape shape = graph_.shape(value);
    if (!is_image(value_) || shape.rank() == 0) return plain(value);
    const Operation* source = stored_source(value);
    if (source == nullptr && is_image(value)) return names_.at(value);
    const Sizes view = sizes_in(shape.with_four_axes());
    if (source != nullptr && view[0] == 1) return stored(*source, {view.begin() + 1, view.end()});
    return transposed(reshaped(plain(value), view), kChannelsFirst);
  }

  Name x() { return operand(input()); }

  // One of the current value's sizes. A free side is a linear function of the input's, at multiples of the stride.
  Name side(int64_t axis, bool may_be_inferred) {
    const int64_t size = graph_.shape(value_)[axis];
    const int64_t growth = other_.shape(value_)[axis] - size;
    if (growth == 0) return out_.integers({size});
    if (!is_free(axis)) return out_.sizes_of(images_, 0, 1);
    if (may_be_inferred) return out_.integers({-1});
    const GraphValue images = names_.begin()->first;
    const int64_t input_size = graph_.shape(images)[axis];
    const int64_t input_growth = other_.shape(images)[axis] - input_size;
    const Name scaled = out_.node("Mul", {out_.sizes_of(images_, axis + 1, axis + 2), out_.integers({growth})});
    const Name moved = out_.node("Add", {scaled, out_.integers({size * input_growth - input_size * growth})});
    return out_.node("Div", {moved, out_.integers({input_growth})});
  }

  // Whether that axis of the current value follows the input's height or width.
  bool is_free(int64_t axis) const {
    const std::pair sizes(graph_.shape(value_)[axis], other_.shape(value_)[axis]);
    return sizes.first != sizes.second && sizes != std::pair(kProbeBatch, kOtherProbeBatch);
  }

  Name output_shape(bool has_channels_first, bool may_infer_a_side = false) {
    const Sizes axes = has_channels_first ? kChannelsFirst : first_axes(graph_.shape(value_).rank());
    const bool infers =
        may_infer_a_side && std::ranges::count_if(axes, [&](int64_t axis) { return is_free(axis); }) == 1;
    std::vector<Name> sides;
    for (const int64_t axis : axes) sides.push_back(side(axis, infers));
    return out_.node("Concat", sides, {{"axis", 0}});
  }

  template <class Op, class... Others>
  Name write_any() {
    if (const Op* op = node().op.as<Op>()) return write(*op);
    if constexpr (sizeof...(Others) > 0) return write_any<Others...>();
    throw Error(fmt::format("layer '{}' needs the operation '{}', which cannot be written as ONNX",
                            node().origin.layers[0], node().op.name()));
  }

  Name write(const ops::Input&) { return images_; }
  Name write(const ops::Softmax&) { return out_.node("Softmax", {x()}, {{"axis", is_image(value_) ? 1 : -1}}); }
  Name write(const ops::Sum&) { return reduced("Sum"); }
  Name write(const ops::UpSample& op) { return enlarged(Remapping::nearest, op.factor); }
  Name write(const ops::Broadcast&) { return out_.node("Expand", {x(), output_shape(is_image(value_))}); }

  Name write(const ops::Unary& op) {
    const Name value = x();
    switch (op.function) {
      case Function::relu: return out_.node("Relu", {value});
      case Function::sigmoid: return out_.node("Sigmoid", {value});
      case Function::tanh: return out_.node("Tanh", {value});
      case Function::inverse_root: return out_.node("Reciprocal", {out_.node("Sqrt", {value})});
      case Function::root: return out_.node("Sqrt", {value});
      case Function::exp: return out_.node("Exp", {value});
      case Function::log: return out_.node("Log", {value});
      case Function::abs: return out_.node("Abs", {value});
      case Function::power: return out_.with_number("Pow", value, op.parameter);
      case Function::leaky_relu: return out_.node("LeakyRelu", {value}, {{"alpha", op.parameter}});
      case Function::elu: return out_.node("Elu", {value}, {{"alpha", op.parameter}});
      case Function::softplus: return out_.node("Softplus", {value});
      case Function::swish: return out_.node("Mul", {value, out_.node("Sigmoid", {value})});
      case Function::gelu: break;
    }
    const Name error = out_.node("Erf", {out_.with_number("Div", value, std::numbers::sqrt2)});
    return out_.with_number("Mul", out_.node("Mul", {value, out_.with_number("Add", error, 1)}), 0.5);
  }

  Name write(const ops::Binary& op) {
    if (is_mean(value_)) return reduced("Mean");
    const Name left = x();
    const Name right = operand(input(1));
    switch (op.kind) {
      case ops::Binary::Kind::add: return out_.node("Add", {left, right});
      case ops::Binary::Kind::subtract: return out_.node("Sub", {left, right});
      case ops::Binary::Kind::multiply: return out_.node("Mul", {left, right});
      case ops::Binary::Kind::divide: return out_.node("Div", {left, right});
      case ops::Binary::Kind::maximum: return out_.node("Max", {left, right});
      // Runtimes fuse a Clip, as in ReLU6, with the convolution before it.
      case ops::Binary::Kind::minimum:
        return scalar(input(1)) ? out_.node("Clip", {left, "", right}) : out_.node("Min", {left, right});
      case ops::Binary::Kind::greater: break;
    }
    return out_.node("Cast", {out_.node("Greater", {left, right})}, {{"to", ::onnx::TensorProto::FLOAT}});
  }

  // Runtimes fold a batch norm into a convolution. This one's variance and epsilon add up to 1.
  Name write(const ops::Affine&) {
    const int64_t channels = graph_.shape(value_).channels();
    const auto filled = [&](double value) { return out_.constant({{channels}, std::vector(channels, value)}); };
    return out_.node("BatchNormalization", {x(), plain(input(1)), plain(input(2)), filled(0), filled(0.5)},
                     {{"epsilon", 0.5}});
  }

  // In opset 17 only ReduceSum takes its axes as an input.
  Name reduced(const std::string& function) {
    const Shape from = graph_.shape(input());
    const Shape to = graph_.shape(value_);
    DELTA_ASSERT(from.rank() == to.rank());
    Sizes axes;
    for (int64_t axis = 0; axis < std::ssize(from.sizes()); ++axis) {
      if (from[axis] != to[axis]) axes.push_back(is_image(value_) ? kChannelsLast[axis] : axis);
    }
    const Name value = x();
    if (axes.empty()) return value;
    if (function == "Sum") return out_.node("ReduceSum", {value, out_.integers(axes)});
    return axes == Sizes{2, 3} ? out_.node("GlobalAveragePool", {value})
                               : out_.node("ReduceMean", {value}, {{"axes", axes}});
  }

  Name convolved(const char* type, const Sliding& window, const Sizes& view, NodeAttributes attributes = {}) {
    attributes.merge(window_attributes(window));
    attributes["dilations"] = Sizes{window.dilation.rows, window.dilation.columns};
    return out_.node(type, {x(), filter(view)}, attributes);
  }

  Name write(const ops::Conv& op) { return convolved("Conv", op.window, sizes_in(graph_.shape(input(1)))); }

  Name write(const ops::Depthwise& op) {
    const int64_t channels = graph_.shape(value_).channels();
    return convolved("Conv", op.window, {op.window.size.rows, op.window.size.columns, 1, channels},
                     {{"group", channels}});
  }

  Name write(const ops::ConvTranspose& op) {
    Sliding window = op.window;
    Sizes extra;
    for (const Axis axis : kAxes) {
      const int64_t spare = (graph_.shape(input()).extent()[axis] - 1) * window.stride[axis] + window.reach(axis) -
                            window.before[axis] - op.output[axis];
      window.after[axis] = std::max<int64_t>(spare, 0);
      extra.push_back(std::max<int64_t>(-spare, 0));
    }
    return convolved("ConvTranspose", window, sizes_in(graph_.shape(input(1))), {{"output_padding", extra}});
  }

  Name write(const ops::MaxPool& op) {
    const bool is_global =
        op.window.size == graph_.shape(input()).extent() && other_.shape(value_).extent().area() == 1;
    return is_global ? out_.node("GlobalMaxPool", {x()}) : out_.node("MaxPool", {x()}, window_attributes(op.window));
  }

  static NodeAttributes interpolation(Remapping method) {
    if (method == Remapping::nearest) return {{"mode", "nearest"}, {"nearest_mode", "round_prefer_ceil"}};
    const char* coordinates = method == Remapping::bilinear ? "half_pixel" : "align_corners";
    return {{"mode", "linear"}, {"coordinate_transformation_mode", coordinates}};
  }

  Name enlarged(Remapping method, Extent factor) {
    const Array scales{{4}, {1, 1, static_cast<double>(factor.rows), static_cast<double>(factor.columns)}};
    return out_.node("Resize", {x(), "", out_.constant(scales)}, interpolation(method));
  }

  // Negative amounts crop.
  Name padded(const Sliding& amounts, const char* mode) {
    const Sizes pads = {0, 0, amounts.before.rows, amounts.before.columns,
                        0, 0, amounts.after.rows,  amounts.after.columns};
    return out_.node("Pad", {x(), out_.integers(pads)}, {{"mode", mode}});
  }

  // ONNX has no padding that mirrors the edge's pixel too, but for one pixel that is a repeated edge.
  Name mirrored(const Sliding& amounts) {
    if (fits_in(max(amounts.before, amounts.after), {1, 1})) return padded(amounts, "edge");
    Name image = x();
    for (const Axis axis : kAxes) {
      const int64_t place = axis == Axis::rows ? 2 : 3;
      std::vector<Name> parts = {image};
      if (amounts.before[axis] > 0)
        parts.insert(parts.begin(), out_.slice(image, place, amounts.before[axis] - 1, INT32_MIN, -1));
      if (amounts.after[axis] > 0) parts.push_back(out_.slice(image, place, -1, -1 - amounts.after[axis], -1));
      image = out_.node("Concat", parts, {{"axis", place}});
    }
    return image;
  }

  Name write(const ops::Remap& op) {
    if (op.kind == Remapping::zeros) return padded(op.window, "constant");
    if (op.kind == Remapping::reflect) return padded(op.window, "reflect");
    if (op.kind == Remapping::symmetric) return mirrored(op.window);
    if (op.kind == Remapping::average) return out_.node("AveragePool", {x()}, window_attributes(op.window));
    if (!op.to_fixed_size && op.window.stride == other_.producer<ops::Remap>(value_)->window.stride)
      return enlarged(op.kind, op.window.stride);
    return out_.node("Resize", {x(), "", "", output_shape(true)}, interpolation(op.kind));
  }

  Name write(const ops::Concatenate&) {
    if (is_grouped_convolution(value_)) {
      return convolved("Conv", graph_.producer<ops::Conv>(source_of(value_))->window, sizes_in(graph_.shape(input(1))),
                       {{"group", std::ssize(node().inputs)}});
    }
    std::vector<Name> parts;
    for (const GraphValue part : inputs_) parts.push_back(operand(part));
    return out_.node("Concat", parts, {{"axis", 1}});
  }

  Name write(const ops::Split& op) {
    const int64_t first = std::accumulate(op.channels.begin(), op.channels.begin() + value_.output, int64_t{0});
    return out_.slice(x(), 1, first, first + op.channels[value_.output], 1);
  }

  Name write(const ops::Reshape& op) {
    const Shape from = graph_.shape(input());
    const bool moves_only_pixels = is_image(input()) && is_image(value_) && from.batch() == op.shape.batch() &&
                                   from.channels() == op.shape.channels();
    if (moves_only_pixels) return out_.node("Reshape", {x(), output_shape(true, true)});
    const Name result = out_.node("Reshape", {plain(input()), output_shape(false, true)});
    return is_image(value_) ? transposed(result, kChannelsFirst) : result;
  }

  GraphWriter& out_;
  const Weights& weights_;
  const Graph& graph_;
  const Graph& other_;
  Name images_;
  GraphValue value_;  // the one being written
  std::vector<GraphValue> inputs_;
  std::map<GraphValue, Name> names_;
  std::map<std::string, std::map<Sizes, Name>> weight_views_;
};

}  // namespace

Name write_network(GraphWriter& out, const Model& model, const Name& images) {
  const Probes probes = probes_of(model);
  return OperationWriter(out, model.weights, probes, images).write_all();
}

}  // namespace delta::ml::onnx
