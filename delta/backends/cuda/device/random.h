// Dropout and noise. The key is read on the device, so that a recorded step draws anew each time.
#pragma once

#include "delta/backends/cuda/device/elements.h"
#include "delta/graph/ops/dropout.h"

namespace delta::cuda {

struct Draws {
  const int32_t* key;
  uint64_t purpose;
  Index sample_size;

  DELTA_ANYWHERE ops::DropoutMask mask(Index index, int32_t threshold = 0) const {
    return ops::DropoutMask::of(key, index / sample_size, purpose, threshold);
  }
};

struct DropElements {
  Draws draws;
  int32_t threshold;
  float gain;
  Floats in;
  Floats out;

  DELTA_ANYWHERE void operator()(Index thread) const {
    out.set(thread, draws.mask(thread, threshold).keeps(thread % draws.sample_size) ? in.get(thread) * gain : 0);
  }
};

struct DrawNoise {
  Draws draws;
  Floats out;

  DELTA_ANYWHERE void operator()(Index thread) const {
    const ops::DropoutMask mask = draws.mask(thread);
    const auto uniform = [&](Index which) {
      return (static_cast<float>(mask.hash(2 * (thread % draws.sample_size) + which) >> 9) + 0.5F) *
             ops::Noise::kUniformStep;
    };
    out.set(thread, sqrtf(-2 * logf(uniform(0))) * cosf(6.2831853F * uniform(1)));
  }
};

}  // namespace delta::cuda
