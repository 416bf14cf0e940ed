// Convolution by a 16x16 discrete Fourier transform, vectorised over channels.
//
// A row of 16 reals is a polynomial modulo z^16 + 1, which is one of 8 complex coefficients modulo z^8 - i. That
// wraps round as the usual transform does, but with a change of sign, which no output that is kept can see. It spares
// the special cases of real input: a tile has exactly 8 x 16 complex frequencies. Each complex product is then made of
// three real ones (Gauss's trick), which gives 384 points that are multiplied just as Winograd's are.
//
// Going back is the adjoint of going forth, with the factor 1/128 left to the filter.
// It is included once for each instruction set, so it has no guard.
#include "delta/backends/cpu/simd/conv_routines.h"
#include "delta/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace delta::cpu::HWY_NAMESPACE::fourier {

constexpr int64_t kSide = kFourierSide;
constexpr int64_t kFolded = kSide / 2;
constexpr float kInverseScale = 1.0F / (kSide * kFolded);

struct Complex {
  Vector real;
  Vector imaginary;
};

// Angles are in 32nds of a turn.
constexpr int kQuarterTurn = 8;
constexpr int kHalfTurn = 16;
constexpr std::array<float, kQuarterTurn + 1> kCosines = {
    1, 0.980785280F, 0.923879533F, 0.831469612F, 0.707106781F, 0.555570233F, 0.382683432F, 0.195090322F, 0};
constexpr float cosine(int angle) { return angle <= kQuarterTurn ? kCosines[angle] : -kCosines[kHalfTurn - angle]; }
constexpr float sine(int angle) {
  return kCosines[angle <= kQuarterTurn ? kQuarterTurn - angle : angle - kQuarterTurn];
}

// (low, high) becomes (low + w high, low - w high), where w is at the angle.
template <int kAngle>
HWY_INLINE void butterfly(Complex& low, Complex& high) {
  const Complex a = low;
  const Complex b = high;
  if constexpr (kAngle == 0) {
    low = {a.real + b.real, a.imaginary + b.imaginary};
    high = {a.real - b.real, a.imaginary - b.imaginary};
  } else if constexpr (kAngle == kQuarterTurn) {
    low = {a.real - b.imaginary, a.imaginary + b.real};
    high = {a.real + b.imaginary, a.imaginary - b.real};
  } else {
    // With the cosine factored out, six multiply-adds do it.
    const Vector tangent = splat(sine(kAngle) / cosine(kAngle));
    const Vector scale = splat(cosine(kAngle));
    const Complex turned{hn::NegMulAdd(tangent, b.imaginary, b.real), fused(tangent, b.real, b.imaginary)};
    low = {fused(scale, turned.real, a.real), fused(scale, turned.imaginary, a.imaginary)};
    high = {hn::NegMulAdd(scale, turned.real, a.real), hn::NegMulAdd(scale, turned.imaginary, a.imaginary)};
  }
}

template <int kAngle>
HWY_INLINE void butterfly_back(Complex& low, Complex& high) {
  const Complex difference{low.real - high.real, low.imaginary - high.imaginary};
  const Vector negated_real = high.real - low.real;
  low = {low.real + high.real, low.imaginary + high.imaginary};
  if constexpr (kAngle == 0) {
    high = difference;
  } else if constexpr (kAngle == kQuarterTurn) {
    high = {difference.imaginary, negated_real};
  } else {
    const Vector along = splat(cosine(kAngle));
    const Vector across = splat(sine(kAngle));
    high = {fused(across, difference.imaginary, along * difference.real),
            hn::NegMulAdd(across, difference.real, along * difference.imaginary)};
  }
}

// Turns the coefficients of a polynomial modulo z^kCount - w into its values at the roots, in an order of its own.
template <int64_t kCount, int kAngle>
HWY_INLINE void evaluate(Complex* z) {
  if constexpr (kCount > 1) {
    DELTA_UNROLL
    for (int64_t i = 0; i < kCount / 2; ++i) butterfly<kAngle / 2>(z[i], z[i + kCount / 2]);
    evaluate<kCount / 2, kAngle / 2>(z);
    evaluate<kCount / 2, kAngle / 2 + kHalfTurn>(z + kCount / 2);
  }
}

template <int64_t kCount, int kAngle>
HWY_INLINE void evaluate_back(Complex* z) {
  if constexpr (kCount > 1) {
    evaluate_back<kCount / 2, kAngle / 2>(z);
    evaluate_back<kCount / 2, kAngle / 2 + kHalfTurn>(z + kCount / 2);
    DELTA_UNROLL
    for (int64_t i = 0; i < kCount / 2; ++i) butterfly_back<kAngle / 2>(z[i], z[i + kCount / 2]);
  }
}

// A tile whose rows are transformed and whose columns are not.
using HalfWay = Complex[kFolded][kSide];

