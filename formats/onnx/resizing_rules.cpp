// Resize, and the Upsample of opsets before 10.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <string>

#include "base/wording.h"
#include "formats/onnx/translation.h"

namespace delta::ml::onnx {
namespace {

// Output pixel i lies on input pixel i / factor, as in TensorFlow 1 and before opset 11.
constexpr const char* kFromCorner = "bilinear_from_corner";

Array scales_of(const NodeView& node) {
  const auto* listed = node.attribute("scales");
  if (listed != nullptr) return {{listed->floats_size()}, {listed->floats().begin(), listed->floats().end()}};
  return node.constant(node.opset() < 11 ? 1 : 2);
}

Extent resized_extent(const NodeView& node, const Flow& image) {
  const std::optional<Array> sizes = node.optional_constant(3);
  const Array given = sizes ? *sizes : scales_of(node);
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

std::string interpolation_of(const NodeView& node, Extent factor) {
  const std::string mode = node.text("mode", "nearest");
  const std::string coordinates =
      node.text("coordinate_transformation_mode", node.opset() < 11 ? "asymmetric" : "half_pixel");
  const std::string rounding = node.text("nearest_mode", node.opset() < 11 ? "floor" : "round_prefer_floor");
  const bool is_centred = coordinates.starts_with("half_pixel") || coordinates == "pytorch_half_pixel";
  // Enlarged by a whole factor, all of these repeat each pixel.
  const bool rounds_down =
      rounding == "floor" || (rounding == "round_prefer_floor" && std::max(factor.rows, factor.columns) == 2);
  const bool repeats = coordinates == "asymmetric"             ? rounds_down
                       : coordinates == "tf_half_pixel_for_nn" ? rounding == "floor"
                                                               : is_centred && rounding.starts_with("round");
  if (mode == "linear" && coordinates == "asymmetric") return kFromCorner;
  if (mode == "nearest" && repeats) return "nearest";
  if (mode == "linear" && node.integer("antialias", 0) == 0 && (is_centred || coordinates == "align_corners")) {
    return is_centred ? "bilinear" : "bilinear_corners";
  }
  throw Error(fmt::format("resizes by '{}' with '{}' coordinates, which is not supported", printable(mode),
                          printable(coordinates)),
              "nearest and bilinear are, as PyTorch writes them");
}

// The mean of `factor` repeated pixels weighs two neighbours as that interpolation does.
Flow enlarged_from_corner(Translation& translation, const Flow& image, Extent factor, const Flow& result) {
  const Flow repeated = translation.add("UpSampling2D", {image}, {{"size", pair_value(factor)}}, result);
  return translation.add("AveragePooling2D", {edge_padded(translation, repeated, {}, factor - 1)},
                         {{"pool_size", pair_value(factor)}, {"strides", 1}}, result);
}

// A size in the file holds for one size of input only. So it is taken as a factor, or as that of an earlier layer.
Flow resize(Translation& translation, const NodeView& node) {
  const Flow image = translation.image(node);
  Flow result = image.resized(image.channels, resized_extent(node, image));
  if (result.size.area() == 1) throw Error("resizes to one pixel", "export the model for a larger size, such as 256");
  if (result.size == image.size) return image;
  result.is_pooled = false;
  const Extent factor = result.size / image.size;
  const std::string method = image.is_pooled ? "bilinear" : interpolation_of(node, factor);
  const bool is_whole = !image.is_pooled && result.size == image.size * factor;
  if (method == kFromCorner) {
    if (!is_whole) throw Error("resizes with 'asymmetric' coordinates, which is only supported by a whole factor");
    return enlarged_from_corner(translation, image, factor, result);
  }
  const auto& steps = translation.steps();
  const auto like = std::find_if(steps.rbegin(), steps.rend(), [&](const Translation::Step& step) {
    return step.result.size == result.size && step.kind != "ZeroPadding2D" && step.kind != "EdgePadding2D";
  });
  const bool is_by_scale = !node.optional_constant(3);
  // Halving 65 pixels four times gives 5, and the way back is no factor of 13.
  if (is_whole && (is_by_scale || like == steps.rend() || std::has_single_bit(static_cast<uint64_t>(factor.area())))) {
    return translation.add("UpSampling2D", {image}, {{"interpolation", method}, {"size", pair_value(factor)}}, result);
  }
  if (is_by_scale || like == steps.rend()) {
    throw Error(
        fmt::format("resizes from {} to {}, which is neither by a whole factor nor to the size of an earlier layer",
                    to_string(image.size), to_string(result.size)),
        "if the file has a fixed size, export it for one such as 256 or 512");
  }
  return translation.add("ResizingLike", {image, Flow(like->result)}, {{"interpolation", method}}, result);
}

}  // namespace

Rules resizing_rules() { return {{resize, {"Resize", "Upsample"}}}; }

}  // namespace delta::ml::onnx
