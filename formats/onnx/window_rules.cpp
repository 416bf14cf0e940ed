// The operators that look at more than one pixel: convolution, pooling and padding.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/rounding.h"
#include "delta/graph/sliding.h"
#include "formats/onnx/translation.h"

namespace delta::ml::onnx {
namespace {

using config::Value;

constexpr int64_t kLargestWindow = 1024;

Sizes bounded(const Sizes& numbers, size_t count, int64_t least) {
  if (numbers.empty() || numbers.size() != count) throw Error("is not two-dimensional");
  if (std::ranges::min(numbers) < least || std::ranges::max(numbers) > kLargestWindow) {
    throw Error("has a size, stride or padding that is out of range");
  }
  return numbers;
}

Extent extent_of(const Sizes& numbers, int64_t least = 1) { return {bounded(numbers, 2, least)[0], numbers[1]}; }

Sliding window_of(const NodeView& node, const Sizes& size, Extent input) {
  const Sizes pads = bounded(node.integers("pads", {0, 0, 0, 0}), 4, 0);
  Sliding window{extent_of(size),
                 extent_of(node.integers("strides", {1, 1})),
                 extent_of(node.integers("dilations", {1, 1})),
                 {pads[0], pads[1]},
                 {pads[2], pads[3]}};
  const std::string automatic = node.text("auto_pad", "NOTSET");
  if (automatic.starts_with("SAME")) window = window.padded(Padding::same, input);
  if (automatic == "SAME_LOWER") std::swap(window.before, window.after);
  for (const Axis axis : kAxes) {
    // The sizes of deeper layers could not be told apart.
    if (input[axis] == 1 && window.stride[axis] > 1) {
      throw Error("halves an image of one pixel", "export the model for a larger size, such as 256");
    }
  }
  return window;
}

// With ceil_mode, a last window may reach past the padding if it starts on a pixel.
Sliding with_ceiling(const NodeView& node, Sliding window, Extent input) {
  for (const Axis axis : kAxes) {
    const int64_t spare = input[axis] + window.before[axis] + window.after[axis] - window.reach(axis);
    const int64_t last = round_up(std::max<int64_t>(spare, 0), window.stride[axis]);
    if (node.integer("ceil_mode", 0) != 0 && last < input[axis] + window.before[axis])
      window.after[axis] += last - spare;
  }
  return window;
}

bool is_unpadded(const Sliding& window) { return window.before == Extent() && window.after == Extent(); }

// On any multiple of the stride, which is all that a network is given.
bool is_padded_as_keras(const Sliding& window) {
  const Sliding same = window.padded(Padding::same, window.stride);
  return same.before == window.before && same.after == window.after;
}

Flow with_margins(Translation& translation, const std::string& kind, const Flow& image, Extent before, Extent after) {
  if (before == Extent() && after == Extent()) return image;
  const bool crops = kind == "Cropping2D";
  const Value margins =
      Value::list({Value::list({before.rows, after.rows}), Value::list({before.columns, after.columns})});
  Flow result = image.resized(image.channels, image.size + (before + after) * (crops ? -1 : 1));
  result.is_never_negative = image.is_never_negative;
  return translation.add(kind, {image}, {{crops ? "cropping" : "padding", margins}}, result);
}

Flow zero_padded(Translation& translation, const Flow& image, Extent before, Extent after) {
  return with_margins(translation, "ZeroPadding2D", image, before, after);
}

Arguments filter_arguments(const NodeView& node, const Sliding& window, int64_t filters) {
  return {{"filters", filters},
          {"kernel_size", pair_value(window.size)},
          {"strides", pair_value(window.stride)},
          {"dilation_rate", pair_value(window.dilation)},
          {"use_bias", !node.input(2).empty()}};
}

// For both kinds of convolution, Keras's order of the axes is this permutation of ONNX's.
void give_filter(Translation::Step& step, const NodeView& node, const Array& filter) {
  step.weights["kernel"] = weight_of(filter.transposed({2, 3, 1, 0}));
  if (!node.input(2).empty()) step.weights["bias"] = weight_of(node.constant(2));
}

Array filter_of(const NodeView& node) {
  Array filter = node.constant(1);
  if (filter.shape.size() != 4) throw Error("is not two-dimensional");
  return filter;
}

Flow convolve(Translation& translation, const NodeView& node) {
  const Flow image = translation.image(node);
  const Array filter = filter_of(node);
  const Sliding window = window_of(node, {filter.shape[2], filter.shape[3]}, image.size);
  Arguments arguments = filter_arguments(node, window, filter.shape[0]);
  arguments.push_back({"groups", node.integer("group", 1)});
  const bool is_same = !is_unpadded(window) && is_padded_as_keras(window);
  if (is_same) arguments.push_back({"padding", "same"});
  const Flow padded = is_same ? image : zero_padded(translation, image, window.before, window.after);
  Flow result =
      translation.add("Conv2D", {padded}, arguments, image.resized(filter.shape[0], window.output_extent(image.size)));
  give_filter(translation.step(result), node, filter);
  return result;
}

Flow convolve_transposed(Translation& translation, const NodeView& node) {
  const Flow image = translation.image(node);
  const Array filter = filter_of(node);
  if (node.integer("group", 1) != 1 || node.attribute("output_shape") != nullptr) {
    throw Error("has groups or an output_shape, which are not supported");
  }
  // SAME crops what the convolution that this undoes would pad.
  const Extent stride = extent_of(node.integers("strides", {1, 1}));
  const Sliding window = window_of(node, {filter.shape[2], filter.shape[3]}, image.size * stride);
  const Extent extra = extent_of(node.integers("output_padding", {0, 0}), 0);
  if (extra != Extent() && node.text("auto_pad", "").starts_with("SAME")) {
    throw Error("has both an auto_pad and an output_padding, which is not supported");
  }
  Arguments arguments = filter_arguments(node, window, filter.shape[1]);
  arguments.push_back({"output_padding", pair_value(extra)});
  Extent size;
  for (const Axis axis : kAxes)
    size[axis] = (image.size[axis] - 1) * window.stride[axis] + window.reach(axis) + extra[axis];
  const Flow whole = translation.add("Conv2DTranspose", {image}, arguments, image.resized(filter.shape[1], size));
  give_filter(translation.step(whole), node, filter);
  return cropped(translation, whole, window.before, window.after);
}

Flow pooled(Translation& translation, const char* kind, const Flow& image, const Sliding& window, Extent size,
            bool is_same = false) {
  Flow result = image.resized(image.channels, size);
  result.is_never_negative = image.is_never_negative;
  return translation.add(kind, {image},
                         {{"pool_size", pair_value(window.size)},
                          {"strides", pair_value(window.stride)},
                          {"padding", is_same ? "same" : "valid"}},
                         result);
}

Sliding pooling_window(const NodeView& node, const Flow& image) {
  const Sliding window = window_of(node, node.integers("kernel_shape", {}), image.size);
  for (const Axis axis : kAxes) {
    if (window.dilation[axis] > 1 || std::max(window.before[axis], window.after[axis]) >= window.size[axis]) {
      throw Error("has a dilation or a padding that is not supported");
    }
  }
  return with_ceiling(node, window, image.size);
}

// A copy of the edge, or a zero beside values that are never negative, is never larger than all of a window's pixels.
Flow pool_largest(Translation& translation, const NodeView& node) {
  const Flow image = translation.image(node);
  const Sliding window = pooling_window(node, image);
  const bool is_same = !is_unpadded(window) && is_padded_as_keras(window);
  const auto extend = image.is_never_negative ? zero_padded : edge_padded;
  return pooled(translation, "MaxPooling2D", is_same ? image : extend(translation, image, window.before, window.after),
                window, window.output_extent(image.size), is_same);
}

Flow pool_means(Translation& translation, const NodeView& node) {
  const Flow image = translation.image(node);
  const Sliding window = pooling_window(node, image);
  const Extent size = window.output_extent(image.size);
  // What ceil_mode adds to the padding never counts.
  const Sliding counted = node.integer("count_include_pad", 0) != 0
                              ? window_of(node, {window.size.rows, window.size.columns}, image.size)
                              : Sliding();
  if (is_unpadded(counted) && !is_unpadded(window) && is_padded_as_keras(window)) {
    return pooled(translation, "AveragePooling2D", image, window, size, true);
  }
  const auto mean_with_zeros = [&](const Flow& values, const Sliding& done) {
    const Flow padded = zero_padded(translation, values, window.before - done.before, window.after - done.after);
    return pooled(translation, "AveragePooling2D", padded, window, size);
  };
  const Flow means = mean_with_zeros(image, {});
  if (counted.before == window.before && counted.after == window.after) return means;
  // The same mean of ones is the share of each window that counts.
  const Flow ones = rescaled(translation, zero_padded(translation, image, counted.before, counted.after), {0}, {1});
  return translation.add("Divide", {means, mean_with_zeros(ones, counted)});
}

// The layer mirrors as much on both sides.
Flow reflected(Translation& translation, const Flow& image, Extent before, Extent after) {
  const Extent most = max(before, after);
  const Flow whole =
      translation.add("ReflectionPadding2D", {image}, {{"padding", Value::list({most.columns, most.rows})}},
                      image.resized(image.channels, image.size + most * 2));
  return cropped(translation, whole, most - before, most - after);
}

Flow pad(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  const Sizes given = node.integers("pads", 1, {});
  const Sizes axes = node.integers("axes", 3, first_axes(flow.axes.size()));
  bounded(given, 2 * axes.size(), -kLargestWindow);
  std::array<Extent, 2> added;  // before and after
  std::array<Extent, 2> removed;
  for (size_t index = 0; index < given.size(); ++index) {
    const char letter = flow.axes[flow.place(axes[index % axes.size()])];
    if (given[index] == 0) continue;
    if (letter != 'h' && letter != 'w') throw Error("is only supported for rows and columns");
    (given[index] > 0 ? added : removed)[index / axes.size()][letter == 'h' ? Axis::rows : Axis::columns] =
        std::abs(given[index]);
  }
  const Flow image = cropped(translation, flow, removed[0], removed[1]);
  const std::string mode = node.text("mode", "constant");
  if (mode == "reflect") return reflected(translation, image, added[0], added[1]);
  if (mode == "edge") return edge_padded(translation, image, added[0], added[1]);
  const std::optional<Array> listed = node.optional_constant(2);
  const double fill = listed ? listed->scalar() : node.number("value", 0);
  // A distant fill would round the values away.
  if (mode != "constant" || !(std::abs(fill) <= 255)) {
    throw Error("is only supported with a small constant, a reflection or a repeated edge");
  }
  const Flow padded = zero_padded(translation, rescaled(translation, image, {1}, {-fill}), added[0], added[1]);
  return rescaled(translation, padded, {1}, {fill});
}

}  // namespace

Flow cropped(Translation& translation, const Flow& image, Extent before, Extent after) {
  return with_margins(translation, "Cropping2D", image, before, after);
}

Flow edge_padded(Translation& translation, const Flow& image, Extent before, Extent after) {
  return with_margins(translation, "EdgePadding2D", image, before, after);
}

Rules window_rules() {
  return {{convolve, {"Conv"}},
          {convolve_transposed, {"ConvTranspose"}},
          {pool_largest, {"MaxPool"}},
          {pool_means, {"AveragePool"}},
          {pad, {"Pad"}}};
}

}  // namespace delta::ml::onnx
