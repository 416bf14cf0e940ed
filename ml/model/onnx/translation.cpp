#include "ml/model/onnx/translation.h"

#include <fmt/core.h>

#include <algorithm>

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
  Sizes new_shape = {1, new_channels, new_size.rows, new_size.columns};
  if (shape.size() == 2) new_shape.resize(2);
  return {layer, new_channels, new_size, new_shape, is_pooled};
}

Translation::Translation(const std::string& input, int64_t bands, Extent size) : stem_("input") {
  const config::Value shape = config::Value::list({config::Value(), config::Value(), bands});
  define(input, add("Input", {}, config::Value::map({{"shape", shape}}), Flow().resized(bands, size)));
}

Flow Translation::flow(const NodeView& node, int index) const {
  if (!has(node.input(index))) throw Error(fmt::format("needs an image as its input {}", index + 1));
  const Flow& found = at(node.input(index));
  if (found.shape.size() == 3 && node.type() != "InstanceNormalization" && node.type() != "Reshape") {
    throw Error("takes an image that has been reshaped, which is only supported for a group norm");
  }
  if (!found.stack.empty() && node.type() != "Concat" && node.type() != "ReduceSum") {
    throw Error("takes a stack of images, which is only supported for their sum");
  }
  if (found.is_channels_last && node.type() != "Softmax" && node.type() != "Transpose") {
    throw Error("takes an image that has been transposed, which is only supported for a softmax");
  }
  return found;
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

Flow Translation::add(const std::string& kind, const std::vector<Flow>& inputs, config::Value arguments,
                      const std::optional<Flow>& result) {
  if (std::ssize(steps_) == kMostLayers) throw Error(fmt::format("is past the limit of {} layers", kMostLayers));
  // No stem has a hyphen.
  const int serial = names_[stem_]++;
  arguments["name"] = serial == 0 ? stem_ : fmt::format("{}-{}", stem_, serial);
  Step step{
      kind, std::move(arguments), {}, result ? *result : inputs.at(0).resized(inputs[0].channels, inputs[0].size)};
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

}  // namespace delta::ml::onnx
