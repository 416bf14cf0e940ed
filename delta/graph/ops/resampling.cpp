#include "delta/graph/ops/resampling.h"

#include "delta/graph/ops/activation.h"
#include "delta/graph/ops/autodiff.h"
#include "delta/graph/ops/remapping.h"

namespace delta {

Value max_pool(Graph& graph, Value image, Extent size, Extent stride, Padding padding) {
  const Sliding window = Sliding{size, stride}.padded(padding, graph.shape(image).extent());
  Sliding padded = window;
  const Value source = absorb_padding(graph, image, padded);
  // After a ReLU, a zero in the padding is never larger than a pixel.
  const auto* function = graph.producer<ops::Unary>(source);
  if (function != nullptr && function->function == Function::relu) return graph.add(ops::MaxPool{padded}, {source});
  return graph.add(ops::MaxPool{window}, {image});
}

Value up_sample(Graph& graph, Value image, Extent factor) { return graph.add(ops::UpSample{factor}, {image}); }

namespace ops {
namespace {

Extent image_extent(const Types& inputs) {
  require(inputs.size() == 1 && is_image(inputs[0]), "one image", inputs);
  return inputs[0].shape.extent();
}

Types resized(const TensorType& image, Extent extent) {
  return {{Shape::image(image.shape.batch(), extent, image.shape.channels()), image.dtype}};
}

}  // namespace

Types MaxPool::output_types(const Types& inputs) const {
  const Extent extent = image_extent(inputs);
  for (const Axis axis : kAxes) {
    require(
        window.dilation[axis] == 1 && window.before[axis] < window.size[axis] && window.after[axis] < window.size[axis],
        "an undilated window that always meets the image", inputs);
  }
  return resized(inputs[0], window.output_extent(extent));
}

void MaxPool::backward(Backward& pass) const {
  pass.give(0, pass.graph.add(MaxPoolGradient{window}, {pass.incoming(), pass.input(0)}));
}

Types MaxPoolGradient::output_types(const Types& inputs) const {
  require(inputs.size() == 2 && MaxPool{window}.output_types({inputs[1]})[0] == inputs[0],
          "a pooling's output and input", inputs);
  return {inputs[1]};
}

Types UpSample::output_types(const Types& inputs) const {
  const Extent extent = image_extent(inputs);
  return resized(inputs[0], {extent.rows * factor.rows, extent.columns * factor.columns});
}

void UpSample::backward(Backward& pass) const {
  pass.give(0, pass.graph.add(UpSampleGradient{factor}, {pass.incoming()}));
}

Types UpSampleGradient::output_types(const Types& inputs) const {
  const Extent extent = image_extent(inputs);
  const Extent blocks = Sliding{factor, factor}.output_extent(extent);
  require(blocks.area() * factor.area() == extent.area(), "whole blocks of " + to_string(factor), inputs);
  return resized(inputs[0], blocks);
}

}  // namespace ops
}  // namespace delta
