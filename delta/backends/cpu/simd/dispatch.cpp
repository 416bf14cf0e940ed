#include "delta/backends/cpu/simd/dispatch.h"

namespace delta::cpu {

std::vector<InstructionSet> instruction_sets() {
  std::vector<InstructionSet> sets;
  for (const int64_t bit : hwy::SupportedAndGeneratedTargets()) {
    sets.push_back({bit, bit == HWY_AVX3 ? "AVX-512" : hwy::TargetName(bit)});
  }
  return sets;
}

}  // namespace delta::cpu
