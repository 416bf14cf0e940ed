// The operators that look at more than one pixel: convolution, pooling, padding and resizing.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/rounding.h"
#include "base/wording.h"
#include "delta/graph/sliding.h"
#include "ml/model/onnx/translation.h"

namespace delta::ml::onnx {
namespace {

using config::Value;

constexpr int64_t kLargestWindow = 1024;

Value pair_of(Extent extent) { return Value::list({extent.rows, extent.columns}); }
Value margins_of(Extent before, Extent after) {
  return Value::list({Value::list({before.rows, after.rows}), Value::list({before.columns, after.columns})});
}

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

Flow zero_padded(Translation& translation, const Flow& image, Extent before, Extent after) {
  if (before == Extent() && after == Extent()) return image;
  const Extent size{image.size.rows + before.rows + after.rows, image.size.columns + before.columns + after.columns};
  Flow result = image.resized(image.channels, size);
  result.is_never_negative = image.is_never_negative;
  return translation.add("ZeroPadding2D", {image}, Value::map({{"padding", margins_of(before, after)}}), result);
}

Flow cropped(Translation& translation, const Flow& image, Extent before, Extent after) {
  if (before == Extent() && after == Extent()) return image;
  const Extent size{image.size.rows - before.rows - after.rows, image.size.columns - before.columns - after.columns};
  return translation.add("Cropping2D", {image}, Value::map({{"cropping", margins_of(before, after)}}),
                         image.resized(image.channels, size));
}

Value filter_arguments(const NodeView& node, const Sliding& window, int64_t filters) {
  return Value::map({{"filters", filters},
                     {"kernel_size", pair_of(window.size)},
                     {"strides", pair_of(window.stride)},
                     {"dilation_rate", pair_of(window.dilation)},
                     {"use_bias", !node.input(2).empty()}});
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
  Value arguments = filter_arguments(node, window, filter.shape[0]);
  arguments["groups"] = node.integer("group", 1);
  const bool is_same = !is_unpadded(window) && is_padded_as_keras(window);
  if (is_same) arguments["padding"] = "same";
  const Flow padded = is_same ? image : zero_padded(translation, image, window.before, window.after);
  Flow result =
      translation.add("Conv2D", {padded}, arguments, image.resized(filter.shape[0], window.output_extent(image.size)));
  give_filter(translation.step(result), node, filter);
  return result;
}

Flow convolve_transposed(Translation& translation, const NodeView& node) {
  const Flow image = translation.image(node);
  const Array filter = filter_of(node);
  if (node.integer("group", 1) != 1 || node.attribute("output_shape") != nullptr ||
      node.text("auto_pad", "").starts_with("SAME")) {
    throw Error("has groups, an output_shape or an auto_pad, which are not supported");
  }
  const Sliding window = window_of(node, {filter.shape[2], filter.shape[3]}, image.size);
  const Extent extra = extent_of(node.integers("output_padding", {0, 0}), 0);
  Value arguments = filter_arguments(node, window, filter.shape[1]);
  arguments["output_padding"] = pair_of(extra);
  Extent size;
  for (const Axis axis : kAxes)
    size[axis] = (image.size[axis] - 1) * window.stride[axis] + window.reach(axis) + extra[axis];
  const Flow whole = translation.add("Conv2DTranspose", {image}, arguments, image.resized(filter.shape[1], size));
  give_filter(translation.step(whole), node, filter);
  return cropped(translation, whole, window.before, window.after);
}

Flow pool(Translation& translation, const NodeView& node) {
  const Flow image = translation.image(node);
  const Sliding window = window_of(node, node.integers("kernel_shape", {}), image.size);
  const bool takes_largest = node.type() == "MaxPool";
  const bool counts_zeros =
      !takes_largest && node.integer("count_include_pad", 0) != 0 && node.integers("pads", Sizes(4)) != Sizes(4);
  const bool is_same = !counts_zeros && !is_unpadded(window) && is_padded_as_keras(window);
  const bool zeros_serve = counts_zeros ? node.integer("ceil_mode", 0) == 0 : takes_largest && image.is_never_negative;
  if (window.dilation != Extent{1, 1} || !(is_same || is_unpadded(window) || zeros_serve)) {
    throw Error("has a dilation or a padding that is not supported");
  }
  Flow result = image.resized(image.channels, window.output_extent(image.size));
  result.is_never_negative = image.is_never_negative;
  return translation.add(takes_largest ? "MaxPooling2D" : "AveragePooling2D",
                         {is_same ? image : zero_padded(translation, image, window.before, window.after)},
                         Value::map({{"pool_size", pair_of(window.size)},
                                     {"strides", pair_of(window.stride)},
                                     {"padding", is_same ? "same" : "valid"}}),
                         result);
}

// The layer always keeps its axes, so that a vector is an image of one pixel.
Flow pool_globally(Translation& translation, const NodeView& node) {
  const Flow image = translation.image(node);
  if (node.type().starts_with("Reduce")) {
    Sizes axes = node.integers("axes", 1, {});
    for (int64_t& axis : axes) axis = static_cast<int64_t>(Array{image.shape}.axis(axis));
    std::ranges::sort(axes);
    if (axes != Sizes{2, 3}) throw Error("is only supported over rows and columns together");
  }
  Flow result = image.resized(image.channels, {1, 1});
  result.is_pooled = true;
  if (node.integer("keepdims", 1) == 0) result.shape.resize(2);
  const bool takes_largest = node.type().find("Max") != std::string::npos;
  return translation.add(takes_largest ? "GlobalMaxPooling2D" : "GlobalAveragePooling2D", {image},
                         Value::map({{"keepdims", true}}), result);
}

Flow pad(Translation& translation, const NodeView& node) {
  const Flow image = translation.image(node);
  const Sizes given = node.constant(1).integers();
  const Sizes axes = node.integers("axes", 3, {0, 1, 2, 3});
  bounded(given, 2 * axes.size(), -kLargestWindow);
  Sizes pads(8);
  for (size_t index = 0; index < given.size(); ++index) {
    pads[Array{image.shape}.axis(axes[index % axes.size()]) + 4 * (index / axes.size())] = given[index];
  }
  const Extent before{pads[2], pads[3]};
  const Extent after{pads[6], pads[7]};
  const std::string mode = node.text("mode", "constant");
  const bool pads_pixels = pads[0] == 0 && pads[1] == 0 && pads[4] == 0 && pads[5] == 0;
  if (pads_pixels && mode == "reflect" && before == after) {
    return translation.add(
        "ReflectionPadding2D", {image}, Value::map({{"padding", Value::list({pads[3], pads[2]})}}),
        image.resized(image.channels, {image.size.rows + 2 * pads[2], image.size.columns + 2 * pads[3]}));
  }
  const std::optional<Array> fill = node.optional_constant(2);
  if (!pads_pixels || mode != "constant" || (fill && fill->scalar() != 0)) {
    throw Error("is only supported for rows and columns, with zeros or an even reflection");
  }
  const auto part = [](Extent extent, int64_t sign) {
    return Extent{std::max<int64_t>(sign * extent.rows, 0), std::max<int64_t>(sign * extent.columns, 0)};
  };
  return cropped(translation, zero_padded(translation, image, part(before, 1), part(after, 1)), part(before, -1),
                 part(after, -1));
}

Extent resized_extent(const NodeView& node, const Flow& image) {
  const std::optional<Array> sizes = node.optional_constant(3);
  const Array given = sizes ? *sizes : node.constant(2);
  const Sizes axes = node.integers("axes", {0, 1, 2, 3});
  if (given.values.size() != axes.size()) throw Error("has sizes that do not fit its input");
  Array shape = Array::of(image.shape);
  for (size_t index = 0; index < axes.size(); ++index) {
    double& size = shape.values[Array{image.shape}.axis(axes[index])];
    size = sizes ? given.values[index] : size * given.values[index];
    if (size != std::floor(size)) throw Error("has a scale that gives no whole number of pixels");
  }
  const Sizes result = shape.integers();
  if (result[1] != image.channels) throw Error("changes the number of channels");
  return {result[2], result[3]};
}

std::string interpolation_of(const NodeView& node) {
  const std::string mode = node.text("mode", "nearest");
  const std::string coordinates = node.text("coordinate_transformation_mode", "half_pixel");
  const std::string rounding = node.text("nearest_mode", "round_prefer_floor");
  const bool is_centred = coordinates == "half_pixel" || coordinates == "pytorch_half_pixel";
  // Enlarged by a whole factor, both of these repeat each pixel.
  const bool repeats = coordinates == "asymmetric" ? rounding == "floor" : is_centred && rounding.starts_with("round");
  if (mode == "nearest" && repeats) return "nearest";
  if (mode == "linear" && node.integer("antialias", 0) == 0 && (is_centred || coordinates == "align_corners")) {
    return is_centred ? "bilinear" : "bilinear_corners";
  }
  throw Error(fmt::format("resizes by '{}' with '{}' coordinates, which is not supported", printable(mode),
                          printable(coordinates)),
              "nearest and bilinear are, as PyTorch writes them");
}

// A size in the file holds for one size of input only. So it is taken as a factor, or as that of an earlier layer.
Flow resize(Translation& translation, const NodeView& node) {
  const Flow image = translation.image(node);
  Flow result = image.resized(image.channels, resized_extent(node, image));
  if (result.size.area() == 1) throw Error("resizes to one pixel", "export the model for a larger size, such as 256");
  if (result.size == image.size) return image;
  result.is_pooled = false;
  const Value method = image.is_pooled ? "bilinear" : interpolation_of(node);
  const Extent factor{result.size.rows / image.size.rows, result.size.columns / image.size.columns};
  const bool is_whole =
      !image.is_pooled && result.size == Extent{image.size.rows * factor.rows, image.size.columns * factor.columns};
  const auto& steps = translation.steps();
  const auto like = std::find_if(steps.rbegin(), steps.rend(), [&](const Translation::Step& step) {
    return step.result.size == result.size && step.kind != "ZeroPadding2D";
  });
  const bool is_by_scale = !node.optional_constant(3);
  // Halving 65 pixels four times gives 5, and the way back is no factor of 13.
  if (is_whole && (is_by_scale || like == steps.rend() || std::has_single_bit(static_cast<uint64_t>(factor.area())))) {
    return translation.add("UpSampling2D", {image}, Value::map({{"interpolation", method}, {"size", pair_of(factor)}}),
                           result);
  }
  if (is_by_scale || like == steps.rend()) {
    throw Error(
        fmt::format("resizes from {} to {}, which is neither by a whole factor nor to the size of an earlier layer",
                    to_string(image.size), to_string(result.size)),
        "if the file has a fixed size, export it for one such as 256 or 512");
  }
  return translation.add("ResizingLike", {image, Flow(like->result)}, Value::map({{"interpolation", method}}), result);
}

}  // namespace

Rules window_rules() {
  return {{"Conv", convolve},
          {"ConvTranspose", convolve_transposed},
          {"MaxPool", pool},
          {"AveragePool", pool},
          {"GlobalAveragePool", pool_globally},
          {"GlobalMaxPool", pool_globally},
          {"ReduceMean", pool_globally},
          {"ReduceMax", pool_globally},
          {"Pad", pad},
          {"Resize", resize}};
}

}  // namespace delta::ml::onnx
