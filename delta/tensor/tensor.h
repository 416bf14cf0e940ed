// Dense tensors: views of memory that something else owns, and tensors that own theirs on the host.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "base/error.h"
#include "delta/tensor/shape.h"

namespace delta {

// A cache line, which is also the widest vector.
inline constexpr int64_t kAlignment = 64;

using Buffer = std::shared_ptr<std::byte>;

// Zeroed and aligned; on huge pages when large. Throws Error when the system refuses.
Buffer allocate_on_host(int64_t bytes);

template <class T>
inline constexpr DType kDTypeOf = std::is_same_v<T, float>    ? DType::f32
                                  : std::is_same_v<T, double> ? DType::f64
                                                              : DType::i32;

struct TensorView {
  TensorType type;
  void* data = nullptr;

  // For an input of a program, which is only read.
  template <class T>
  static TensorView of(const Shape& shape, const T* values) {
    return {{shape, kDTypeOf<T>}, const_cast<T*>(values)};
  }

  const Shape& shape() const { return type.shape; }

  template <class T>
  std::span<T> as() const {
    DELTA_ASSERT(type.dtype == kDTypeOf<T>);
    return {static_cast<T*>(data), static_cast<size_t>(type.shape.elements())};
  }
  std::span<float> floats() const { return as<float>(); }

  // Conversions for any element type.
  double at(int64_t index) const;
  std::vector<double> to_doubles() const;
  void assign(std::span<const double> values) const;
};

// Copies share their memory; copy_of() makes a separate one.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(const TensorType& type);  // zeros
  Tensor(const TensorType& type, const std::vector<double>& values);
  static Tensor copy_of(const TensorView& view);

  const TensorType& type() const { return view_.type; }
  const Shape& shape() const { return view_.type.shape; }
  const TensorView& view() const { return view_; }
  std::span<float> floats() const { return view_.floats(); }

 private:
  Buffer buffer_;
  TensorView view_;
};

}  // namespace delta
