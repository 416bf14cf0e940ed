// Picks a function from the table that HWY_EXPORT makes. Highway's own dispatch has one choice per process, but each
// of our backends has its own instruction set.
#pragma once

#include <hwy/targets.h>

#include "delta/backends/cpu/simd/routines.h"

namespace delta::cpu {

template <class Function, size_t kSize>
Function for_instruction_set(const Function (&table)[kSize], const InstructionSet& set) {
  hwy::ChosenTarget chosen;
  chosen.Update(set.bit);
  return table[kSize == 1 ? 0 : chosen.GetIndex()];
}

}  // namespace delta::cpu
