// What the vectorised loops have in common. Those of one instruction set stand behind plain function pointers, so
// everything outside this folder plans and divides work in ordinary C++, and never sees a vector type.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace delta::cpu {

// A scale and shift per channel, and perhaps a ReLU, applied to values as they are read. None if `scale` is null.
struct Normalization {
  const float* scale = nullptr;
  const float* shift = nullptr;
  bool relu = false;
};

// Two arrays that will be needed next. A routine has them fetched as it computes, as far as it goes
// itself. They are never read, so they may end sooner.
using Upcoming = std::array<const float*, 2>;

// Channels are taken in blocks of 16: a cache line, and a whole number of vectors on every instruction set.
inline constexpr int64_t kBlock = 16;

// A Highway target.
struct InstructionSet {
  int64_t bit;
  std::string name;
};

// The best first.
std::vector<InstructionSet> instruction_sets();

}  // namespace delta::cpu
