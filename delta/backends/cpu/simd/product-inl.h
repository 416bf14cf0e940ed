// The register kernel behind every convolution: a few rows by two vectors of a matrix product.
// It is included once for each instruction set, so it has no guard.
#include <algorithm>

#include "base/rounding.h"
#include "delta/backends/cpu/simd/conv_routines.h"
#include "delta/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace delta::cpu::HWY_NAMESPACE {

// Three units of rows by two vectors, with two registers for the right matrix and one for the left, fill a file of 16
// registers (15 used) or of 32 (27 used).
constexpr int64_t kRowUnit = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
static_assert(kRowMultiple % kRowUnit == 0);
// From a pair's first vector to its second, unless that is in the next block.
constexpr bool kPairSpansBlocks = kLanes == kBlock;

template <bool kTransposed, int64_t kRows, int64_t kVectors>
HWY_NOINLINE void multiply_tile(const Product& product, const float* left, const float* right, float* out) {
  constexpr int64_t kRowStep = kTransposed ? 1 : kBlock;
  constexpr int64_t kDepthStep = kTransposed ? kBlock : 1;
  const int64_t right_step = kPairSpansBlocks ? product.right_block_pitch : kLanes;
  const int64_t out_step = kPairSpansBlocks ? product.out_block_pitch : kLanes;

  Vector sums[kRows][kVectors];
  DELTA_UNROLL
  for (int64_t i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = zeros();

  const auto add_step = [&](const float* factors, const float* weights) DELTA_LAMBDA {
    Vector loaded[kVectors];
    DELTA_UNROLL
    for (int64_t v = 0; v < kVectors; ++v) loaded[v] = load(weights + v * right_step);
    DELTA_UNROLL
    for (int64_t row = 0; row < kRows; ++row) {
      const Vector factor = splat(factors[row * kRowStep]);
      DELTA_UNROLL
      for (int64_t v = 0; v < kVectors; ++v) sums[row][v] = fused(factor, loaded[v], sums[row][v]);
    }
  };
  for (const Segment& segment : product.segments) {
    const float* factors = left + segment.offset;
    right += segment.skipped * kBlock;
    int64_t depth = segment.depth;
    // The loop's own instructions count where two threads share a core.
    constexpr int64_t kUnrolled = 4;
    for (; depth >= kUnrolled; depth -= kUnrolled, factors += kUnrolled * kDepthStep, right += kUnrolled * kBlock) {
      DELTA_UNROLL
      for (int64_t step = 0; step < kUnrolled; ++step) add_step(factors + step * kDepthStep, right + step * kBlock);
    }
    for (; depth > 0; --depth, factors += kDepthStep, right += kBlock) add_step(factors, right);
  }

  const auto for_each_sum = [&](auto visit) DELTA_LAMBDA {
    DELTA_UNROLL
    for (int64_t i = 0; i < kRows * kVectors; ++i) {
      visit(sums[i % kRows][i / kRows], out + i / kRows * out_step + i % kRows * kBlock);
    }
  };
  if (product.accumulate) {
    for_each_sum([](Vector sum, float* to) DELTA_LAMBDA { store(load(to) + sum, to); });
  } else {
    for_each_sum([](Vector sum, float* to) DELTA_LAMBDA { store(sum, to); });
  }
}

using Stretches = std::span<const float* const>;

// Into the second cache, as the first is full of the product's own operands.
HWY_INLINE void fetch(Stretches& ahead, size_t most) {
  for (; most > 0 && !ahead.empty(); --most, ahead = ahead.subspan(1)) {
    DELTA_UNROLL
    for (int64_t line = 0; line < kStretch; line += kBlock) __builtin_prefetch(ahead.front() + line, 0, 2);
  }
}

template <bool kTransposed, int64_t kVectors>
HWY_INLINE void multiply_panel(const Product& product, const float* right, float* out, Stretches& ahead) {
  const float* left = product.left;
  for (int64_t units = ceil_div(product.rows, kRowUnit); units > 0;) {
    // More would stall, as a core can only wait for a dozen or two lines at once.
    fetch(ahead, 2);
    // One unit alone has too few sums to hide the multiply-add's latency, so four are done as two and two.
    const int64_t taken = units == 4 ? 2 : std::min<int64_t>(units, 3);
    if (taken == 3) multiply_tile<kTransposed, 3 * kRowUnit, kVectors>(product, left, right, out);
    if (taken == 2) multiply_tile<kTransposed, 2 * kRowUnit, kVectors>(product, left, right, out);
    if (taken == 1) multiply_tile<kTransposed, kRowUnit, kVectors>(product, left, right, out);
    units -= taken;
    left += taken * kRowUnit * (kTransposed ? 1 : kBlock);
    out += taken * kRowUnit * kBlock;
  }
}

template <bool kTransposed>
void multiply(const Product& product) {
  Stretches ahead = product.ahead;
  for (int64_t column = 0; column < product.columns; column += 2 * kLanes) {
    const float* right = product.right + column / kBlock * product.right_block_pitch + column % kBlock;
    float* out = product.out + column / kBlock * product.out_block_pitch + column % kBlock;
    if (product.columns - column > kLanes) {
      multiply_panel<kTransposed, 2>(product, right, out, ahead);
    } else {
      multiply_panel<kTransposed, 1>(product, right, out, ahead);
    }
  }
  fetch(ahead, ahead.size());
}

}  // namespace delta::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
