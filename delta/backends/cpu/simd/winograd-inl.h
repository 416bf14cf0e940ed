// The transforms of Winograd's F(4x4, 3x3) (Lavin and Gray 2016), vectorised over channels:
//   output = A' [(G filter G') * (B' input B)] A
// The filter's gradient follows by transposing: G' [(A gradient A') * (B' input B)] G, summed over tiles.
#if defined(DELTA_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DELTA_WINOGRAD_INL_H
#undef DELTA_WINOGRAD_INL_H
#else
#define DELTA_WINOGRAD_INL_H
#endif

#include <algorithm>

#include "base/rounding.h"
#include "delta/backends/cpu/simd/conv_routines.h"
#include "delta/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace delta::cpu::HWY_NAMESPACE::winograd {

// The polynomials are evaluated at 0, a, -a, b, -b and infinity, in that order. These points round about four times
// less than the usual 1 and 2, and their powers are exact in binary.
constexpr float kA = 0.75F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;
// The reciprocals of the Lagrange denominators.
constexpr float kAtZero = 1 / (kA2 * kB2);
constexpr float kAtA = 1 / (2 * kA2 * (kA2 - kB2));
constexpr float kAtB = 1 / (2 * kB2 * (kB2 - kA2));

// x * factor + y
HWY_INLINE Vector scaled(Vector x, float factor, Vector y) { return fused(x, splat(factor), y); }

// Sets points 1 to 4 from a polynomial's even and odd parts at a and at b.
HWY_INLINE void mirror(Vector even_a, Vector odd_a, Vector even_b, Vector odd_b, Vector (&out)[6]) {
  out[1] = scaled(odd_a, kA, even_a);
  out[2] = hn::NegMulAdd(odd_a, splat(kA), even_a);
  out[3] = scaled(odd_b, kB, even_b);
  out[4] = hn::NegMulAdd(odd_b, splat(kB), even_b);
}

struct InputTransform {  // B'
  static constexpr int64_t kFrom = 6, kTo = 6;
  HWY_INLINE static void apply(const Vector (&d)[6], Vector (&out)[6]) {
    const Vector even_a = scaled(d[2], -kB2, d[4]);
    const Vector odd_a = scaled(d[1], -kB2, d[3]);
    mirror(even_a, odd_a, scaled(d[2], -kA2, d[4]), scaled(d[1], -kA2, d[3]), out);
    out[0] = scaled(scaled(d[0], -kB2, d[2]), -kA2, even_a);
    out[5] = scaled(odd_a, -kA2, scaled(d[3], -kB2, d[5]));
  }
};

struct OutputTransform {  // A'
  static constexpr int64_t kFrom = 6, kTo = 4;
  HWY_INLINE static void apply(const Vector (&m)[6], Vector (&out)[4]) {
    const Vector even_a = m[1] + m[2];
    const Vector odd_a = m[1] - m[2];
    const Vector even_b = m[3] + m[4];
    const Vector odd_b = m[3] - m[4];
    out[0] = m[0] + even_a + even_b;
    out[1] = scaled(odd_a, kA, odd_b * splat(kB));
    out[2] = scaled(even_a, kA2, even_b * splat(kB2));
    out[3] = scaled(odd_a, kA2 * kA, scaled(odd_b, kB2 * kB, m[5]));
  }
};

struct OutputGradientTransform {  // A
  static constexpr int64_t kFrom = 4, kTo = 6;
  HWY_INLINE static void apply(const Vector (&y)[4], Vector (&out)[6]) {
    mirror(scaled(y[2], kA2, y[0]), scaled(y[3], kA2, y[1]), scaled(y[2], kB2, y[0]), scaled(y[3], kB2, y[1]), out);
    out[0] = y[0];
    out[5] = y[3];
  }
};

struct FilterTransform {  // G
  static constexpr int64_t kFrom = 3, kTo = 6;
  HWY_INLINE static void apply(const Vector (&g)[3], Vector (&out)[6]) {
    mirror(scaled(g[2], kA2, g[0]) * splat(kAtA), g[1] * splat(kAtA), scaled(g[2], kB2, g[0]) * splat(kAtB),
           g[1] * splat(kAtB), out);
    out[0] = g[0] * splat(kAtZero);
    out[5] = g[2];
  }
};

