// A network's weights as plain arrays, with Keras 2's names, layouts and initialisers.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ml/networks/initializers.h"

namespace delta {
class Engine;
class ParameterStore;
}  // namespace delta

namespace delta::ml {

struct Weight {
  std::vector<int64_t> shape;
  std::vector<float> values;

  bool operator==(const Weight&) const = default;
};

// By "layer/weight", as in "conv2d/kernel". The same names are used in the engine's store.
using Weights = std::map<std::string, Weight>;

struct WeightDeclaration {
  std::string name;
  std::vector<int64_t> shape;
  Initializer initializer{};
  bool trainable = true;
};

// Each weight depends only on the seed and its own declaration.
Weights initial_weights(const std::vector<WeightDeclaration>& declarations, uint64_t seed);

// On all of its members.
void store_weights(const Weights& weights, Engine& engine);
Weights fetch_weights(const std::vector<WeightDeclaration>& declarations, const ParameterStore& store);

bool is_finite(const Weight& weight);

}  // namespace delta::ml
