// Layers that join branches.
#include <fmt/core.h>

#include "delta/graph/ops/pointwise.h"
#include "delta/graph/ops/reduction.h"
#include "delta/graph/ops/resampling.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

[[noreturn]] void refuse_sizes(const LayerBuilder& builder, size_t index) {
  const Shape first = builder.input_shape();
  const Shape other = builder.graph.shape(builder.inputs[index]);
  const bool are_images = first.rank() == Shape::kMaxRank && other.rank() == Shape::kMaxRank;
  if (are_images && first.extent() == other.extent()) {
    throw Error(fmt::format("needs inputs with as many channels, but '{}' has {} and '{}' has {}",
                            builder.input_name(0), first.channels(), builder.input_name(index), other.channels()),
                "put a Conv2D with kernel_size 1 on one branch, or use Concatenate");
  }
  const auto size = [&](const Shape& shape) { return are_images ? to_string(shape.extent()) : describe_sample(shape); };
  throw Error(fmt::format("needs inputs of one size, but '{}' is {} and '{}' is {} for tiles of {}",
                          builder.input_name(0), size(first), builder.input_name(index), size(other),
                          to_string(builder.graph.shape(builder.images()).extent())),
              "check the padding and strides of both branches");
}

Value build_concatenate(LayerBuilder& builder) {
  builder.require_last_axis();
  Graph& graph = builder.graph;
  std::vector<Value> images;
  for (size_t index = 0; index < builder.inputs.size(); ++index) {
    if (graph.shape(builder.inputs[index]).with_channels(1) != builder.input_shape().with_channels(1))
      refuse_sizes(builder, index);
    images.push_back(as_image(graph, builder.inputs[index]));
  }
  const Value joined = concatenate(graph, images);
  return reshape(graph, joined, builder.input_shape().with_channels(graph.shape(joined).channels()));
}

// As in Keras, an input of lower rank gets axes of size 1 after the batch, and those repeat.
template <Value (*kCombine)(Graph&, Value, Value)>
Value build_elementwise(LayerBuilder& builder) {
  Graph& graph = builder.graph;
  size_t rank = 0;
  for (const Value input : builder.inputs) rank = std::max(rank, graph.shape(input).rank());
  std::optional<Value> result;
  for (size_t index = 0; index < builder.inputs.size(); ++index) {
    const Shape shape = graph.shape(builder.inputs[index]);
    std::vector<int64_t> sizes(shape.sizes().begin(), shape.sizes().end());
    sizes.insert(sizes.begin() + 1, rank - shape.rank(), 1);
    const Value operand = reshape(graph, builder.inputs[index], Shape(sizes));
    try {
      result = result ? kCombine(graph, *result, operand) : operand;
    } catch (const Error&) {
      refuse_sizes(builder, index);
    }
  }
  return *result;
}

template <Value (*kCombine)(Graph&, Value, Value)>
Value build_pairwise(LayerBuilder& builder) {
  if (builder.inputs.size() != 2) throw Error(fmt::format("takes two inputs, but has {}", builder.inputs.size()));
  return build_elementwise<kCombine>(builder);
}

Value build_average(LayerBuilder& builder) {
  return multiply(builder.graph, build_elementwise<add>(builder), 1 / static_cast<double>(builder.inputs.size()));
}

}  // namespace

std::vector<LayerKind> merging_layers() {
  return {{"Concatenate", "concatenate", {&axis_argument()}, build_concatenate, Arity::several},
          {"Add", "add", {}, build_elementwise<add>, Arity::several},
          {"Subtract", "subtract", {}, build_pairwise<subtract>, Arity::several},
          {"Multiply", "multiply", {}, build_elementwise<multiply>, Arity::several},
          {"Divide", "divide", {}, build_pairwise<divide>, Arity::several},
          {"Average", "average", {}, build_average, Arity::several},
          {"Maximum", "maximum", {}, build_elementwise<maximum>, Arity::several},
          {"Minimum", "minimum", {}, build_elementwise<minimum>, Arity::several}};
}

}  // namespace delta::ml
