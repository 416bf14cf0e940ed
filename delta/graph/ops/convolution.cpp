#include "delta/graph/ops/convolution.h"

#include <algorithm>

#include "delta/graph/ops/autodiff.h"
#include "delta/graph/ops/remapping.h"

namespace delta {
namespace {

Extent filter_extent(const Shape& filter) { return {filter[0], filter[1]}; }

void require_image_and_filter(const Types& inputs, const Sliding& window, size_t channel_axis) {
  require(inputs.size() == 2 && is_image(inputs[0]) && is_image(inputs[1]) && inputs[0].dtype == inputs[1].dtype &&
              filter_extent(inputs[1].shape) == window.size &&
              inputs[1].shape[channel_axis] == inputs[0].shape.channels(),
          "an image and a filter for its channels", inputs);
}

double multiply_add_flops(const TensorType& positions, const TensorType& filter) {
  return 2 * static_cast<double>(positions.shape.pixels()) * static_cast<double>(filter.shape.elements());
}

}  // namespace

Value conv(Graph& graph, Value image, Value filter, const ConvOptions& options) {
  Sliding window{filter_extent(graph.shape(filter)), options.stride, options.dilation};
  window = window.padded(options.padding, graph.shape(image).extent());
  image = absorb_padding(graph, image, window);
  return graph.add(ops::Conv{window}, {image, filter});
}

Value conv_transpose(Graph& graph, Value image, Value filter, const ConvOptions& options,
                     std::optional<Extent> output_padding) {
  const Sliding window{filter_extent(graph.shape(filter)), options.stride, options.dilation};
  Extent output = graph.shape(image).extent();
  for (const Axis axis : kAxes) {
    output[axis] *= window.stride[axis];
    const int64_t overhang = window.reach(axis) - window.stride[axis];
    if (output_padding) {
      output[axis] +=
          overhang + (*output_padding)[axis] - (options.padding == Padding::same ? window.reach(axis) / 2 * 2 : 0);
    } else if (options.padding == Padding::valid) {
      output[axis] += std::max<int64_t>(overhang, 0);
    }
  }
  return graph.add(ops::ConvTranspose{window.padded(options.padding, output), output}, {image, filter});
}

namespace ops {

Types Conv::output_types(const Types& inputs) const {
  require_image_and_filter(inputs, window, 2);
  const Shape& image = inputs[0].shape;
  return {{Shape::image(image.batch(), window.output_extent(image.extent()), inputs[1].shape[3]), inputs[0].dtype}};
}

void Conv::backward(Backward& pass) const {
  Graph& graph = pass.graph;
  const Value incoming = pass.incoming();
  pass.give(1, graph.add(ConvFilterGradient{window}, {pass.input(0), incoming}));
  pass.give(0, graph.add(ConvTranspose{window, graph.shape(pass.input(0)).extent()}, {incoming, pass.input(1)}));
}

double Conv::flops(const Types& inputs, const Types& outputs) const {
  return multiply_add_flops(outputs[0], inputs[1]);
}

void ConvTranspose::attributes(Attributes& field) {
  window.attributes(field);
  field("output", output);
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

double ConvTranspose::flops(const Types& inputs, const Types&) const {
  return multiply_add_flops(inputs[0], inputs[1]);
}

Types ConvFilterGradient::output_types(const Types& inputs) const {
  require(inputs.size() == 2 && is_image(inputs[0]) && is_image(inputs[1]) && inputs[0].dtype == inputs[1].dtype &&
              inputs[0].shape.batch() == inputs[1].shape.batch() &&
              window.output_extent(inputs[0].shape.extent()) == inputs[1].shape.extent(),
          "a convolution's input and output", inputs);
  return {{{window.size.rows, window.size.columns, inputs[0].shape.channels(), inputs[1].shape.channels()},
           inputs[0].dtype}};
}

double ConvFilterGradient::flops(const Types& inputs, const Types& outputs) const {
  return multiply_add_flops(inputs[1], outputs[0]);
}

}  // namespace ops
}  // namespace delta
