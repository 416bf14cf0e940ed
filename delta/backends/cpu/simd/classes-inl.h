// Softmax and cross-entropy on one plane of `count` pixels per class, vectorised over pixels.
// It is included once for each instruction set, so it has no guard.
#include "delta/backends/cpu/simd/functions-inl.h"
#include "delta/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace delta::cpu::HWY_NAMESPACE {

// Highway can take apart and put together pixels of up to four channels.
constexpr int64_t kMostInterleaved = 4;

inline void to_planes(const float* pixels, int64_t channels, float* planes, int64_t count) {
  int64_t done = 0;
  for (; channels <= kMostInterleaved && done + kLanes <= count; done += kLanes) {
    const float* from = pixels + done * channels;
    Vector parts[kMostInterleaved] = {load(from), zeros(), zeros(), zeros()};
    if (channels == 2) hn::LoadInterleaved2(kTag, from, parts[0], parts[1]);
    if (channels == 3) hn::LoadInterleaved3(kTag, from, parts[0], parts[1], parts[2]);
    if (channels == 4) hn::LoadInterleaved4(kTag, from, parts[0], parts[1], parts[2], parts[3]);
    DELTA_UNROLL
    for (int64_t plane = 0; plane < kMostInterleaved; ++plane) {
      if (plane < channels) store(parts[plane], planes + plane * count + done);
    }
  }
  for (int64_t plane = 0; plane < channels; ++plane) {
    DELTA_UNROLL
    for (int64_t pixel = done; pixel < count; ++pixel) planes[plane * count + pixel] = pixels[pixel * channels + plane];
  }
}

inline void from_planes(const float* planes, int64_t channels, float* pixels, int64_t count) {
  int64_t done = 0;
  for (; channels <= kMostInterleaved && done + kLanes <= count; done += kLanes) {
    float* to = pixels + done * channels;
    const auto part = [&](int64_t plane) DELTA_LAMBDA { return load(planes + plane * count + done); };
    if (channels == 1) store(part(0), to);
    if (channels == 2) hn::StoreInterleaved2(part(0), part(1), kTag, to);
    if (channels == 3) hn::StoreInterleaved3(part(0), part(1), part(2), kTag, to);
    if (channels == 4) hn::StoreInterleaved4(part(0), part(1), part(2), part(3), kTag, to);
  }
  for (int64_t plane = 0; plane < channels; ++plane) {
    DELTA_UNROLL
    for (int64_t pixel = done; pixel < count; ++pixel) pixels[pixel * channels + plane] = planes[plane * count + pixel];
  }
}

// These go plane by plane, because neighbouring pixels can be worked on at once, and one pixel's classes cannot.
// `spare` has room for one plane.
inline void subtract_largest(float* planes, int64_t channels, float* spare, int64_t count) {
  const auto larger = [](Vector a, Vector b) DELTA_LAMBDA { return hn::Max(a, b); };
  for (int64_t plane = 0; plane < channels; ++plane) {
    map(spare, count, larger, plane == 0 ? planes : spare, planes + plane * count);
  }
  for (float* plane = planes; plane != planes + channels * count; plane += count) {
    map(
        plane, count, [](Vector a, Vector b) DELTA_LAMBDA { return a - b; }, plane, spare);
  }
}

inline void raise_and_add(float* planes, int64_t channels, float* totals, int64_t count) {
  std::fill_n(totals, count, 0.0F);
  for (float* plane = planes; plane != planes + channels * count; plane += count) {
    for_each_vector(count, [&](auto at) DELTA_LAMBDA {
      const Vector raised = exponential(at.get(plane));
      at.put(plane, raised);
      at.put(totals, at.get(totals) + raised);
    });
  }
}

inline void softmax(float* planes, int64_t channels, float* spare, int64_t count) {
  subtract_largest(planes, channels, spare, count);
  raise_and_add(planes, channels, spare, count);
  for_each_vector(count, [&](auto at) DELTA_LAMBDA {
    const Vector share = splat(1) / at.get(spare);
    for (float* plane = planes; plane != planes + channels * count; plane += count)
      at.put(plane, at.get(plane) * share);
  });
}

inline void softmax_gradient(float* incoming, const float* probabilities, int64_t channels, int64_t count) {
  for_each_vector(count, [&](auto at) DELTA_LAMBDA {
    Vector mean = zeros();
    for (int64_t plane = 0; plane < channels * count; plane += count) {
      mean = fused(at.get(incoming + plane), at.get(probabilities + plane), mean);
    }
    for (int64_t plane = 0; plane < channels * count; plane += count) {
      at.put(incoming + plane, (at.get(incoming + plane) - mean) * at.get(probabilities + plane));
    }
  });
}

// For each pixel, `of_class(label)`, or 0 if it has no label.
template <class OfClass>
HWY_INLINE Vector choose(Vector labels, int64_t channels, OfClass of_class) {
  Vector chosen = zeros();
  Vector label = zeros();
  for (int64_t plane = 0; plane < channels; ++plane, label = label + splat(1)) {
    chosen = hn::IfThenElse(labels == label, of_class(plane), chosen);
  }
  return chosen;
}

inline void cross_entropy(float* planes, int64_t channels, const float* labels, const float* weights, float* losses,
                          float* spare, int64_t count) {
  subtract_largest(planes, channels, spare, count);
  for_each_vector(count, [&](auto at) DELTA_LAMBDA {
    const auto logit = [&](int64_t plane) DELTA_LAMBDA { return at.get(planes + plane * count); };
    at.put(losses, choose(at.get(labels), channels, logit));
  });
  raise_and_add(planes, channels, spare, count);
  for_each_vector(count, [&](auto at) DELTA_LAMBDA {
    const Vector weight = choose(at.get(labels), channels, [&](int64_t i) DELTA_LAMBDA { return splat(weights[i]); });
    const Vector total = at.get(spare);
    const Vector loss = weight * (keeping_nan(total, hn::Log(kTag, total)) - at.get(losses));
    at.put(losses, hn::IfThenZeroElse(at.get(labels) < zeros(), loss));
  });
}

inline void cross_entropy_gradient(float* planes, int64_t channels, const float* labels, const float* factors,
                                   float* spare, int64_t count) {
  subtract_largest(planes, channels, spare, count);
  raise_and_add(planes, channels, spare, count);
  for_each_vector(count, [&](auto at) DELTA_LAMBDA {
    const Vector own = at.get(labels);
    const Vector factor = choose(own, channels, [&](int64_t i) DELTA_LAMBDA { return splat(factors[i]); });
    const Vector share = factor / at.get(spare);
    Vector label = zeros();
    for (float* plane = planes; plane != planes + channels * count; plane += count, label = label + splat(1)) {
      at.put(plane, at.get(plane) * share - hn::IfThenElseZero(own == label, factor));
    }
  });
}

}  // namespace delta::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
