// Shapes and element types. Images are laid out as (batch, rows, columns, channels).
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "base/rounding.h"

namespace delta {

enum class Axis { rows, columns };
inline constexpr std::array kAxes = {Axis::rows, Axis::columns};

// A size, step or offset along both axes of an image.
struct Extent {
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t& operator[](Axis axis) { return axis == Axis::rows ? rows : columns; }
  int64_t operator[](Axis axis) const { return axis == Axis::rows ? rows : columns; }
  int64_t area() const { return rows * columns; }
  bool operator==(const Extent&) const = default;
};

// Arithmetic along both axes at once.
inline Extent operator+(Extent a, Extent b) { return {a.rows + b.rows, a.columns + b.columns}; }
inline Extent operator-(Extent a, Extent b) { return {a.rows - b.rows, a.columns - b.columns}; }
inline Extent operator*(Extent a, Extent b) { return {a.rows * b.rows, a.columns * b.columns}; }
inline Extent operator/(Extent a, Extent b) { return {a.rows / b.rows, a.columns / b.columns}; }
inline Extent operator+(Extent a, int64_t b) { return a + Extent{b, b}; }
inline Extent operator-(Extent a, int64_t b) { return a - Extent{b, b}; }
inline Extent operator*(Extent a, int64_t b) { return a * Extent{b, b}; }
inline Extent operator/(Extent a, int64_t b) { return a / Extent{b, b}; }
inline Extent operator-(Extent a) { return Extent{} - a; }
inline Extent min(Extent a, Extent b) { return {std::min(a.rows, b.rows), std::min(a.columns, b.columns)}; }
inline Extent max(Extent a, Extent b) { return {std::max(a.rows, b.rows), std::max(a.columns, b.columns)}; }
inline Extent floor_div(Extent a, Extent b) { return {floor_div(a.rows, b.rows), floor_div(a.columns, b.columns)}; }
inline Extent ceil_div(Extent a, Extent b) { return -floor_div(-a, b); }
// Whether `a` is at most `b` along both axes.
inline bool fits_in(Extent a, Extent b) { return a.rows <= b.rows && a.columns <= b.columns; }

class Shape {
 public:
  static constexpr size_t kMaxRank = 4;
  // Far beyond any machine's memory, and low enough that sums of sizes in bytes cannot overflow.
  static constexpr int64_t kMaxElements = int64_t{1} << 44;

  Shape() = default;  // a scalar
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  explicit Shape(std::span<const int64_t> sizes);
  static Shape image(int64_t batch, Extent extent, int64_t channels) {
    return {batch, extent.rows, extent.columns, channels};
  }

  size_t rank() const { return rank_; }
  int64_t operator[](size_t axis) const { return sizes_[axis]; }
  std::span<const int64_t> sizes() const { return {sizes_.data(), rank_}; }
  int64_t elements() const;

  int64_t batch() const { return sizes_[0]; }
  Extent extent() const { return {sizes_[1], sizes_[2]}; }
  // The last axis, and all the others together.
  int64_t channels() const { return rank_ == 0 ? 1 : sizes_[rank_ - 1]; }
  int64_t pixels() const { return elements() / channels(); }
  Shape with_channels(int64_t channels) const;
  // With axes of size 1 in front.
  Shape with_four_axes() const;

  bool operator==(const Shape&) const = default;

 private:
  std::array<int64_t, kMaxRank> sizes_{};
  size_t rank_ = 0;
};

// f64 runs on the reference backend only, where it lets gradients be checked against finite differences.
// The 16-bit types are only brought in by the compiler, for a backend of mixed precision.
enum class DType { f32, f64, i32, f16, bf16 };

constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

struct TensorType {
  Shape shape;
  DType dtype = DType::f32;

  int64_t bytes() const { return shape.elements() * (dtype == DType::f64 ? 8 : is_half(dtype) ? 2 : 4); }
  bool is_float() const { return dtype != DType::i32; }
  TensorType with_channels(int64_t channels) const { return {shape.with_channels(channels), dtype}; }
  TensorType with_extent(Extent extent) const { return {Shape::image(shape.batch(), extent, shape.channels()), dtype}; }
  bool operator==(const TensorType&) const = default;
};

std::string to_string(Extent extent);  // "63x62"
std::string to_string(const Shape& shape);
std::string to_string(DType dtype);
std::string to_string(const TensorType& type);  // "f32[8,64,64,3]"

}  // namespace delta
