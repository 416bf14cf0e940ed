// Dropout and noise, which are pure functions of (seed, step, sample, purpose, element), the same on every backend.
#pragma once

#include <array>

#include "delta/graph/graph.h"
#include "delta/tensor/random.h"

namespace delta {

// A program's random key is one of its inputs, of this type, holding random_key(). A share of a batch gives
// the place of its first sample, and so draws what the whole batch would.
inline TensorType random_key_type() { return {{5}, DType::i32}; }
std::array<int32_t, 5> random_key(uint64_t seed, uint64_t step, int64_t first_sample = 0);

// Zeroes each element with probability `rate` and scales the others up. `purpose` tells layers apart.
Value dropout(Graph& graph, Value image, Value key, double rate, const std::string& purpose);

// Draws from the standard normal distribution, of the type of `like`, whose first axis is the batch.
Value normal_noise(Graph& graph, Value like, Value key, const std::string& purpose);

namespace ops {

// The mask of one sample. The hash is two rounds of Wellons's "lowbias32", which vector units can do.
struct DropoutMask {
  static constexpr uint32_t kFirstFactor = 0x7FEB352D;
  static constexpr uint32_t kSecondFactor = 0x846CA68B;
  std::array<uint32_t, 2> keys;
  // An element is kept when the upper 31 bits of its hash are at least this.
  int32_t threshold;

  // These are constexpr so that a GPU can run them too.
  static constexpr DropoutMask of(const int32_t* key, int64_t sample, uint64_t purpose, int32_t threshold) {
    const auto word = [](int32_t low, int32_t high) {
      return static_cast<uint32_t>(low) | static_cast<uint64_t>(high) << 32;
    };
    const uint64_t bits = RandomStream(word(key[0], key[1]), word(key[2], key[3]), key[4] + sample, purpose).bits();
    return {{static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32)}, threshold};
  }
  constexpr uint32_t hash(uint32_t bits) const {
    for (const uint32_t key : keys) {
      bits += key;
      bits = (bits ^ (bits >> 16)) * kFirstFactor;
      bits = (bits ^ (bits >> 15)) * kSecondFactor;
      bits ^= bits >> 16;
    }
    return bits;
  }
  constexpr bool keeps(uint32_t element) const { return static_cast<int32_t>(hash(element) >> 1) >= threshold; }
};

struct Dropout {
  static constexpr std::string_view kName = "dropout";
  static constexpr bool kRandom = true;
  double rate = 0;
  std::string purpose;

  int32_t threshold() const { return static_cast<int32_t>(rate * 0x1p31); }
  float gain() const { return static_cast<float>(1 / (1 - rate)); }
  DropoutMask mask(const int32_t* key, int64_t sample) const;

  Attributes attributes() const { return {{"rate", rate}, {"purpose", purpose}}; }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  bool may_overwrite(size_t input) const { return input == 0; }
};

// By Box and Muller's method, from the hashes of elements 2i and 2i + 1. It takes only the key.
struct Noise {
  static constexpr std::string_view kName = "noise";
  static constexpr bool kRandom = true;
  // A hash's upper 23 bits, and a half, times this lie strictly between 0 and 1.
  static constexpr float kUniformStep = 0x1p-23F;
  TensorType type;
  std::string purpose;

  DropoutMask mask(const int32_t* key, int64_t sample) const { return Dropout{0, purpose}.mask(key, sample); }

  Attributes attributes() const { return {{"type", type}, {"purpose", purpose}}; }
  Types output_types(const Types& inputs) const;
};

}  // namespace ops
}  // namespace delta
