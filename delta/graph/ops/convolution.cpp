#include "delta/graph/ops/convolution.h"

#include "delta/graph/ops/resampling.h"

namespace delta {
namespace {

Extent filter_extent(const Shape& filter) { return {filter[0], filter[1]}; }

void require_image_and_filter(const Types& inputs, const Sliding& window, size_t channel_axis) {
  require(inputs.size() == 2 && is_image(inputs[0]) && is_image(inputs[1]) && inputs[0].dtype == inputs[1].dtype &&
              filter_extent(inputs[1].shape) == window.size &&
              inputs[1].shape[channel_axis] == inputs[0].shape.channels(),
          "an image and a filter for its channels", inputs);
}

TensorType depthwise_filter(const Sliding& window, const TensorType& image) {
  return {{window.size.rows, window.size.columns, image.shape.channels(), 1}, image.dtype};
}

Sliding window_over(Extent image, const Shape& filter, const ConvOptions& options) {
  return Sliding{filter_extent(filter), options.stride, options.dilation}.padded(options.padding, image);
}

}  // namespace

Value conv(Graph& graph, Value image, Value filter, const ConvOptions& options) {
  Sliding window = window_over(graph.shape(image).extent(), graph.shape(filter), options);
  image = absorb_padding(graph, image, window);
  return graph.add(ops::Conv{window}, {image, filter});
}

Value conv_transpose(Graph& graph, Value image, Value filter, const ConvOptions& options,
                     std::optional<Extent> output_padding) {
  const Sliding window{filter_extent(graph.shape(filter)), options.stride, options.dilation};
  const Extent overhang = window.reach() - window.stride;
  Extent output = graph.shape(image).extent() * window.stride;
  if (output_padding) {
    output = output + overhang + *output_padding - window.reach() / 2 * (options.padding == Padding::same ? 2 : 0);
  } else if (options.padding == Padding::valid) {
    output = output + max(overhang, {});
  }
  return graph.add(ops::ConvTranspose{window.padded(options.padding, output), output}, {image, filter});
}

Value depthwise_conv(Graph& graph, Value image, Value filter, const ConvOptions& options) {
  Sliding window = window_over(graph.shape(image).extent(), graph.shape(filter), options);
  image = absorb_padding(graph, image, window);
  return graph.add(ops::Depthwise{window, graph.shape(image).extent()}, {image, filter});
}

namespace ops {

Types Conv::output_types(const Types& inputs) const {
  require_image_and_filter(inputs, window, 2);
  const Shape& image = inputs[0].shape;
  return {{Shape::image(image.batch(), window.output_extent(image.extent()), inputs[1].shape[3]), inputs[0].dtype}};
}

void Conv::backward(Backward& pass) const {
  const Value incoming = pass.incoming();
  pass.give(1, pass.graph.add(ConvFilterGradient{window}, {pass.input(0), incoming}));
  pass.give(0, pass.graph.add(ConvTranspose{window, pass.input_types()[0].shape.extent()}, {incoming, pass.input(1)}));
}

Types ConvTranspose::output_types(const Types& inputs) const {
  require_image_and_filter(inputs, window, 3);
  const Shape& image = inputs[0].shape;
  require(window.output_extent(output) == image.extent(), "an image that " + to_string(output) + " convolves to",
          inputs);
  return {{Shape::image(image.batch(), output, inputs[1].shape[2]), inputs[0].dtype}};
}

void ConvTranspose::backward(Backward& pass) const {
  const Value incoming = pass.incoming();
  pass.give(1, pass.graph.add(ConvFilterGradient{window}, {incoming, pass.input(0)}));
  pass.give(0, pass.graph.add(Conv{window}, {incoming, pass.input(1)}));
}

Types ConvFilterGradient::output_types(const Types& inputs) const {
  require(inputs.size() == 2 && is_image(inputs[0]) && is_image(inputs[1]) && inputs[0].dtype == inputs[1].dtype &&
              inputs[0].shape.batch() == inputs[1].shape.batch() &&
              window.output_extent(inputs[0].shape.extent()) == inputs[1].shape.extent(),
          "a convolution's input and output", inputs);
  return {{{window.size.rows, window.size.columns, inputs[0].shape.channels(), inputs[1].shape.channels()},
           inputs[0].dtype}};
}

Types Depthwise::output_types(const Types& inputs) const {
  const Extent output = window.output_extent(input);
  require(inputs.size() == 2 && is_image(inputs[0]) && inputs[1] == depthwise_filter(window, inputs[0]) &&
              inputs[0].shape.extent() == (transposed ? output : input),
          "an image and a filter for each of its channels", inputs);
  return {inputs[0].with_extent(transposed ? input : output)};
}

void Depthwise::backward(Backward& pass) const {
  const Value incoming = pass.incoming();
  const Value image = pass.input(0);
  pass.give(1, pass.graph.add(DepthwiseFilterGradient{window},
                              {transposed ? incoming : image, transposed ? image : incoming}));
  pass.give(0, pass.graph.add(Depthwise{window, input, !transposed}, {incoming, pass.input(1)}));
}

Types DepthwiseFilterGradient::output_types(const Types& inputs) const {
  require(inputs.size() == 2 && is_image(inputs[0]) &&
              inputs[0].with_extent(window.output_extent(inputs[0].shape.extent())) == inputs[1],
          "a convolution's input and output", inputs);
  return {depthwise_filter(window, inputs[0])};
}

}  // namespace ops
}  // namespace delta
