// ConvRoutines, compiled once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "delta/backends/cpu/simd/conv_routines.cpp"
#include <hwy/foreach_target.h>

#include "delta/backends/cpu/simd/dispatch.h"
#include "delta/backends/cpu/simd/fourier-inl.h"
#include "delta/backends/cpu/simd/patches-inl.h"
#include "delta/backends/cpu/simd/product-inl.h"
#include "delta/backends/cpu/simd/winograd-inl.h"

namespace delta::cpu::HWY_NAMESPACE {
namespace {

ConvRoutines make_conv_routines() {
  return {.gather = gather,
          .scatter = scatter,
          .transpose = transpose_block,
          .multiply = multiply<false>,
          .multiply_transposed = multiply<true>,
          .winograd4 = winograd::transforms<4>(),
          .winograd6 = winograd::transforms<6>(),
          .fourier = fourier::transforms()};
}

}  // namespace
}  // namespace delta::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace delta::cpu {

std::vector<InstructionSet> instruction_sets() {
  std::vector<InstructionSet> sets;
  for (const int64_t bit : hwy::SupportedAndGeneratedTargets()) {
    sets.push_back({bit, bit == HWY_AVX3 ? "AVX-512" : hwy::TargetName(bit)});
  }
  return sets;
}

HWY_EXPORT(make_conv_routines);

ConvRoutines conv_routines(const InstructionSet& set) {
  return for_instruction_set(HWY_DISPATCH_TABLE(make_conv_routines), set)();
}

}  // namespace delta::cpu
#endif
