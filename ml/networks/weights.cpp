#include "ml/networks/weights.h"

#include <algorithm>
#include <cmath>

#include "delta/tensor/random.h"
#include "delta/vm/parameter_store.h"

namespace delta::ml {
namespace {

// Cut at two deviations, then widened so that its deviation is 1 again.
double truncated_normal(RandomStream& random) {
  constexpr double kDeviationAfterCut = 0.87962566103423978;
  while (true) {
    const double draw = random.normal();
    if (std::abs(draw) < 2) return draw / kDeviationAfterCut;
  }
}

std::vector<float> initial_values(const WeightDeclaration& declaration, uint64_t seed) {
  const Initializer kind = declaration.initializer;
  const Shape shape(declaration.shape);
  std::vector<float> values(shape.elements(), kind == Initializer::ones ? 1.0F : 0.0F);
  if (kind == Initializer::zeros || kind == Initializer::ones) return values;

  // Keras takes the last two axes for input and output, also in a transposed convolution's kernel.
  const int64_t fan_in = shape.rank() > 1 ? shape.pixels() : shape.elements();
  const int64_t fan_out = shape.rank() > 1 ? shape.elements() / shape[shape.rank() - 2] : shape.elements();
  const bool is_he = kind == Initializer::he_uniform || kind == Initializer::he_normal;
  const bool is_uniform = kind == Initializer::he_uniform || kind == Initializer::glorot_uniform;
  const double deviation = std::sqrt(2 / static_cast<double>(is_he ? fan_in : fan_in + fan_out));
  RandomStream random(seed, 0, 0, declaration.name);
  for (float& value : values) {
    const double draw = is_uniform ? std::numbers::sqrt3 * random.uniform(-1, 1) : truncated_normal(random);
    value = static_cast<float>(deviation * draw);
  }
  return values;
}

}  // namespace

config::Type<Initializer> initializer_type() {
  return config::named<Initializer>({{"zeros", Initializer::zeros},
                                     {"ones", Initializer::ones},
                                     {"glorot_uniform", Initializer::glorot_uniform},
                                     {"glorot_normal", Initializer::glorot_normal},
                                     {"he_uniform", Initializer::he_uniform},
                                     {"he_normal", Initializer::he_normal}});
}

Weights initial_weights(const std::vector<WeightDeclaration>& declarations, uint64_t seed) {
  Weights weights;
  for (const WeightDeclaration& each : declarations) weights[each.name] = {each.shape, initial_values(each, seed)};
  return weights;
}

void store_weights(const Weights& weights, ParameterStore& store) {
  for (const auto& [name, weight] : weights) store.set(name, TensorView::of(Shape(weight.shape), weight.values.data()));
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
