#include "formats/onnx/translation.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "ml/networks/network.h"

namespace delta::ml::onnx {
namespace {

constexpr int64_t kLargestSide = 1 << 16;
constexpr size_t kLongestName = 200;

}  // namespace

Flow Flow::resized(int64_t new_channels, Extent new_size) const {
  if (std::min({new_channels, new_size.rows, new_size.columns}) < 1 ||
      std::max({new_channels, new_size.rows, new_size.columns}) > kLargestSide) {
    throw Error("gives an image of an impossible size");
  }
  Flow result{.layer = layer, .channels = new_channels, .size = new_size, .axes = axes, .is_pooled = is_pooled};
  for (const char axis : axes) result.shape.push_back(result.size_of(axis));
  return result;
}

int64_t Flow::size_of(char axis) const {
  switch (axis) {
    case 'c': return channels;
    case 'h': return size.rows;
    case 'w': return size.columns;
    case 'p': return size.area();
    default: return 1;
  }
}

Flow Flow::from_layer(size_t other) const {
  Flow result = resized(channels, size);
  result.layer = other;
  return result;
}

Flow Flow::without_axis(size_t axis) const {
  if (axes.size() == 1) throw Error("leaves one number of an image");
  Flow result = *this;
  result.axes.erase(axis, 1);
  result.shape.erase(result.shape.begin() + static_cast<int64_t>(axis));
  return result;
}

Translation::Translation(const std::string& input, int64_t bands, Extent size, const std::string& axes)
    : stem_("input") {
  const config::Value shape = config::Value::list({config::Value(), config::Value(), bands});
  define(input, add("Input", {}, {{"shape", shape}}, Flow{.axes = axes}.resized(bands, size)));
}

Flow Translation::flow(const NodeView& node, int index) const {
  if (!has(node.input(index))) throw Error(fmt::format("needs an image as its input {}", index + 1));
  const Flow& found = at(node.input(index));
  const auto allow = [&](bool applies, std::initializer_list<std::string_view> types, const char* what) {
    if (applies && std::ranges::count(types, node.type()) == 0) throw Error(what);
  };
  allow(found.has_axis('g'), {"InstanceNormalization", "Reshape"},
        "takes an image that has been reshaped, which is only supported for a group norm");
  allow(found.has_axis('k'), {"Transpose", "Reshape"},
        "takes an image that has been reshaped, which is only supported for a pixel shuffle");
  allow(!found.stack.empty(), {"Concat", "ReduceSum"},
        "takes a stack of images, which is only supported for their sum");
  allow(found.is_expanded, {}, "takes an expanded image, which is only supported for arithmetic with a whole one");
  allow(found.decision.has_value(), {"Cast", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"},
        "takes the result of a threshold or an ArgMax, which are only supported at a model's end");
  return found;
}

Sizes Translation::shape_in_file(const Flow& flow) const {
  Sizes shape = flow.shape;
  if (flow.has_axis('n') || flow.axes[0] == 'p') shape[flow.has_axis('n') ? flow.axes.find('n') : 0] *= batch;
  return shape;
}

Flow Translation::image(const NodeView& node, int index) const {
  Flow found = flow(node, index);
  if (!found.is_image()) throw Error("needs an input of (batch, channels, rows, columns)");
  return found;
}

// A slash would mean a nested model. PyTorch's "/encoder/conv1/Conv" becomes "encoder.conv1.Conv".
void Translation::begin(const NodeView& node) {
  stem_ = node.proto().name().substr(0, kLongestName);
  std::ranges::replace_if(
      stem_, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; }, '.');
  stem_.erase(0, stem_.find_first_not_of('.'));
  if (stem_.empty() || std::isalpha(stem_[0]) == 0) stem_ = node.type() + stem_;
}

Flow Translation::add(const std::string& kind, const std::vector<Flow>& inputs, Arguments arguments,
                      const std::optional<Flow>& result) {
  if (std::ssize(steps_) == kMostLayers) throw Error(fmt::format("is past the limit of {} layers", kMostLayers));
  // No stem has a hyphen.
  const int serial = names_[stem_]++;
  arguments.push_back({"name", serial == 0 ? stem_ : fmt::format("{}-{}", stem_, serial)});
  Step step{kind,
            config::Value::map(std::move(arguments)),
            {},
            result ? *result : inputs.at(0).resized(inputs[0].channels, inputs[0].size)};
  for (const Flow& input : inputs) step.inputs.push_back(input.layer);
  step.result.layer = steps_.size();
  return steps_.emplace_back(std::move(step)).result;
}

bool Translation::owns_input(const NodeView& node, int index) const {
  const size_t layer = at(node.input(index)).layer;
  return std::ranges::all_of(flows_, [&](const auto& named) {
    return named.second.layer != layer || (readers.contains(named.first) && readers.at(named.first) == 1);
  });
}

config::Value pair_value(Extent extent) { return config::Value::list({extent.rows, extent.columns}); }

}  // namespace delta::ml::onnx