// The tile is one vector of the patch, and zeros beyond it.
HWY_NOINLINE inline void transform_rows(const Patch& patch, int64_t lane, HalfWay& half) {
  const Extent extent = patch.extent;
  const int64_t pitch = patch.pixel_pitch;
  for (int64_t row = 0; row < kSide; ++row) {
    Complex z[kFolded];
    if (row < extent.rows) {
      const float* pixels = patch.pixels + row * patch.pitch * pitch + lane;
      const auto at = [&](int64_t column)
                          DELTA_LAMBDA { return column < extent.columns ? load(pixels + column * pitch) : zeros(); };
      DELTA_UNROLL
      for (int64_t i = 0; i < kFolded; ++i) z[i] = {at(i), at(i + kFolded)};
      evaluate<kFolded, kQuarterTurn>(z);
    } else {
      DELTA_UNROLL
      for (Complex& each : z) each = {zeros(), zeros()};
    }
    DELTA_UNROLL
    for (int64_t i = 0; i < kFolded; ++i) half[i][row] = z[i];
  }
}

// Only `extent` pixels are written.
HWY_NOINLINE inline void transform_rows_back(const HalfWay& half, Extent extent, float* pixels, int64_t row_pitch) {
  for (int64_t row = 0; row < extent.rows; ++row, pixels += row_pitch) {
    Complex z[kFolded];
    DELTA_UNROLL
    for (int64_t i = 0; i < kFolded; ++i) z[i] = half[i][row];
    evaluate_back<kFolded, kQuarterTurn>(z);
    DELTA_UNROLL
    for (int64_t column = 0; column < kSide; ++column) {
      const Complex& folded = z[column % kFolded];
      if (column < extent.columns) store(column < kFolded ? folded.real : folded.imaginary, pixels + column * kBlock);
    }
  }
}

// Gauss's (a + ib)(c + id) = (k0 - k2) + i(k0 + k1), with k = {(a + b) c, a (d - c), b (c + d)}.
struct Triple {
  Vector first;
  Vector second;
  Vector third;
};

struct Input {
  HWY_INLINE static Triple split(Complex x) { return {x.real + x.imaginary, x.real, x.imaginary}; }
};

// A network's convolution is a correlation, so the filter is conjugated.
struct Filter {
  HWY_INLINE static Triple split(Complex f) {
    const Vector c = f.real * splat(kInverseScale);
    const Vector d = f.imaginary * splat(-kInverseScale);
    return {c, d - c, c + d};
  }
  HWY_INLINE static Complex join(Triple k) {
    return {(k.first - k.second + k.third) * splat(kInverseScale), (k.second + k.third) * splat(-kInverseScale)};
  }
};

// As with the filter, `split` and `join` are each other's transposes, which is what a gradient needs.
struct Output {
  HWY_INLINE static Triple split(Complex y) { return {y.real + y.imaginary, y.imaginary, hn::Neg(y.real)}; }
  HWY_INLINE static Complex join(Triple k) { return {k.first - k.third, k.first + k.second}; }
};

template <class Operand>
HWY_NOINLINE void to_points(const Patch& patch, int64_t lane, float* points, int64_t pitch) {
  HalfWay half;
  transform_rows(patch, lane, half);
  for (auto& column : half) {
    evaluate<kSide, 0>(column);
    for (const Complex& value : column) {
      const Triple k = Operand::split(value);
      store(k.first, points);
      store(k.second, points + pitch);
      store(k.third, points + 2 * pitch);
      points += 3 * pitch;
    }
  }
}

template <class Operand>
HWY_NOINLINE void from_points(const float* points, int64_t pitch, Extent extent, float* pixels, int64_t row_pitch) {
  HalfWay half;
  for (auto& column : half) {
    for (Complex& value : column) {
      value = Operand::join({load(points), load(points + pitch), load(points + 2 * pitch)});
      points += 3 * pitch;
    }
    evaluate_back<kSide, 0>(column);
  }
  transform_rows_back(half, extent, pixels, row_pitch);
}

// A patch is a single tile.
template <class Operand>
void transform_patch(const Patch& patch, int64_t channels, TilePlanes planes) {
  for (int64_t lane = 0; lane < channels; lane += kLanes) {
    to_points<Operand>(patch, lane, planes.values + lane, planes.pitch);
  }
}

template <class Operand>
void transform_back(TilePlanes planes, int64_t channels, const Patch& patch) {
  for (int64_t lane = 0; lane < channels; lane += kLanes) {
    from_points<Operand>(planes.values + lane, planes.pitch, patch.extent, patch.pixels + lane, patch.pitch * kBlock);
  }
}

inline TileTransforms transforms() {
  return {.input = transform_patch<Input>,
          .output = transform_back<Output>,
          .output_gradient = transform_patch<Output>,
          .filter = transform_patch<Filter>,
          .filter_gradient = transform_back<Filter>};
}

}  // namespace delta::cpu::HWY_NAMESPACE::fourier
HWY_AFTER_NAMESPACE();
