// What the kernels' bodies are written with. A body is a plain struct that does one thread's work, and shares nothing
// with other threads. So it gives the same bits in any order, and can be run on the host as well.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdint>

#include "delta/tensor/shape.h"

#if defined(__CUDACC__)
#define DELTA_ANYWHERE __host__ __device__ __forceinline__
#define DELTA_UNROLLED _Pragma("unroll")
#else
#define DELTA_ANYWHERE inline
#define DELTA_UNROLLED
#endif

namespace delta::cuda {

// Division is several times quicker in 32 bits. No tensor on a device has 2^31 elements.
using Index = uint32_t;

// The elements that a thread takes at once, where the channels allow: 16 bytes of a 16-bit type.
inline constexpr int kWide = 8;

template <int kWidth>
struct Lanes {
  float at[kWidth];

  template <class Formula>
  DELTA_ANYWHERE static Lanes of(Formula formula) {
    Lanes result;
    DELTA_UNROLLED
    for (int lane = 0; lane < kWidth; ++lane) result.at[lane] = formula(lane);
    return result;
  }
  DELTA_ANYWHERE static Lanes all(float value) {
    return of([=](int) { return value; });
  }
  DELTA_ANYWHERE void add(const Lanes& term) {
    DELTA_UNROLLED
    for (int lane = 0; lane < kWidth; ++lane) at[lane] += term.at[lane];
  }
  DELTA_ANYWHERE void add_product(const Lanes& left, const Lanes& right) {
    DELTA_UNROLLED
    for (int lane = 0; lane < kWidth; ++lane) at[lane] += left.at[lane] * right.at[lane];
  }
};

// A tensor of any float type. Arithmetic is always in float32. An index is a multiple of the width.
struct Floats {
  void* data = nullptr;
  DType dtype = DType::f32;

  template <int kWidth>
  DELTA_ANYWHERE Lanes<kWidth> load(Index index) const {
    if (dtype == DType::f16) return load_as<__half, kWidth>(index);
    if (dtype == DType::bf16) return load_as<__nv_bfloat16, kWidth>(index);
    return load_as<float, kWidth>(index);
  }
  template <int kWidth>
  DELTA_ANYWHERE void store(Index index, const Lanes<kWidth>& values) const {
    if (dtype == DType::f16) return store_as<__half>(index, values);
    if (dtype == DType::bf16) return store_as<__nv_bfloat16>(index, values);
    store_as<float>(index, values);
  }
  DELTA_ANYWHERE float get(Index index) const { return load<1>(index).at[0]; }
  DELTA_ANYWHERE void set(Index index, float value) const { store<1>(index, {{value}}); }

 private:
  // The alignment lets one instruction move it.
  template <class T, int kWidth>
  struct alignas(sizeof(T) * kWidth) Packed {
    T at[kWidth];
  };

  template <class T, int kWidth>
  DELTA_ANYWHERE Lanes<kWidth> load_as(Index index) const {
    const Packed<T, kWidth> packed = *reinterpret_cast<const Packed<T, kWidth>*>(static_cast<const T*>(data) + index);
    return Lanes<kWidth>::of([&](int lane) { return static_cast<float>(packed.at[lane]); });
  }
  template <class T, int kWidth>
  DELTA_ANYWHERE void store_as(Index index, const Lanes<kWidth>& values) const {
    Packed<T, kWidth> packed;
    DELTA_UNROLLED
    for (int lane = 0; lane < kWidth; ++lane) packed.at[lane] = static_cast<T>(values.at[lane]);
    *reinterpret_cast<Packed<T, kWidth>*>(static_cast<T*>(data) + index) = packed;
  }
};

struct Position {
  Index sample;
  Index row;
  Index column;
  Index channel;
};

// A shape of four axes.
struct Box {
  Index samples;
  Index rows;
  Index columns;
  Index channels;

  DELTA_ANYWHERE Position position(Index index) const {
    const Index pixel = index / channels;
    const Index line = pixel / columns;
    return {line / rows, line % rows, pixel % columns, index % channels};
  }
  DELTA_ANYWHERE Index index(const Position& at) const {
    return ((at.sample * rows + at.row) * columns + at.column) * channels + at.channel;
  }
};

}  // namespace delta::cuda
