// ConvRoutines, compiled once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "delta/backends/cpu/simd/conv_routines.cpp"
#include <hwy/foreach_target.h>

#include "delta/backends/cpu/simd/dispatch.h"
#include "delta/backends/cpu/simd/patches-inl.h"
#include "delta/backends/cpu/simd/product-inl.h"
#include "delta/backends/cpu/simd/winograd-inl.h"

namespace delta::cpu::HWY_NAMESPACE {
namespace {

ConvRoutines make_conv_routines() {
  return {.gather = gather,
          .scatter = scatter,
          .multiply = multiply<false>,
          .multiply_transposed = multiply<true>,
          .transform_input = transform_patch<InputTransform>,
          .transform_output = transform_output,
          .transform_output_gradient = transform_patch<OutputGradientTransform>,
          .transform_filter = transform_filter,
          .transform_filter_gradient = transform_filter_gradient};
}

}  // namespace
}  // namespace delta::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace delta::cpu {

HWY_EXPORT(make_conv_routines);

ConvRoutines conv_routines(const InstructionSet& set) {
  return for_instruction_set(HWY_DISPATCH_TABLE(make_conv_routines), set)();
}

}  // namespace delta::cpu
#endif
