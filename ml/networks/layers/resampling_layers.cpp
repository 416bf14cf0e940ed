// Layers that change the resolution: pooling, up-sampling and resizing.
#include "delta/graph/ops/reduction.h"
#include "delta/graph/ops/resampling.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

using config::Option;

const auto kSides = config::integer_pair(1, 1024);
const auto kMethod = config::named<Remapping>({{"nearest", Remapping::nearest},
                                               {"bilinear", Remapping::bilinear},
                                               {"bilinear_corners", Remapping::bilinear_corners}});

const PairOption kPoolSize(kSides, {.key = "pool_size", .default_value = 2});
const PairOption kPoolStrides(kSides, {.key = "strides"});
const Option<bool> kKeepDimensions(config::boolean(), {.key = "keepdims", .default_value = false});
const PairOption kSize(kSides, {.key = "size", .default_value = 2});
const Option<Remapping> kUpMethod(kMethod, {.key = "interpolation", .default_value = "nearest"});
const Option<Remapping> kResizeMethod(kMethod, {.key = "interpolation", .default_value = "bilinear"});
const Option<int64_t> kHeight(config::integer(1, 65'536), {.key = "height", .required = true});
const Option<int64_t> kWidth(config::integer(1, 65'536), {.key = "width", .required = true});
const Option<bool> kCrops(config::boolean(), {.key = "crop_to_aspect_ratio"});

template <Value (*kPool)(Graph&, Value, Extent, Extent, Padding)>
Value build_pooling(LayerBuilder& builder) {
  const Extent strides = builder.extent(builder.find(kPoolStrides) ? kPoolStrides : kPoolSize);
  return kPool(builder.graph, builder.image(), builder.extent(kPoolSize), strides, builder.get(padding_argument()));
}

Value channel_means(LayerBuilder& builder) {
  return mean_to(builder.graph, builder.image(), {builder.input_shape().batch(), 1, 1, builder.input_channels()});
}

// Reshaping marks the pooling as one that needs the whole image.
Value channel_maxima(LayerBuilder& builder) {
  const Shape shape = builder.graph.shape(builder.image());
  const Extent row{1, shape.extent().area()};
  const Value lined_up =
      builder.graph.add(ops::Reshape{Shape::image(shape.batch(), row, shape.channels())}, {builder.image()});
  return max_pool(builder.graph, lined_up, row, row);
}

template <Value (*kPool)(LayerBuilder&)>
Value build_global_pooling(LayerBuilder& builder) {
  const Value pooled = kPool(builder);
  if (builder.get(kKeepDimensions)) return pooled;
  return reshape(builder.graph, pooled, {builder.input_shape().batch(), builder.input_channels()});
}

Value build_repeated_means(LayerBuilder& builder) {
  return broadcast(builder.graph, channel_means(builder), builder.input_shape());
}

Value build_resizing_like(LayerBuilder& builder) {
  Graph& graph = builder.graph;
  const Extent from = graph.shape(builder.image()).extent();
  const Shape like = graph.shape(builder.inputs[1]);
  if (builder.inputs.size() != 2 || like.rank() != Shape::kMaxRank) {
    throw Error("needs an image, and one whose size it is to have", "give it 'inputs: [image, other]'");
  }
  const Remapping method = builder.get(kResizeMethod);
  const Extent to = like.extent();
  if (from.area() == 1 && method != Remapping::nearest) {
    return broadcast(graph, builder.input(), like.with_channels(builder.input_channels()));
  }
  const bool is_whole = to / from * from == to;
  // Programs differ on which pixel is nearest otherwise.
  if (!is_whole && method == Remapping::nearest) throw Error("repeats pixels by a whole factor only");
  if (!is_whole || method == Remapping::bilinear_corners) return resize(graph, builder.input(), to, method);
  const auto enlarge = method == Remapping::nearest ? up_sample : up_sample_bilinear;
  return enlarge(graph, builder.input(), to / from);
}

Value build_up_sampling(LayerBuilder& builder) {
  // Where a pixel then comes from depends on the size of the whole image.
  if (builder.get(kUpMethod) == Remapping::bilinear_corners) {
    const Extent from = builder.graph.shape(builder.image()).extent();
    return resize(builder.graph, builder.input(), from * builder.extent(kSize), Remapping::bilinear_corners);
  }
  const auto enlarge = builder.get(kUpMethod) == Remapping::nearest ? up_sample : up_sample_bilinear;
  return enlarge(builder.graph, builder.image(), builder.extent(kSize));
}

Value build_resizing(LayerBuilder& builder) {
  if (builder.find(kCrops).value_or(false))
    throw Error("does not support crop_to_aspect_ratio", "put a Cropping2D before it");
  return resize(builder.graph, builder.image(), {builder.get(kHeight), builder.get(kWidth)},
                builder.get(kResizeMethod));
}

}  // namespace

std::vector<LayerKind> resampling_layers() {
  const config::Schema pooling{&kPoolSize, &kPoolStrides, &padding_argument(), &data_format_argument()};
  const config::Schema global{&kKeepDimensions, &data_format_argument()};
  return {{"MaxPooling2D", "max_pooling2d", pooling, build_pooling<max_pool>},
          {"MaxPool2D", "max_pooling2d", pooling, build_pooling<max_pool>},
          {"AveragePooling2D", "average_pooling2d", pooling, build_pooling<average_pool>},
          {"AvgPool2D", "average_pooling2d", pooling, build_pooling<average_pool>},
          {"GlobalAveragePooling2D", "global_average_pooling2d", global, build_global_pooling<channel_means>},
          {"GlobalAvgPool2D", "global_average_pooling2d", global, build_global_pooling<channel_means>},
          {"GlobalMaxPooling2D", "global_max_pooling2d", global, build_global_pooling<channel_maxima>},
          {"GlobalMaxPool2D", "global_max_pooling2d", global, build_global_pooling<channel_maxima>},
          {"RepeatedGlobalAveragePooling2D", "repeated_global_average_pooling2d", {}, build_repeated_means},
          {"ResizingLike", "resizing_like", {&kResizeMethod}, build_resizing_like, Arity::several},
          {"UpSampling2D", "up_sampling2d", {&kSize, &kUpMethod, &data_format_argument()}, build_up_sampling},
          {"Resizing", "resizing", {&kHeight, &kWidth, &kResizeMethod, &kCrops}, build_resizing}};
}

}  // namespace delta::ml
