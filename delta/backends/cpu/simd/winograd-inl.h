// The transforms of Winograd's F(4x4, 3x3) and F(6x6, 3x3) (Lavin and Gray 2016), vectorised over channels:
//   output = A' [(G filter G') * (B' input B)] A
// The filter's gradient follows by transposing: G' [(A gradient A') * (B' input B)] G, summed over tiles.
// It is included once for each instruction set, so it has no guard.
#include <array>

#include "delta/backends/cpu/simd/conv_routines.h"
#include "delta/backends/cpu/simd/patches-inl.h"

HWY_BEFORE_NAMESPACE();
namespace delta::cpu::HWY_NAMESPACE::winograd {

// Polynomials are evaluated at 0, then at p and -p for each of these that the tile needs, and last at infinity. Their
// powers are exact in binary, and the first must be 1: see kMinusOne.
constexpr std::array<float, 3> kPairs = {1, 2, 0.5F};

using Polynomial = std::array<float, kPairs.size() + 1>;

// The product of (y - p^2) over the first `pairs` but one, from the constant term on.
constexpr Polynomial vanishing_at(int64_t pairs, int64_t but) {
  Polynomial product{1};
  for (int64_t pair = 0; pair < pairs; ++pair) {
    if (pair == but) continue;
    for (int64_t k = pairs; k >= 0; --k)
      product[k] = (k > 0 ? product[k - 1] : 0) - kPairs[pair] * kPairs[pair] * product[k];
  }
  return product;
}

constexpr float power_of(float base, int64_t exponent) {
  return exponent == 0 ? 1 : base * power_of(base, exponent - 1);
}

template <int64_t kTile>
struct Constants {
  static constexpr int64_t kCount = kTile / 2;
  static constexpr Polynomial kAll = vanishing_at(kCount, -1);
  static constexpr std::array kOthers = {vanishing_at(kCount, 0), vanishing_at(kCount, 1), vanishing_at(kCount, 2)};
  // The reciprocals of the Lagrange denominators.
  static constexpr float kAtZero = 1 / kAll[0];
  static constexpr std::array<float, kCount> kAtPair = [] {
    std::array<float, kCount> reciprocals{};
    for (int64_t pair = 0; pair < kCount; ++pair) {
      float denominator = 0;
      for (int64_t k = 0; k < kCount; ++k) denominator += 2 * kOthers[pair][k] * power_of(kPairs[pair], 2 * k + 2);
      reciprocals[pair] = 1 / denominator;
    }
    return reciprocals;
  }();
  // By pair and exponent.
  static constexpr std::array<std::array<float, kTile>, kCount> kPowers = [] {
    std::array<std::array<float, kTile>, kCount> powers{};
    for (int64_t i = 0; i < kCount * kTile; ++i) powers[i / kTile][i % kTile] = power_of(kPairs[i / kTile], i % kTile);
    return powers;
  }();
};

// x * factor + y. Every factor is known once the loops are unrolled, and processors have more adders than multipliers.
HWY_INLINE Vector scaled(Vector x, float factor, Vector y) {
  return factor == 1 ? y + x : factor == -1 ? y - x : fused(x, splat(factor), y);
}

// Every second value, weighted by a polynomial whose highest term is 1.
HWY_INLINE Vector weighted(const Vector* values, const Polynomial& weights, int64_t degree) {
  Vector sum = values[2 * degree];
  DELTA_UNROLL
  for (int64_t k = 0; k < degree; ++k) sum = scaled(values[2 * k], weights[k], sum);
  return sum;
}

// Sets a pair's points from a polynomial's even and odd parts there.
HWY_INLINE void mirror(Vector even, Vector odd, int64_t pair, Vector* out) {
  out[2 * pair + 1] = scaled(odd, kPairs[pair], even);
  out[2 * pair + 2] = scaled(odd, -kPairs[pair], even);
}

// Each transform takes kFrom values to kTo. Those that are sparse leave out the point -1.
template <class Transform>
constexpr int64_t kLeftOut = requires {
  Transform::kSparse;
}
? kMinusOne : -1;

template <int64_t kTile>
struct Input {  // B'
  using C = Constants<kTile>;
  static constexpr int64_t kFrom = kTile + 2, kTo = kTile + 2;
  HWY_INLINE static void apply(const Vector* d, Vector* out) {
    out[0] = weighted(d, C::kAll, C::kCount);
    DELTA_UNROLL
    for (int64_t pair = 0; pair < C::kCount; ++pair) {
      mirror(weighted(d + 2, C::kOthers[pair], C::kCount - 1), weighted(d + 1, C::kOthers[pair], C::kCount - 1), pair,
             out);
    }
    out[kTo - 1] = weighted(d + 1, C::kAll, C::kCount);
  }
};

// The tile's halo starts on the second copy of a pixel.
template <int64_t kTile>
struct DoubledInput {
  static constexpr int64_t kFrom = kTile / 2 + 2, kTo = kTile + 2;
  static constexpr bool kSparse = true;
  HWY_INLINE static void apply(const Vector* coarse, Vector* out) {
    Vector fine[kTo];
    DELTA_UNROLL
    for (int64_t i = 0; i < kTo; ++i) fine[i] = coarse[(i + 1) / 2];
    Input<kTile>::apply(fine, out);
  }
};

template <int64_t kTile>
struct Output {  // A'
  using C = Constants<kTile>;
  static constexpr int64_t kFrom = kTile + 2, kTo = kTile;
  HWY_INLINE static void apply(const Vector* m, Vector* out) {
    DELTA_UNROLL
    for (int64_t i = 0; i < kTile; ++i) {
      DELTA_UNROLL
      for (int64_t pair = 0; pair < C::kCount; ++pair) {
        const Vector part = scaled(m[2 * pair + 2], i % 2 == 0 ? 1 : -1, m[2 * pair + 1]);
        out[i] = pair == 0 ? part : scaled(part, C::kPowers[pair][i], out[i]);
      }
    }
    out[0] = out[0] + m[0];
    out[kTile - 1] = out[kTile - 1] + m[kFrom - 1];
  }
};

template <int64_t kTile>
struct SummedOutput {
  static constexpr int64_t kFrom = kTile + 2, kTo = kTile / 2;
  static constexpr bool kSparse = true;
  HWY_INLINE static void apply(const Vector* m, Vector* out) {
    Vector fine[kTile];
    Output<kTile>::apply(m, fine);
    DELTA_UNROLL
    for (int64_t i = 0; i < kTo; ++i) out[i] = fine[2 * i] + fine[2 * i + 1];
  }
};

template <int64_t kTile>
struct OutputGradient {  // A
  using C = Constants<kTile>;
  static constexpr int64_t kFrom = kTile, kTo = kTile + 2;
  HWY_INLINE static void apply(const Vector* y, Vector* out) {
    out[0] = y[0];
    DELTA_UNROLL
    for (int64_t pair = 0; pair < C::kCount; ++pair) {
      Vector even = y[0];
      Vector odd = y[1];
      DELTA_UNROLL
      for (int64_t i = 2; i < kTile; i += 2) {
        even = scaled(y[i], C::kPowers[pair][i], even);
        odd = scaled(y[i + 1], C::kPowers[pair][i], odd);
      }
      mirror(even, odd, pair, out);
    }
    out[kTo - 1] = y[kTile - 1];
  }
};

template <int64_t kTile>
struct Filter {  // G
  using C = Constants<kTile>;
  static constexpr int64_t kFrom = 3, kTo = kTile + 2;
  HWY_INLINE static void apply(const Vector* g, Vector* out) {
    out[0] = g[0] * splat(C::kAtZero);
    DELTA_UNROLL
    for (int64_t pair = 0; pair < C::kCount; ++pair) {
      const Vector share = splat(C::kAtPair[pair]);
      mirror(scaled(g[2], C::kPowers[pair][2], g[0]) * share, g[1] * share, pair, out);
    }
    out[kTo - 1] = g[2];
  }
};

template <int64_t kTile>
struct FilterGradient {  // G'
  using C = Constants<kTile>;
  static constexpr int64_t kFrom = kTile + 2, kTo = 3;
  HWY_INLINE static void apply(const Vector* u, Vector* out) {
    out[0] = u[0] * splat(C::kAtZero);
    out[1] = zeros();
    out[2] = u[kFrom - 1];
    DELTA_UNROLL
    for (int64_t pair = 0; pair < C::kCount; ++pair) {
      DELTA_UNROLL
      for (int64_t tap = 0; tap < kTo; ++tap) {
        const Vector part = scaled(u[2 * pair + 2], tap == 1 ? -1 : 1, u[2 * pair + 1]);
        out[tap] = scaled(part, C::kAtPair[pair] * C::kPowers[pair][tap], out[tap]);
      }
    }
  }
};

// A square of vectors in memory.
template <class Pointer>
struct Square {
  Pointer first;
  int64_t row_pitch;
  int64_t column_pitch;
};

struct Unchanged {
  HWY_INLINE Vector operator()(Vector x) const { return x; }
};

// Down the columns, then along the rows. The row and column of `kUnread` count as zeros, and those of `kUnwritten` are
// not made.
template <class Transform, int64_t kUnread, int64_t kUnwritten, class Finish = Unchanged>
HWY_INLINE void transform_square(Square<const float*> from, Square<float*> to, Finish finish = {}) {
  constexpr int64_t kFrom = Transform::kFrom;
  constexpr int64_t kTo = Transform::kTo;
  Vector half[kFrom][kTo];
  for (int64_t column = 0; column < kFrom; ++column, from.first += from.column_pitch) {
    if (column == kUnread) continue;
    Vector in[kFrom];
    DELTA_UNROLL
    for (int64_t row = 0; row < kFrom; ++row)
      in[row] = row == kUnread ? zeros() : load(from.first + row * from.row_pitch);
    Transform::apply(in, half[column]);
  }
  for (int64_t row = 0; row < kTo; ++row, to.first += to.row_pitch) {
    if (row == kUnwritten) continue;
    Vector in[kFrom];
    Vector out[kTo];
    DELTA_UNROLL
    for (int64_t column = 0; column < kFrom; ++column) in[column] = column == kUnread ? zeros() : half[column][row];
    Transform::apply(in, out);
    DELTA_UNROLL
    for (int64_t column = 0; column < kTo; ++column) {
      if (column != kUnwritten) store(finish(out[column]), to.first + column * to.column_pitch);
    }
  }
}

template <class Pointer>
HWY_INLINE Square<Pointer> square_at(Pointer pixels, const Patch& patch) {
  return {pixels, patch.pitch * patch.pixel_pitch, patch.pixel_pitch};
}

// Out of line, because in a loop the compiler keeps all the addresses, and spills them.
template <class Transform>
HWY_NOINLINE void to_points(const float* pixels, const Patch& patch, float* points, int64_t pitch) {
  transform_square<Transform, -1, kLeftOut<Transform>>(square_at(pixels, patch),
                                                       {points, Transform::kTo * pitch, pitch});
}

template <class Transform>
HWY_NOINLINE void from_points(const float* points, int64_t pitch, float* pixels, const Patch& patch) {
  transform_square<Transform, kLeftOut<Transform>, -1>({points, Transform::kFrom * pitch, pitch},
                                                       square_at(pixels, patch));
}

template <class Transform>
HWY_NOINLINE void finish_points(const float* points, int64_t pitch, const float* bias, bool relu, float* pixels,
                                const Patch& patch) {
  transform_square<Transform, -1, -1>({points, Transform::kFrom * pitch, pitch}, square_at(pixels, patch),
                                      Finisher(bias, relu, WholeVector{0}));
}

// Calls `visit(pixels, points, lane)` for each vector of each tile. Tiles lie `kStep` pixels apart.
template <int64_t kSide, int64_t kStep, class Visit>
HWY_INLINE void for_each_tile(const Patch patch, int64_t channels, float* points, Visit visit) {
  for (int64_t row = 0; row + kSide <= patch.extent.rows; row += kStep) {
    for (int64_t column = 0; column + kSide <= patch.extent.columns; column += kStep, points += kBlock) {
      float* pixels = patch.pixels + (row * patch.pitch + column) * patch.pixel_pitch;
      for (int64_t lane = 0; lane < channels; lane += kLanes) visit(pixels + lane, points + lane, lane);
    }
  }
}

template <class Transform, int64_t kStep>
void transform_patch(const Patch& patch, int64_t channels, TilePlanes planes) {
  for_each_tile<Transform::kFrom, kStep>(patch, channels, planes.values,
                                         [&](const float* pixels, float* points, int64_t) DELTA_LAMBDA {
                                           to_points<Transform>(pixels, patch, points, planes.pitch);
                                         });
}

template <class Transform>
void transform_back(TilePlanes planes, int64_t channels, const Patch& patch) {
  for_each_tile<Transform::kTo, Transform::kTo>(patch, channels, planes.values,
                                                [&](float* pixels, const float* points, int64_t) DELTA_LAMBDA {
                                                  from_points<Transform>(points, planes.pitch, pixels, patch);
                                                });
}

template <int64_t kTile>
void finish_output(TilePlanes planes, const float* bias, bool relu, const Patch& patch) {
  for_each_tile<kTile, kTile>(patch, kBlock, planes.values,
                              [&](float* pixels, const float* points, int64_t lane) DELTA_LAMBDA {
                                finish_points<Output<kTile>>(
                                    points, planes.pitch, bias != nullptr ? bias + lane : nullptr, relu, pixels, patch);
                              });
}

template <int64_t kTile>
TileTransforms transforms() {
  return {.input = transform_patch<Input<kTile>, kTile>,
          .output = transform_back<Output<kTile>>,
          .output_gradient = transform_patch<OutputGradient<kTile>, kTile>,
          .filter = transform_patch<Filter<kTile>, 3>,
          .filter_gradient = transform_back<FilterGradient<kTile>>,
          .finished_output = finish_output<kTile>,
          .doubled_input = transform_patch<DoubledInput<kTile>, kTile / 2>,
          .summed_output = transform_back<SummedOutput<kTile>>};
}

}  // namespace delta::cpu::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();
