// Bodies with one thread to an element or a few: copies, dropout and noise, and the updates of parameters. Random keys,
// rates, steps and gates are read on the device, so that a recorded step follows them.
#pragma once

#include "delta/backends/cuda/device/elements.h"
#include "delta/graph/ops/dropout.h"

namespace delta::cuda {

// Some channels of every pixel.
struct ChannelRange {
  Floats values;
  Index pixel_pitch;
  Index first;
  Index count;
};

// Where `to` has more channels, they become zeros.
template <int kWidth>
struct CopyChannels {
  ChannelRange from;
  ChannelRange to;

  DELTA_ANYWHERE void operator()(Index thread) const {
    const Index pixel = thread * kWidth / to.count;
    const Index channel = thread * kWidth % to.count;
    to.values.store(pixel * to.pixel_pitch + to.first + channel,
                    channel < from.count ? from.values.load<kWidth>(pixel * from.pixel_pitch + from.first + channel)
                                         : Lanes<kWidth>::all(0));
  }
};

// Between the graph's filter, [tap][input][output], and the libraries', [output][tap][input], which may be padded.
struct RepackFilter {
  bool unpacks;
  Index taps;
  Index inputs;
  Index outputs;
  Index packed_inputs;
  Floats in;
  Floats out;

  DELTA_ANYWHERE void operator()(Index thread) const {
    if (unpacks) {
      const Index row = thread / outputs;
      return out.set(thread, in.get((thread % outputs * taps + row / inputs) * packed_inputs + row % inputs));
    }
    const Index input = thread % packed_inputs;
    const Index tap = thread / packed_inputs % taps;
    const Index output = thread / packed_inputs / taps;
    out.set(thread, input < inputs && output < outputs ? in.get((tap * inputs + input) * outputs + output) : 0);
  }
};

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

struct Gate {
  const float* value;  // or null

  DELTA_ANYWHERE bool is_shut() const { return value != nullptr && *value == 0; }
};

struct AssignElements {
  Gate gate;
  float* parameter;
  const float* value;

  DELTA_ANYWHERE void operator()(Index i) const {
    if (!gate.is_shut()) parameter[i] = value[i];
  }
};

struct SgdElements {
  Gate gate;
  float momentum;
  bool nesterov;
  float* parameter;
  float* velocity;
  const float* gradient;
  const float* rate;

  DELTA_ANYWHERE void operator()(Index i) const {
    if (gate.is_shut()) return;
    const float descent = *rate * gradient[i];
    const float speed = momentum * velocity[i] - descent;
    velocity[i] = speed;
    parameter[i] += nesterov ? momentum * speed - descent : speed;
  }
};

struct AdamElements {
  // 1 - beta^step would lose most of its digits in float32, so these are worked out from doubles.
  struct Decay {
    float complement;
    float logarithm;
  };
  Gate gate;
  Decay first_decay;
  Decay second_decay;
  float epsilon;
  float weight_decay;
  float* parameter;
  float* first;
  float* second;
  const float* gradient;
  const float* rate;
  const float* step;

  DELTA_ANYWHERE void operator()(Index i) const {
    if (gate.is_shut()) return;
    const float g = gradient[i];
    first[i] += first_decay.complement * (g - first[i]);
    second[i] += second_decay.complement * (g * g - second[i]);
    const float correction = sqrtf(-expm1f(*step * second_decay.logarithm)) / -expm1f(*step * first_decay.logarithm);
    parameter[i] -= *rate * (weight_decay * parameter[i] + correction * first[i] / (sqrtf(second[i]) + epsilon));
  }
};

}  // namespace delta::cuda
