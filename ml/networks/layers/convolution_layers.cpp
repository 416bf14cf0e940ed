// Layers that slide a window over the image: convolution, pooling and up-sampling.
#include "delta/graph/ops/arithmetic.h"
#include "delta/graph/ops/convolution.h"
#include "delta/graph/ops/resampling.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

using config::Option;
using PairOption = Option<std::array<int64_t, 2>>;

const auto kPair = config::integer_pair(1, 1024);

const Option<int64_t> kFilters(config::integer(1, 65'536), {.key = "filters", .required = true});
const PairOption kKernelSize(kPair, {.key = "kernel_size", .required = true});
const PairOption kStrides(kPair, {.key = "strides", .default_value = 1});
const PairOption kDilationRate(kPair, {.key = "dilation_rate", .default_value = 1});
const Option<Padding> kPadding(config::named<Padding>({{"valid", Padding::valid}, {"same", Padding::same}}),
                               {.key = "padding", .default_value = "valid"});
const Option<bool> kUseBias(config::boolean(), {.key = "use_bias", .default_value = true});
const Option<Activation> kActivation(activation_type(), {.key = "activation", .default_value = "linear"});
const Option<Initializer> kKernelInitializer(initializer_type(),
                                             {.key = "kernel_initializer", .default_value = "glorot_uniform"});
const Option<Initializer> kBiasInitializer(initializer_type(), {.key = "bias_initializer", .default_value = "zeros"});

const PairOption kPoolSize(kPair, {.key = "pool_size", .default_value = 2});
const PairOption kPoolStrides(kPair, {.key = "strides"});

const PairOption kSize(kPair, {.key = "size", .default_value = 2});
const Option<std::string> kInterpolation(config::one_of({"nearest"}),
                                         {.key = "interpolation", .default_value = "nearest"});

ConvOptions conv_options(const LayerBuilder& builder) {
  return {builder.extent(kStrides), builder.extent(kDilationRate), builder.get(kPadding)};
}

Value kernel(LayerBuilder& builder, int64_t third_axis, int64_t fourth_axis) {
  const Extent size = builder.extent(kKernelSize);
  return builder.weight("kernel", {size.rows, size.columns, third_axis, fourth_axis}, builder.get(kKernelInitializer));
}

Value add_bias_and_activation(LayerBuilder& builder, Value value) {
  if (builder.get(kUseBias)) {
    value = add(builder.graph, value, builder.weight("bias", {builder.get(kFilters)}, builder.get(kBiasInitializer)));
  }
  return builder.get(kActivation)(builder.graph, value);
}

Value build_convolution(LayerBuilder& builder) {
  const Value filter = kernel(builder, builder.input_channels(), builder.get(kFilters));
  return add_bias_and_activation(builder, conv(builder.graph, builder.input(), filter, conv_options(builder)));
}

Value build_transposed_convolution(LayerBuilder& builder) {
  const Value filter = kernel(builder, builder.get(kFilters), builder.input_channels());
  return add_bias_and_activation(builder,
                                 conv_transpose(builder.graph, builder.input(), filter, conv_options(builder)));
}

Value build_max_pooling(LayerBuilder& builder) {
  const Extent strides = builder.extent(builder.layer.arguments.find(kPoolStrides) ? kPoolStrides : kPoolSize);
  return max_pool(builder.graph, builder.input(), builder.extent(kPoolSize), strides, builder.get(kPadding));
}

Value build_up_sampling(LayerBuilder& builder) {
  return up_sample(builder.graph, builder.input(), builder.extent(kSize));
}

}  // namespace

std::vector<LayerKind> convolution_layers() {
  const config::Schema convolution{&kFilters, &kKernelSize, &kStrides,           &kDilationRate,   &kPadding,
                                   &kUseBias, &kActivation, &kKernelInitializer, &kBiasInitializer};
  const config::Schema pooling{&kPoolSize, &kPoolStrides, &kPadding};
  return {{"Conv2D", "conv2d", convolution, build_convolution},
          {"Conv2DTranspose", "conv2d_transpose", convolution, build_transposed_convolution},
          {"MaxPooling2D", "max_pooling2d", pooling, build_max_pooling},
          {"MaxPool2D", "max_pooling2d", pooling, build_max_pooling},
          {"UpSampling2D", "up_sampling2d", {&kSize, &kInterpolation}, build_up_sampling}};
}

}  // namespace delta::ml
