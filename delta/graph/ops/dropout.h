// Dropout whose mask is a pure function of (seed, step, sample, purpose, element), the same on every backend.
#pragma once

#include <array>

#include "delta/graph/graph.h"
#include "delta/tensor/random.h"

namespace delta {

// A program's random key is one of its inputs, of this type, holding random_key(seed, step).
inline TensorType random_key_type() { return {{4}, DType::i32}; }
std::array<int32_t, 4> random_key(uint64_t seed, uint64_t step);

// Zeroes each element with probability `rate` and scales the others up. `purpose` tells layers apart.
Value dropout(Graph& graph, Value image, Value key, double rate, const std::string& purpose);

namespace ops {

// The mask of one sample. The hash is two rounds of Wellons's "lowbias32", which vector units can do.
struct DropoutMask {
  static constexpr uint32_t kFirstFactor = 0x7FEB352D;
  static constexpr uint32_t kSecondFactor = 0x846CA68B;
  std::array<uint32_t, 2> keys;
  // An element is kept when the upper 31 bits of its hash are at least this.
  int32_t threshold;

  bool keeps(uint32_t element) const;
};

struct Dropout {
  static constexpr std::string_view kName = "dropout";
  static constexpr bool kRandom = true;
  double rate = 0;
  std::string purpose;

  DropoutMask mask(const int32_t* key, int64_t sample) const;

  void attributes(Attributes& field);
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  bool may_overwrite(size_t input) const { return input == 0; }
};

}  // namespace ops
}  // namespace delta
