#include "delta/graph/ops/remapping.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/rounding.h"
#include "delta/graph/ops/autodiff.h"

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

}  // namespace

Value pad(Graph& graph, Value image, Extent before, Extent after, Remapping fill) {
  const Extent input = graph.shape(image).extent();
  Extent output;
  for (const Axis axis : kAxes) {
    output[axis] = input[axis] + before[axis] + after[axis];
    const int64_t mirrored = std::max(before[axis], after[axis]) + (fill == Remapping::reflect ? 1 : 0);
    if (output[axis] < 1 || (fill != Remapping::zeros && mirrored > input[axis])) {
      throw Error(fmt::format("needs a larger input than {}", to_string(input)), "use larger tiles");
    }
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
  const Extent output{input.rows * factor.rows, input.columns * factor.columns};
  return graph.add(ops::Remap{Remapping::bilinear, {.stride = factor}, input, output}, {image});
}

Value resize(Graph& graph, Value image, Extent size, Remapping method) {
  return graph.add(ops::Remap{method, {}, graph.shape(image).extent(), size, true}, {image});
}

Value absorb_padding(const Graph& graph, Value image, Sliding& window) {
  const auto* padding = graph.producer<ops::Remap>(image);
  if (padding == nullptr || padding->kind != Remapping::zeros || padding->transposed) return image;
  Sliding padded = window;
  for (const Axis axis : kAxes) {
    const auto [least, most] = std::minmax({padding->window.before[axis], padding->window.after[axis]});
    if (window.before[axis] + window.after[axis] > 0 || least < 0 || most >= window.reach(axis) ||
        padding->output[axis] < window.reach(axis)) {
      return image;
    }
    const int64_t unread = (padding->output[axis] - window.reach(axis)) % window.stride[axis];
    padded.before[axis] = padding->window.before[axis];
    padded.after[axis] = std::max<int64_t>(padding->window.after[axis] - unread, 0);
  }
  window = padded;
  return graph.node(image.node).inputs[0];
}

namespace ops {

AxisMap Remap::map(Axis axis) const {
  AxisMap forward =
      kind == Remapping::average ? sliding_map(window, axis, input[axis], output[axis]) : AxisMap(output[axis]);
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

void Remap::attributes(Attributes& field) {
  field("kind", kind,
        std::array<std::string_view, 7>{"zeros", "reflect", "symmetric", "average", "bilinear", "nearest",
                                        "bilinear_corners"});
  window.attributes(field);
  field("input", input);
  field("output", output);
  field("to_fixed_size", to_fixed_size);
  field("transposed", transposed);
}

Types Remap::output_types(const Types& inputs) const {
  require(inputs.size() == 1 && is_image(inputs[0]) && inputs[0].shape.extent() == (transposed ? output : input),
          "one image", inputs);
  const Shape& image = inputs[0].shape;
  return {{Shape::image(image.batch(), transposed ? input : output, image.channels()), inputs[0].dtype}};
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
  const Extent factor = window.stride;
  return {WindowRule::Kind::transposed,
          {.size = {2 * factor.rows, 2 * factor.columns},
           .stride = factor,
           .before = {factor.rows / 2, factor.columns / 2}}};
}

}  // namespace ops
}  // namespace delta
