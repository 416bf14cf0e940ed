// The operators that rearrange, pick or join values along an image's axes.
#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "base/rounding.h"
#include "base/wording.h"
#include "formats/onnx/folding.h"
#include "formats/onnx/translation.h"
#include "ml/networks/network.h"

namespace delta::ml::onnx {
namespace {

using config::Value;

Error mixes_axes() { return Error("mixes up an image's axes, which is not supported"); }

Flow transpose(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  const Sizes order = node.integers("perm", {});
  Flow result = flow;
  std::vector<bool> is_taken(flow.axes.size());
  for (size_t index = 0; index < std::min(order.size(), is_taken.size()); ++index) {
    const size_t axis = flow.place(order[index]);
    is_taken[axis] = true;
    result.axes[index] = flow.axes[axis];
    result.shape[index] = flow.shape[axis];
  }
  if (std::ranges::count(is_taken, false) > 0) throw mixes_axes();
  return result;
}

// Unset unless the shape only adds or drops axes of size 1, or joins or parts the rows and columns.
std::optional<std::string> axes_for(const Flow& flow, const Sizes& shape) {
  std::string left;
  for (const char axis : flow.axes)
    left += axis == 'p' ? "hw" : axis == 'g' ? "c" : axis == 'm' ? "hw" : std::string(1, axis);
  std::erase_if(left, [&](char axis) { return flow.size_of(axis) == 1; });
  std::string units = "nchw";
  std::erase_if(units, [&](char axis) { return flow.size_of(axis) > 1; });
  std::string axes;
  for (const int64_t size : shape) {
    std::string& source = size == 1 ? units : left;
    const bool joins_pixels = source.starts_with("hw") && size > 1 && size == flow.size.area();
    if (size > 1 && !joins_pixels && (left.empty() || flow.size_of(left[0]) != size)) return std::nullopt;
    axes += joins_pixels ? 'p' : source.empty() ? '1' : source[0];
    source.erase(0, joins_pixels ? 2 : 1);
  }
  return left.empty() && !axes.empty() ? std::optional(axes) : std::nullopt;
}

Flow depth_to_space_of(Translation& translation, const Flow& image, int64_t side, const std::string& mode) {
  if (side < 1 || side > image.channels || image.channels % (side * side) != 0) {
    throw Error("has blocks that do not divide its channels");
  }
  Flow result = image.resized(image.channels / (side * side), image.size * side);
  result.is_pooled = false;
  return translation.add("DepthToSpace", {image}, {{"block_size", side}, {"mode", mode}}, result);
}

Flow depth_to_space(Translation& translation, const NodeView& node) {
  return depth_to_space_of(translation, translation.image(node), node.integer("blocksize", 0),
                           lower_case(node.text("mode", "DCR")));
}

// Before opset 11, PyTorch's PixelShuffle parts the channels into blocks, transposes those, and joins them to the
// pixels.
Flow join_blocks(Translation& translation, const Flow& blocks, const Sizes& shape) {
  if (blocks.axes != "nkhywx") throw mixes_axes();
  Flow image = blocks;
  image.axes = "nchw";
  Flow result = depth_to_space_of(translation, image, blocks.shape[3], "crd");
  if (result.shape != shape) throw mixes_axes();
  return result;
}

// No layer is needed: only the graph's view of the value changes.
Flow reshape(Translation& translation, const NodeView& node) {
  Flow flow = translation.flow(node);
  if (node.type() == "Unsqueeze" && flow.is_image() && !flow.decision && node.integers("axes", 1, {}) == Sizes{0}) {
    flow.stack = {flow.layer};
    flow.axes = "1nchw";
    flow.shape.insert(flow.shape.begin(), 1);
    return flow;
  }
  // A file of a fixed size may name its batch.
  Sizes shape =
      node.type() == "Reshape" ? reshaped(node, translation.shape_in_file(flow)) : with_axes_changed(node, flow.shape);
  if (node.type() == "Reshape" && !shape.empty() && translation.shape_in_file(flow) != flow.shape) {
    if (shape[0] % translation.batch != 0) throw mixes_axes();
    shape[0] /= translation.batch;
  }
  if (flow.has_axis('k')) return join_blocks(translation, flow, shape);
  std::optional<std::string> axes = axes_for(flow, shape);
  const bool may_part = !axes && flow.is_image() && !flow.decision && shape.size() >= 3 && shape[0] == 1;
  if (may_part && shape.size() == 3 && flow.channels % shape[1] == 0) axes = "ngm";
  if (may_part && shape.size() == 6 && shape[2] == shape[3] && Extent{shape[4], shape[5]} == flow.size) axes = "nkyxhw";
  if (!axes) throw mixes_axes();
  flow.axes = *axes;
  flow.shape = shape;
  return flow;
}

Flow expand(Translation& translation, const NodeView& node) {
  Flow flow = translation.flow(node);
  Sizes sizes = node.constant(1).integers();
  if (sizes.size() > flow.shape.size()) throw mixes_axes();
  sizes.insert(sizes.begin(), flow.shape.size() - sizes.size(), 1);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (flow.axes[axis] == 'n' || sizes[axis] <= flow.shape[axis]) continue;
    flow.shape[axis] = sizes[axis];
    flow.is_expanded = true;
  }
  return flow;
}

Flow channels_of(Translation& translation, const Flow& flow, const Run& run) {
  if (run.count == flow.channels && run.step == 1) return flow;
  Arguments arguments = {{"start", run.first}, {"step", run.step}};
  const int64_t stop = run.first + run.count * run.step;
  if (stop >= 0 && stop < flow.channels) arguments.push_back({"stop", stop});
  Flow result = flow.resized(run.count, flow.size);
  result.is_never_negative = flow.is_never_negative;
  return translation.add("ChannelSlice", {flow}, arguments, result);
}

// As margins, which suit any size of input.
Flow pixels_of(Translation& translation, const Flow& flow, Axis axis, const Run& run) {
  if (run.step < 1) throw Error("flips an image, which is not supported");
  Extent before;
  Extent after;
  before[axis] = run.first;
  after[axis] = std::max<int64_t>(flow.size[axis] - run.first - run.count * run.step, 0);
  const Flow part = cropped(translation, flow, before, after);
  if (run.step == 1) return part;
  Extent size = flow.size;
  size[axis] = run.count;
  const Value strides = axis == Axis::rows ? Value::list({run.step, 1}) : Value::list({1, run.step});
  return translation.add("MaxPooling2D", {part}, {{"pool_size", 1}, {"strides", strides}},
                         flow.resized(flow.channels, size));
}

Flow part_of(Translation& translation, const Flow& flow, const Run& run) {
  if (run.count < 1) throw Error("takes nothing of its input");
  if (run.count == flow.shape[run.axis] && (run.step == 1 || run.count == 1)) return flow;
  const char axis = flow.axes[run.axis];
  if (axis == 'c') return channels_of(translation, flow, run);
  if (axis != 'h' && axis != 'w') throw mixes_axes();
  return pixels_of(translation, flow, axis == 'h' ? Axis::rows : Axis::columns, run);
}

Flow slice(Translation& translation, const NodeView& node) {
  Flow flow = translation.flow(node);
  for (const Run& run : sliced_runs(node, flow.shape)) flow = part_of(translation, flow, run);
  return flow;
}

Flow split(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  const size_t axis = flow.place(node.integer("axis", 0));
  const int parts = node.proto().output_size();
  const int64_t total = flow.shape[axis];
  const Sizes sizes = node.integers("split", 1, Sizes(parts, ceil_div(total, int64_t{parts})));
  if (std::ssize(sizes) != parts || flow.axes[axis] != 'c') throw Error("is only supported along the channels");
  int64_t first = 0;
  for (int part = 0; part < parts; ++part) {
    const int64_t count = std::min(sizes[part], total - first);
    translation.define(node.proto().output(part), part_of(translation, flow, {axis, first, count, 1}));
    first += count;
  }
  return translation.at(node.proto().output(0));
}

Flow joined(Translation& translation, const std::vector<Flow>& parts) {
  if (parts.size() == 1) return parts[0];
  int64_t channels = 0;
  for (const Flow& part : parts) {
    if (part.axes != parts[0].axes) throw mixes_axes();
    channels += part.channels;
  }
  Flow result = parts[0].resized(channels, parts[0].size);
  result.is_never_negative = std::ranges::all_of(parts, &Flow::is_never_negative);
  return translation.add("Concatenate", parts, {}, result);
}

Flow gather(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  const Array indices = node.constant(1);
  const size_t axis = flow.place(node.integer("axis", 0));
  const int64_t size = flow.shape[axis];
  if (indices.shape.size() > 1 || indices.values.empty() ||
      (flow.axes[axis] != 'c' && (size > 1 || indices.values.size() > 1))) {
    throw Error("is only supported for picking channels");
  }
  std::vector<Flow> parts;
  for (const int64_t index : indices.integers()) {
    if (index < -size || index >= size) throw Error("has an index beyond its input");
    parts.push_back(part_of(translation, flow, {axis, (index + size) % size, 1, 1}));
  }
  return indices.shape.empty() ? parts[0].without_axis(axis) : joined(translation, parts);
}

Flow join_stacks(Translation& translation, const NodeView& node) {
  Flow all = translation.flow(node);
  for (int index = 1; index < node.input_count(); ++index) {
    const Flow next = translation.flow(node, index);
    if (next.stack.empty() || node.integer("axis", 1) != 0) throw mixes_axes();
    all.stack.insert(all.stack.end(), next.stack.begin(), next.stack.end());
    if (std::ssize(all.stack) > kMostLayers) throw Error("stacks too many images");
  }
  all.shape[0] = std::ssize(all.stack);
  return all;
}

Flow concatenate(Translation& translation, const NodeView& node) {
  const Flow first = translation.flow(node);
  if (!first.stack.empty()) return join_stacks(translation, node);
  if (first.axes[first.place(node.integer("axis", 1))] != 'c') throw Error("is only supported along the channels");
  std::vector<Flow> parts;
  for (int index = 0; index < node.input_count(); ++index) parts.push_back(translation.flow(node, index));
  return joined(translation, parts);
}

}  // namespace

Rules axis_rules() {
  return {{transpose, {"Transpose"}}, {reshape, {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}},
          {expand, {"Expand"}},       {depth_to_space, {"DepthToSpace"}},
          {slice, {"Slice"}},         {split, {"Split"}},
          {gather, {"Gather"}},       {concatenate, {"Concat"}}};
}

}  // namespace delta::ml::onnx
