#include "ml/networks/weights.h"

#include <algorithm>
#include <cmath>

#include "delta/engine.h"
#include "delta/tensor/random.h"

namespace delta::ml {

Weights initial_weights(const std::vector<WeightDeclaration>& declarations, uint64_t seed) {
  Weights weights;
  for (const WeightDeclaration& each : declarations) {
    RandomStream random(seed, each.initializer.seed, 0, each.name);
    weights[each.name] = {each.shape, draw_values(each.initializer, each.shape, random)};
  }
  return weights;
}

void store_weights(const Weights& weights, Engine& engine) {
  for (const auto& [name, weight] : weights)
    engine.set_parameter(name, TensorView::of(Shape(weight.shape), weight.values.data()));
}

Weights fetch_weights(const std::vector<WeightDeclaration>& declarations, const ParameterStore& store) {
  Weights weights;
  for (const WeightDeclaration& each : declarations) {
    const Tensor tensor = store.get(each.name);
    weights[each.name] = {each.shape, {tensor.floats().begin(), tensor.floats().end()}};
  }
  return weights;
}

bool is_finite(const Weight& weight) {
  return std::ranges::all_of(weight.values, [](float value) { return std::isfinite(value); });
}

}  // namespace delta::ml
