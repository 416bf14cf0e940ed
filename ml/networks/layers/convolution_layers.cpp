// Layers with a kernel: convolutions of every kind, and Dense.
#include <fmt/core.h>

#include "delta/graph/ops/all.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

using config::Option;

const auto kPair = config::integer_pair(1, 1024);
const auto kCount = config::integer(1, 65'536);

const Option<int64_t> kFilters(kCount, {.key = "filters", .required = true});
const Option<int64_t> kUnits(config::integer(1, 1 << 24), {.key = "units", .required = true});
const Option<int64_t> kGroups(kCount, {.key = "groups", .default_value = 1});
const Option<int64_t> kDepthMultiplier(config::integer(1, 1024), {.key = "depth_multiplier", .default_value = 1});
const PairOption kKernelSize(kPair, {.key = "kernel_size", .required = true});
const PairOption kStrides(kPair, {.key = "strides", .default_value = 1});
const PairOption kDilationRate(kPair, {.key = "dilation_rate", .default_value = 1});
const PairOption kOutputPadding(config::integer_pair(0, 1024), {.key = "output_padding"});
const Option<bool> kUseBias(config::boolean(), {.key = "use_bias", .default_value = true});
const Option<Activation> kActivation(activation_type(), {.key = "activation", .default_value = "linear"});
const Option<Regularizer> kActivityRegularizer(regularizer_type(), {.key = "activity_regularizer"});
const WeightArguments kKernel("kernel", "glorot_uniform");
const WeightArguments kDepthwise("depthwise", "glorot_uniform", "depthwise_kernel");
const WeightArguments kPointwise("pointwise", "glorot_uniform", "pointwise_kernel");
const WeightArguments kBias("bias", "zeros");

ConvOptions conv_options(const LayerBuilder& builder) {
  return {builder.extent(kStrides), builder.extent(kDilationRate), builder.get(padding_argument())};
}

Value kernel(LayerBuilder& builder, const WeightArguments& arguments, int64_t third_axis, int64_t fourth_axis) {
  const Extent size = builder.extent(kKernelSize);
  return builder.weight(arguments, {size.rows, size.columns, third_axis, fourth_axis});
}

Value with_bias(LayerBuilder& builder, Value value) {
  if (!builder.get(kUseBias)) return value;
  return add(builder.graph, value, builder.weight(kBias, {builder.graph.shape(value).channels()}));
}

Value activated(LayerBuilder& builder, Value value) {
  value = builder.get(kActivation)(builder.graph, value);
  builder.regularize_activity(value, builder.find(kActivityRegularizer));
  return value;
}

// `filter` has several outputs for each channel. A 1x1 convolution repeats the channels to match.
Value convolve_depthwise(LayerBuilder& builder, Value filter) {
  Graph& graph = builder.graph;
  const Shape shape = graph.shape(filter);
  const int64_t channels = builder.input_channels();
  const int64_t outputs = shape[2] * shape[3];
  Value image = builder.image();
  if (outputs > channels) {
    const TensorType type{{1, 1, channels, outputs}};
    if (type.shape.elements() > 1 << 24) throw Error("has too many channels for a depth_multiplier above 1");
    std::vector<double> copies(channels * outputs);
    for (int64_t output = 0; output < outputs; ++output) copies[output / (outputs / channels) * outputs + output] = 1;
    image = conv(graph, image, constant(graph, type, copies));
  }
  return depthwise_conv(graph, image, reshape(graph, filter, {shape[0], shape[1], outputs, 1}), conv_options(builder));
}

Value convolve_in_groups(LayerBuilder& builder, Value filter, int64_t groups) {
  Graph& graph = builder.graph;
  if (groups == 1) return conv(graph, builder.image(), filter, conv_options(builder));
  if (groups == builder.input_channels()) return convolve_depthwise(builder, filter);
  std::vector<Value> parts = split(graph, builder.image(), std::vector(groups, builder.input_channels() / groups));
  const std::vector<Value> filters = split(graph, filter, std::vector(groups, builder.get(kFilters) / groups));
  for (int64_t group = 0; group < groups; ++group)
    parts[group] = conv(graph, parts[group], filters[group], conv_options(builder));
  return concatenate(graph, parts);
}

Value build_convolution(LayerBuilder& builder) {
  const int64_t groups = builder.get(kGroups);
  if (builder.input_channels() % groups != 0 || builder.get(kFilters) % groups != 0) {
    throw Error(fmt::format("cannot divide {} channels and {} filters into {} groups", builder.input_channels(),
                            builder.get(kFilters), groups),
                "make both multiples of 'groups'");
  }
  const Value filter = kernel(builder, kKernel, builder.input_channels() / groups, builder.get(kFilters));
  return activated(builder, with_bias(builder, convolve_in_groups(builder, filter, groups)));
}

Value build_transposed_convolution(LayerBuilder& builder) {
  const ConvOptions options = conv_options(builder);
  const auto extra = builder.find(kOutputPadding) ? std::optional(builder.extent(kOutputPadding)) : std::nullopt;
  if (extra && !fits_in(*extra + 1, options.stride)) {
    throw Error("needs an output_padding that is less than its strides");
  }
  const Value filter = kernel(builder, kKernel, builder.get(kFilters), builder.input_channels());
  return activated(builder, with_bias(builder, conv_transpose(builder.graph, builder.image(), filter, options, extra)));
}

Value depthwise_step(LayerBuilder& builder) {
  return convolve_depthwise(builder,
                            kernel(builder, kDepthwise, builder.input_channels(), builder.get(kDepthMultiplier)));
}

Value build_depthwise_convolution(LayerBuilder& builder) {
  return activated(builder, with_bias(builder, depthwise_step(builder)));
}

Value build_separable_convolution(LayerBuilder& builder) {
  const Value spread = depthwise_step(builder);
  const Value filter =
      builder.weight(kPointwise, {1, 1, builder.graph.shape(spread).channels(), builder.get(kFilters)});
  return activated(builder, with_bias(builder, conv(builder.graph, spread, filter)));
}

// A 1x1 convolution. A batch of vectors becomes one row of pixels, since the kernel works along rows.
Value build_dense(LayerBuilder& builder) {
  Graph& graph = builder.graph;
  const Shape from = builder.input_shape();
  const int64_t units = builder.get(kUnits);
  const Value filter =
      reshape(graph, builder.weight(kKernel, {from.channels(), units}), {1, 1, from.channels(), units});
  const Value pixels = reshape(graph, builder.input(),
                               from.rank() == Shape::kMaxRank ? from : Shape{1, 1, from.pixels(), from.channels()});
  return activated(builder, reshape(graph, with_bias(builder, conv(graph, pixels, filter)), from.with_channels(units)));
}

config::Schema arguments_with(const config::OptionList& own, std::initializer_list<const WeightArguments*> kernels,
                              bool slides = true) {
  config::Schema schema;
  schema.add("", own);
  if (slides) schema.add("", {&kKernelSize, &kStrides, &kDilationRate, &padding_argument(), &data_format_argument()});
  schema.add("", {&kUseBias, &kActivation});
  for (const WeightArguments* weight : kernels) schema.add("", {&weight->initializer, &weight->regularizer});
  schema.add("", {&kBias.initializer, &kBias.regularizer, &kActivityRegularizer});
  return schema;
}

}  // namespace

std::vector<LayerKind> convolution_layers() {
  return {{"Conv2D", "conv2d", arguments_with({&kFilters, &kGroups}, {&kKernel}), build_convolution},
          {"Conv2DTranspose", "conv2d_transpose", arguments_with({&kFilters, &kOutputPadding}, {&kKernel}),
           build_transposed_convolution},
          {"DepthwiseConv2D", "depthwise_conv2d", arguments_with({&kDepthMultiplier}, {&kDepthwise}),
           build_depthwise_convolution},
          {"SeparableConv2D", "separable_conv2d",
           arguments_with({&kFilters, &kDepthMultiplier}, {&kDepthwise, &kPointwise}), build_separable_convolution},
          {"Dense", "dense", arguments_with({&kUnits}, {&kKernel}, false), build_dense}};
}

}  // namespace delta::ml
