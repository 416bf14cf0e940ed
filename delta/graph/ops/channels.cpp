#include "delta/graph/ops/channels.h"

#include <numeric>

namespace delta {

Value concatenate(Graph& graph, std::vector<Value> images) { return graph.add(ops::Concatenate{}, std::move(images)); }

std::vector<Value> split(Graph& graph, Value image, const std::vector<int64_t>& channels) {
  return graph.add_several(ops::Split{channels}, {image});
}

namespace ops {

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