struct FilterGradientTransform {  // G'
  static constexpr int64_t kFrom = 6, kTo = 3;
  HWY_INLINE static void apply(const Vector (&u)[6], Vector (&out)[3]) {
    const Vector even_a = (u[1] + u[2]) * splat(kAtA);
    const Vector even_b = (u[3] + u[4]) * splat(kAtB);
    out[0] = scaled(u[0], kAtZero, even_a + even_b);
    out[1] = scaled(u[1] - u[2], kAtA * kA, (u[3] - u[4]) * splat(kAtB * kB));
    out[2] = scaled(even_a, kA2, scaled(even_b, kB2, u[5]));
  }
};

// A square of vectors in memory.
template <class Pointer>
struct Square {
  Pointer first;
  int64_t row_pitch;
  int64_t column_pitch;
};

// Down the columns, then along the rows.
template <class Transform>
HWY_INLINE void transform_square(Square<const float*> from, Square<float*> to) {
  constexpr int64_t kFrom = Transform::kFrom;
  constexpr int64_t kTo = Transform::kTo;
  Vector half[kTo][kFrom];
  DELTA_UNROLL
  for (int64_t column = 0; column < kFrom; ++column, from.first += from.column_pitch) {
    Vector in[kFrom];
    Vector out[kTo];
    DELTA_UNROLL
    for (int64_t row = 0; row < kFrom; ++row) in[row] = load(from.first + row * from.row_pitch);
    Transform::apply(in, out);
    DELTA_UNROLL
    for (int64_t row = 0; row < kTo; ++row) half[row][column] = out[row];
  }
  DELTA_UNROLL
  for (int64_t row = 0; row < kTo; ++row, to.first += to.row_pitch) {
    Vector out[kTo];
    Transform::apply(half[row], out);
    DELTA_UNROLL
    for (int64_t column = 0; column < kTo; ++column) store(out[column], to.first + column * to.column_pitch);
  }
}

// Out of line, because in a loop the compiler keeps 72 addresses, and spills them all.
template <class Transform>
HWY_NOINLINE void to_points(const float* pixels, int64_t row_pitch, float* points, int64_t point_pitch) {
  transform_square<Transform>({pixels, row_pitch, kBlock}, {points, 6 * point_pitch, point_pitch});
}

template <class Transform>
HWY_NOINLINE void from_points(const float* points, int64_t point_pitch, float* pixels, int64_t row_pitch) {
  transform_square<Transform>({points, 6 * point_pitch, point_pitch}, {pixels, row_pitch, kBlock});
}

// Calls `visit(pixels, points)` for each vector of each tile.
template <class Visit>
HWY_INLINE void for_each_tile(const Patch patch, int64_t channels, float* points, Visit visit) {
  for (int64_t row = 0; row + kWinogradTile <= patch.extent.rows; row += kWinogradTile) {
    for (int64_t column = 0; column + kWinogradTile <= patch.extent.columns;
         column += kWinogradTile, points += kBlock) {
      float* pixels = patch.pixels + (row * patch.pitch + column) * kBlock;
      for (int64_t lane = 0; lane < channels; lane += kLanes) visit(pixels + lane, points + lane);
    }
  }
}

template <class Transform>
void transform_patch(const Patch& patch, int64_t channels, TilePlanes planes) {
  for_each_tile(patch, channels, planes.values, [&](const float* pixels, float* points) DELTA_LAMBDA {
    to_points<Transform>(pixels, patch.pitch * kBlock, points, planes.pitch);
  });
}

inline void transform_output(TilePlanes planes, int64_t channels, const Patch& patch) {
  for_each_tile(patch, channels, planes.values, [&](float* pixels, const float* points) DELTA_LAMBDA {
    from_points<OutputTransform>(points, planes.pitch, pixels, patch.pitch * kBlock);
  });
}

inline void transform_filter(const Patch& taps, int64_t channels, TilePlanes planes) {
  for (int64_t lane = 0; lane < channels; lane += kLanes) {
    to_points<FilterTransform>(taps.pixels + lane, taps.pitch * kBlock, planes.values + lane, planes.pitch);
  }
}

inline void transform_filter_gradient(TilePlanes planes, int64_t channels, const Patch& taps) {
  for (int64_t lane = 0; lane < channels; lane += kLanes) {
    from_points<FilterGradientTransform>(planes.values + lane, planes.pitch, taps.pixels + lane, taps.pitch * kBlock);
  }
}

inline TileTransforms transforms() {
  return {.input = transform_patch<InputTransform>,
          .output = transform_output,
          .output_gradient = transform_patch<OutputGradientTransform>,
          .filter = transform_filter,
          .filter_gradient = transform_filter_gradient};
}

}  // namespace delta::cpu::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
