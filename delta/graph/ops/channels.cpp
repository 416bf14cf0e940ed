#include "delta/graph/ops/channels.h"

#include <numeric>

#include "delta/graph/ops/autodiff.h"

namespace delta {

Value concatenate(Graph& graph, std::vector<Value> images) { return graph.add(ops::Concatenate{}, std::move(images)); }

std::vector<Value> split(Graph& graph, Value image, const std::vector<int64_t>& channels) {
  std::vector<Value> parts(channels.size(), graph.add(ops::Split{channels}, {image}));
  for (int index = 0; index < std::ssize(parts); ++index) parts[index].output = index;
  return parts;
}

namespace ops {

Types Concatenate::output_types(const Types& inputs) const {
  require(!inputs.empty(), "images", inputs);
  int64_t channels = 0;
  for (const TensorType& part : inputs) {
    require(is_image(part) && part.dtype == inputs[0].dtype &&
                part.shape.with_channels(1) == inputs[0].shape.with_channels(1),
            "inputs of one size", inputs);
    channels += part.shape.channels();
  }
  return {{inputs[0].shape.with_channels(channels), inputs[0].dtype}};
}

void Concatenate::backward(Backward& pass) const {
  std::vector<int64_t> channels;
  for (size_t i = 0; i < pass.input_count(); ++i) channels.push_back(pass.graph.shape(pass.input(i)).channels());
  const std::vector<Value> parts = split(pass.graph, pass.incoming(), channels);
  for (size_t i = 0; i < parts.size(); ++i) pass.give(i, parts[i]);
}

Types Split::output_types(const Types& inputs) const {
  require(inputs.size() == 1 && is_image(inputs[0]) &&
              std::accumulate(channels.begin(), channels.end(), int64_t{0}) == inputs[0].shape.channels(),
          "one image with as many channels as the parts", inputs);
  Types parts;
  for (const int64_t count : channels) parts.push_back({inputs[0].shape.with_channels(count), inputs[0].dtype});
  return parts;
}

void Split::backward(Backward& pass) const {
  std::vector<Value> parts;
  for (int index = 0; index < std::ssize(channels); ++index) parts.push_back(pass.incoming(index));
  pass.give(0, concatenate(pass.graph, parts));
}

}  // namespace ops
}  // namespace delta
