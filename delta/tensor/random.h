// Counter-based random numbers: every draw is a pure function of where it is used, so that no generator's state has
// to be saved or shared between threads.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

namespace delta {

// The finaliser of SplitMix64 (Steele, Lea and Flood 2014).
constexpr uint64_t mix_bits(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

constexpr uint64_t combine_bits(uint64_t state, uint64_t word) { return mix_bits((state + 0x9E3779B97F4A7C15) ^ word); }

constexpr uint64_t hash_text(std::string_view text) {
  uint64_t state = text.size();
  for (const char letter : text) state = combine_bits(state, static_cast<unsigned char>(letter));
  return state;
}

// The numbers for one purpose ("offset", "flip", a layer's name) of one sample of one step.
class RandomStream {
 public:
  constexpr RandomStream(uint64_t seed, uint64_t step, uint64_t sample, uint64_t purpose)
      : key_(combine_bits(combine_bits(combine_bits(combine_bits(0, seed), step), sample), purpose)) {}
  constexpr RandomStream(uint64_t seed, uint64_t step, uint64_t sample, std::string_view purpose)
      : RandomStream(seed, step, sample, hash_text(purpose)) {}

  constexpr uint64_t bits() { return combine_bits(key_, mix_bits(counter_++)); }

  // From 0 up to, but not including, 1.
  constexpr double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  constexpr double uniform(double low, double high) { return low + (high - low) * uniform(); }

  // From 0 up to, but not including, `bound`. The remainder's bias is below bound / 2^64.
  constexpr int64_t below(int64_t bound) { return static_cast<int64_t>(bits() % static_cast<uint64_t>(bound)); }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  uint64_t key_;
  uint64_t counter_ = 0;
};

}  // namespace delta
