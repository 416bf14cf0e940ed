#include "delta/graph/ops/dropout.h"

#include <bit>
#include <cstring>

#include "delta/graph/autodiff.h"

namespace delta {

std::array<int32_t, 4> random_key(uint64_t seed, uint64_t step) {
  return std::bit_cast<std::array<int32_t, 4>>(std::array{seed, step});
}

Value dropout(Graph& graph, Value image, Value key, double rate, const std::string& purpose) {
  return graph.add(ops::Dropout{rate, purpose}, {image, key});
}

Value normal_noise(Graph& graph, Value like, Value key, const std::string& purpose) {
  return graph.add(ops::Noise{graph.type(like), purpose}, {key});
}

namespace ops {

uint32_t DropoutMask::hash(uint32_t element) const {
  uint32_t bits = element;
  for (const uint32_t key : keys) {
    bits += key;
    bits = (bits ^ (bits >> 16)) * kFirstFactor;
    bits = (bits ^ (bits >> 15)) * kSecondFactor;
    bits ^= bits >> 16;
  }
  return bits;
}

bool DropoutMask::keeps(uint32_t element) const { return static_cast<int32_t>(hash(element) >> 1) >= threshold; }

DropoutMask Dropout::mask(const int32_t* key, int64_t sample) const {
  std::array<uint64_t, 2> seed_and_step{};
  std::memcpy(seed_and_step.data(), key, sizeof seed_and_step);
  const uint64_t bits = RandomStream(seed_and_step[0], seed_and_step[1], sample, purpose).bits();
  return {std::bit_cast<std::array<uint32_t, 2>>(bits), static_cast<int32_t>(rate * 0x1p31)};
}

void Dropout::attributes(Attributes& field) {
  field("rate", rate);
  field("purpose", purpose);
}

Types Dropout::output_types(const Types& inputs) const {
  require(inputs.size() == 2 && inputs[0].is_float() && inputs[0].shape.rank() > 0 && inputs[1] == random_key_type() &&
              rate >= 0 && rate < 1,
          "a batch, a random key and a rate below 1", inputs);
  return {inputs[0]};
}

void Dropout::backward(Backward& pass) const { pass.give(0, pass.graph.add(*this, {pass.incoming(), pass.input(1)})); }

void Noise::attributes(Attributes& field) {
  field("type", type);
  field("purpose", purpose);
}

Types Noise::output_types(const Types& inputs) const {
  require(inputs.size() == 1 && inputs[0] == random_key_type() && type.is_float() && type.shape.rank() > 0,
          "a random key", inputs);
  return {type};
}

}  // namespace ops
}  // namespace delta
