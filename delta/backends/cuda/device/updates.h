// The updates of parameters. Rate, step and gate are read on the device, so that a recorded step follows them.
#pragma once

#include "delta/backends/cuda/device/elements.h"

namespace delta::cuda {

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
