#include "delta/graph/ops/dropout.h"

#include <bit>

namespace delta {

std::array<int32_t, 5> random_key(uint64_t seed, uint64_t step, int64_t first_sample) {
  const auto words = std::bit_cast<std::array<int32_t, 4>>(std::array{seed, step});
  return {words[0], words[1], words[2], words[3], static_cast<int32_t>(first_sample)};
}

Value dropout(Graph& graph, Value image, Value key, double rate, const std::string& purpose) {
  return graph.add(ops::Dropout{rate, purpose}, {image, key});
}

Value normal_noise(Graph& graph, Value like, Value key, const std::string& purpose) {
  return graph.add(ops::Noise{graph.type(like), purpose}, {key});
}

namespace ops {

DropoutMask Dropout::mask(const int32_t* key, int64_t sample) const {
  return DropoutMask::of(key, sample, hash_text(purpose), threshold());
}

Types Dropout::output_types(const Types& inputs) const {
  require(inputs.size() == 2 && inputs[0].is_float() && inputs[0].shape.rank() > 0 && inputs[1] == random_key_type() &&
              rate >= 0 && rate < 1,
          "a batch, a random key and a rate below 1", inputs);
  return {inputs[0]};
}

void Dropout::backward(Backward& pass) const { pass.give(0, pass.graph.add(*this, {pass.incoming(), pass.input(1)})); }

Types Noise::output_types(const Types& inputs) const {
  require(inputs.size() == 1 && inputs[0] == random_key_type() && type.is_float() && type.shape.rank() > 0,
          "a random key", inputs);
  return {type};
}

}  // namespace ops
}  // namespace delta
