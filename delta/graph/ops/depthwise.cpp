#include "delta/graph/ops/depthwise.h"

#include "delta/graph/ops/autodiff.h"
#include "delta/graph/ops/remapping.h"

namespace delta {

Value depthwise_conv(Graph& graph, Value image, Value filter, const ConvOptions& options) {
  Sliding window{{graph.shape(filter)[0], graph.shape(filter)[1]}, options.stride, options.dilation};
  window = window.padded(options.padding, graph.shape(image).extent());
  image = absorb_padding(graph, image, window);
  return graph.add(ops::Depthwise{window, graph.shape(image).extent()}, {image, filter});
}

namespace ops {
namespace {

TensorType filter_type(const Sliding& window, const TensorType& image) {
  return {{window.size.rows, window.size.columns, image.shape.channels(), 1}, image.dtype};
}

double multiply_add_flops(const Sliding& window, const TensorType& positions) {
  return 2 * static_cast<double>(positions.shape.elements()) * static_cast<double>(window.size.area());
}

}  // namespace

void Depthwise::attributes(Attributes& field) {
  window.attributes(field);
  field("input", input);
  field("transposed", transposed);
}

Types Depthwise::output_types(const Types& inputs) const {
  const Extent output = window.output_extent(input);
  require(inputs.size() == 2 && is_image(inputs[0]) && inputs[1] == filter_type(window, inputs[0]) &&
              inputs[0].shape.extent() == (transposed ? output : input),
          "an image and a filter for each of its channels", inputs);
  const Shape& image = inputs[0].shape;
  return {{Shape::image(image.batch(), transposed ? input : output, image.channels()), inputs[0].dtype}};
}

void Depthwise::backward(Backward& pass) const {
  const Value incoming = pass.incoming();
  const Value image = pass.input(0);
  pass.give(1, pass.graph.add(DepthwiseFilterGradient{window},
                              {transposed ? incoming : image, transposed ? image : incoming}));
  pass.give(0, pass.graph.add(Depthwise{window, input, !transposed}, {incoming, pass.input(1)}));
}

double Depthwise::flops(const Types& inputs, const Types& outputs) const {
  return multiply_add_flops(window, transposed ? inputs[0] : outputs[0]);
}

Types DepthwiseFilterGradient::output_types(const Types& inputs) const {
  require(inputs.size() == 2 && is_image(inputs[0]) &&
              Depthwise{window, inputs[0].shape.extent()}.output_types(
                  {inputs[0], filter_type(window, inputs[0])})[0] == inputs[1],
          "a convolution's input and output", inputs);
  return {filter_type(window, inputs[0])};
}

double DepthwiseFilterGradient::flops(const Types& inputs, const Types&) const {
  return multiply_add_flops(window, inputs[1]);
}

}  // namespace ops
}  // namespace delta
