// Keras 2's initializers and regularizers, written as `name`, `{Name: {arguments}}` or `{class_name, config}`.
#pragma once

#include <cstdint>
#include <vector>

#include "config/component.h"
#include "config/types.h"

namespace delta {
class RandomStream;
}

namespace delta::ml {

config::Component read_keras_object(const config::Value& value, const char* what);

struct Initializer {
  enum class Distribution { constant, uniform, normal, truncated_normal, orthogonal, identity };
  // With a fan, `deviation` is divided by its root.
  enum class Fan { none, in, out, average };
  Distribution distribution = Distribution::constant;
  double mean = 0;
  double deviation = 1;
  Fan fan = Fan::none;
  // Mixed with the run's.
  int64_t seed = 0;
};

config::Type<Initializer> initializer_type();
std::vector<float> draw_values(const Initializer& initializer, const std::vector<int64_t>& shape, RandomStream& random);

struct Regularizer {
  double l1 = 0;
  double l2 = 0;
};

config::Type<Regularizer> regularizer_type();

}  // namespace delta::ml
