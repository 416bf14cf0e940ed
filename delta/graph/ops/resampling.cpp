#include "delta/graph/ops/resampling.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/rounding.h"
#include "delta/graph/ops/pointwise.h"

namespace delta {
namespace {

std::vector<AxisTap> padded_taps(Remapping fill, int64_t position, int64_t inputs) {
  if (position >= 0 && position < inputs) return {{position}};
  if (fill == Remapping::zeros) return {};
  const int64_t edge = fill == Remapping::symmetric ? 1 : 0;
  return {{position < 0 ? -position - edge : 2 * (inputs - 1) - position + edge}};
}

// In whole numbers, so that a window of a scene gets exactly the weights that the whole scene would.
std::vector<AxisTap> resized_taps(Remapping method, int64_t position, int64_t inputs, int64_t outputs) {
  const int64_t centre = (2 * position + 1) * inputs;  // in input pixels, times 2 * outputs
  if (method == Remapping::nearest) return {{centre / (2 * outputs)}};
  const bool by_corners = method == Remapping::bilinear_corners;
  const int64_t place = by_corners ? position * (inputs - 1) : centre - outputs;
  const int64_t per_pixel = by_corners ? std::max<int64_t>(outputs - 1, 1) : 2 * outputs;
  const int64_t lower = floor_div(place, per_pixel);
  const double share = static_cast<double>(place - lower * per_pixel) / static_cast<double>(per_pixel);
  if (lower < 0 || lower + 1 >= inputs || share == 0) return {{std::max<int64_t>(lower, 0)}};
  return {{lower, 0, 1 - share}, {lower + 1, 1, share}};
}

Extent image_extent(const Types& inputs) {
  require(inputs.size() == 1 && is_image(inputs[0]), "one image", inputs);
  return inputs[0].shape.extent();
}

}  // namespace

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

Value pad(Graph& graph, Value image, Extent before, Extent after, Remapping fill) {
  const Extent input = graph.shape(image).extent();
  const Extent output = input + before + after;
  const Extent mirrored = max(before, after) + (fill == Remapping::reflect ? 1 : 0);
  if (!fits_in({1, 1}, output) || (fill != Remapping::zeros && !fits_in(mirrored, input))) {
    throw Error(fmt::format("needs a larger input than {}", to_string(input)), "use larger tiles");
  }
  return graph.add(ops::Remap{fill, {.before = before, .after = after}, input, output}, {image});
}

Value average_pool(Graph& graph, Value image, Extent size, Extent stride, Padding padding) {
  const Extent input = graph.shape(image).extent();
  const Sliding window = Sliding{size, stride}.padded(padding, input);
  return graph.add(ops::Remap{Remapping::average, window, input, window.output_extent(input)}, {image});
}

Value up_sample_bilinear(Graph& graph, Value image, Extent factor) {
  const Extent input = graph.shape(image).extent();
  return graph.add(ops::Remap{Remapping::bilinear, {.stride = factor}, input, input * factor}, {image});
}

Value resize(Graph& graph, Value image, Extent size, Remapping method) {
  return graph.add(ops::Remap{method, {}, graph.shape(image).extent(), size, true}, {image});
}

Value absorb_padding(const Graph& graph, Value image, Sliding& window) {
  const auto* padding = graph.producer<ops::Remap>(image);
  if (padding == nullptr || padding->kind != Remapping::zeros || padding->transposed) return image;
  const Sliding& amounts = padding->window;
  if (window.before + window.after != Extent{} || !fits_in({}, min(amounts.before, amounts.after)) ||
      !fits_in(max(amounts.before, amounts.after) + 1, window.reach()) || !fits_in(window.reach(), padding->output)) {
    return image;
  }
  const Extent room = padding->output - window.reach();
  const Extent unread = room - room / window.stride * window.stride;
  window.before = amounts.before;
  window.after = max(amounts.after - unread, {});
  return graph.node(image.node).inputs[0];
}

Value concatenate(Graph& graph, std::vector<Value> images) { return graph.add(ops::Concatenate{}, std::move(images)); }

std::vector<Value> split(Graph& graph, Value image, const std::vector<int64_t>& channels) {
  return graph.add_several(ops::Split{channels}, {image});
}

namespace ops {

Types MaxPool::output_types(const Types& inputs) const {
  const Extent extent = image_extent(inputs);
  require(window.dilation == Extent{1, 1} && fits_in(max(window.before, window.after) + 1, window.size),
          "an undilated window that always meets the image", inputs);
  return {inputs[0].with_extent(window.output_extent(extent))};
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
  return {inputs[0].with_extent(extent * factor)};
}

void UpSample::backward(Backward& pass) const {
  pass.give(0, pass.graph.add(UpSampleGradient{factor}, {pass.incoming()}));
}

Types UpSampleGradient::output_types(const Types& inputs) const {
  const Extent extent = image_extent(inputs);
  const Extent blocks = Sliding{factor, factor}.output_extent(extent);
  require(blocks.area() * factor.area() == extent.area(), "whole blocks of " + to_string(factor), inputs);
  return {inputs[0].with_extent(blocks)};
}

AxisMap Remap::map(Axis axis) const {
  AxisMap forward = kind == Remapping::average ? sliding_map(window, axis, input, output) : AxisMap(output[axis]);
  for (int64_t position = 0; position < output[axis]; ++position) {
    std::vector<AxisTap>& taps = forward[position];
    if (kind == Remapping::average) {
      for (AxisTap& tap : taps) tap.weight = 1 / static_cast<double>(taps.size());
    } else if (kind >= Remapping::bilinear) {
      taps = resized_taps(kind, position, input[axis], output[axis]);
    } else {
      taps = padded_taps(kind, position - window.before[axis], input[axis]);
    }
  }
  return transposed ? transpose(forward, input[axis]) : forward;
}

Attributes Remap::attributes() const {
  const Attributes name("kind", kind,
                        {"zeros", "reflect", "symmetric", "average", "bilinear", "nearest", "bilinear_corners"});
  return {name,
          window.attributes(),
          {"input", input},
          {"output", output},
          {"to_fixed_size", to_fixed_size},
          {"transposed", transposed}};
}

Types Remap::output_types(const Types& inputs) const {
  require(inputs.size() == 1 && is_image(inputs[0]) && inputs[0].shape.extent() == (transposed ? output : input),
          "one image", inputs);
  return {inputs[0].with_extent(transposed ? input : output)};
}

void Remap::backward(Backward& pass) const {
  Remap opposite = *this;
  opposite.transposed = !transposed;
  pass.give(0, pass.graph.add(opposite, {pass.incoming()}));
}

// Mirrored pixels need no rule of their own: a window at the scene's border holds them.
WindowRule Remap::window_rule() const {
  if (to_fixed_size || transposed) return {};
  if (kind != Remapping::bilinear) return {WindowRule::Kind::sliding, window};
  return {WindowRule::Kind::transposed,
          {.size = window.stride * 2, .stride = window.stride, .before = window.stride / 2}};
}

Types Concatenate::output_types(const Types& inputs) const {
  require(!inputs.empty(), "images", inputs);
  int64_t channels = 0;
  for (const TensorType& part : inputs) {
    require(is_image(part) && part.with_channels(1) == inputs[0].with_channels(1), "inputs of one size", inputs);
    channels += part.shape.channels();
  }
  return {inputs[0].with_channels(channels)};
}

void Concatenate::backward(Backward& pass) const {
  std::vector<int64_t> channels;
  for (const TensorType& part : pass.input_types()) channels.push_back(part.shape.channels());
  pass.give_each(split(pass.graph, pass.incoming(), channels));
}

Types Split::output_types(const Types& inputs) const {
  require(inputs.size() == 1 && is_image(inputs[0]) &&
              std::accumulate(channels.begin(), channels.end(), int64_t{0}) == inputs[0].shape.channels(),
          "one image with as many channels as the parts", inputs);
  Types parts;
  for (const int64_t count : channels) parts.push_back(inputs[0].with_channels(count));
  return parts;
}

void Split::backward(Backward& pass) const { pass.give(0, concatenate(pass.graph, pass.all_incoming())); }

}  // namespace ops
}  // namespace delta
