// Layers that apply a function to each value, or to each pixel.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "delta/graph/ops/classes.h"
#include "delta/graph/ops/pointwise.h"
#include "delta/graph/ops/sources.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

using config::Option;

template <Function kFunction>
Value applying(Graph& graph, Value value) {
  return apply(graph, kFunction, value);
}

const Option<Activation> kFunctionApplied(activation_type(), {.key = "activation", .required = true});
const Option<double> kMaxValue(config::number(config::kNotNegative), {.key = "max_value"});
const Option<double> kNegativeSlope(config::number(config::kNotNegative), {.key = "negative_slope"});
const Option<double> kThreshold(config::number(), {.key = "threshold"});
const Option<double> kLeak(config::number(), {.key = "alpha", .default_value = 0.3});
const Option<double> kEluAlpha(config::number(), {.key = "alpha", .default_value = 1.0});
const Option<std::vector<int64_t>> kSharedAxes(config::one_or_more(config::integer(1, 3)), {.key = "shared_axes"});
const WeightArguments kAlpha("alpha", "zeros");

Value rectified(Graph& graph, Value value) { return apply(graph, Function::relu, value); }
// How far the value is below the threshold, or 0.
Value shortfall(Graph& graph, Value value, double threshold) {
  return rectified(graph, add(graph, multiply(graph, value, -1), threshold));
}

// Hendrycks and Gimpel's x (1 + tanh(u)) / 2, which is x sigmoid(2u).
Value gelu_by_tanh(Graph& graph, Value x) {
  const double slope = 2 * std::sqrt(2 / std::numbers::pi);
  const Value gate = multiply(graph, x, add(graph, multiply(graph, square(graph, x), 0.044715 * slope), slope));
  return multiply(graph, x, apply(graph, Function::sigmoid, gate));
}

Value build_activation(LayerBuilder& builder) { return builder.get(kFunctionApplied)(builder.graph, builder.input()); }

Value build_relu(LayerBuilder& builder) {
  Graph& graph = builder.graph;
  const Value x = builder.input();
  const double threshold = builder.find(kThreshold).value_or(0);
  Value y =
      threshold == 0 ? rectified(graph, x) : multiply(graph, x, greater(graph, x, scalar_like(graph, x, threshold)));
  if (const auto most = builder.find(kMaxValue))
    y = threshold < 0 ? clip(graph, y, 0, *most) : minimum(graph, y, *most);
  const double slope = builder.find(kNegativeSlope).value_or(0);
  return slope == 0 ? y : subtract(graph, y, multiply(graph, shortfall(graph, x, threshold), slope));
}

Value build_leaky_relu(LayerBuilder& builder) {
  return apply(builder.graph, Function::leaky_relu, builder.input(), builder.get(kLeak));
}
Value build_elu(LayerBuilder& builder) {
  return apply(builder.graph, Function::elu, builder.input(), builder.get(kEluAlpha));
}

Value build_parametric_relu(LayerBuilder& builder) {
  const Shape shape = builder.input_shape();
  const std::vector<int64_t> shared = builder.find(kSharedAxes).value_or(std::vector<int64_t>{});
  std::vector<int64_t> sizes;
  for (size_t axis = 1; axis < shape.rank(); ++axis) {
    const bool is_shared = std::ranges::count(shared, axis) > 0;
    if (!is_shared && axis + 1 < shape.rank() && !builder.has_fixed_size()) {
      throw Error("would need a weight for each pixel of a tile", "add 'shared_axes: [1, 2]'");
    }
    sizes.push_back(is_shared ? 1 : shape[axis]);
  }
  Graph& graph = builder.graph;
  const Value alpha = builder.weight(kAlpha, sizes);
  const Value negative_part = multiply(graph, shortfall(graph, builder.input(), 0), alpha);
  return subtract(graph, rectified(graph, builder.input()), negative_part);
}

Value build_softmax(LayerBuilder& builder) {
  builder.require_last_axis();
  return softmax(builder.graph, builder.input());
}

}  // namespace

config::Type<Activation> activation_type() {
  return config::named<Activation>(
      {{"linear", [](Graph&, Value x) { return x; }},
       {"relu", rectified},
       {"relu6", [](Graph& graph, Value x) { return minimum(graph, rectified(graph, x), 6); }},
       {"leaky_relu", [](Graph& graph, Value x) { return apply(graph, Function::leaky_relu, x, 0.2); }},
       {"elu", [](Graph& graph, Value x) { return apply(graph, Function::elu, x, 1); }},
       {"selu",
        [](Graph& graph, Value x) {
          return multiply(graph, apply(graph, Function::elu, x, 1.6732632423543772), 1.0507009873554805);
        }},
       {"gelu", applying<Function::gelu>},
       {"gelu_tanh", gelu_by_tanh},
       {"swish", applying<Function::swish>},
       {"silu", applying<Function::swish>},
       {"mish",
        [](Graph& graph, Value x) {
          return multiply(graph, x, apply(graph, Function::tanh, apply(graph, Function::softplus, x)));
        }},
       {"sigmoid", applying<Function::sigmoid>},
       {"hard_sigmoid",
        [](Graph& graph, Value x) { return clip(graph, add(graph, multiply(graph, x, 0.2), 0.5), 0, 1); }},
       {"tanh", applying<Function::tanh>},
       {"softplus", applying<Function::softplus>},
       {"softsign",
        [](Graph& graph, Value x) { return divide(graph, x, add(graph, apply(graph, Function::abs, x), 1)); }},
       {"exponential", applying<Function::exp>},
       {"sqrt", applying<Function::root>},
       {"log", applying<Function::log>},
       {"softmax", softmax}});
}

std::vector<LayerKind> activation_layers() {
  return {{"Activation", "activation", {&kFunctionApplied}, build_activation},
          {"ReLU", "re_lu", {&kMaxValue, &kNegativeSlope, &kThreshold}, build_relu},
          {"LeakyReLU", "leaky_re_lu", {&kLeak}, build_leaky_relu},
          {"PReLU", "p_re_lu", {&kSharedAxes, &kAlpha.initializer, &kAlpha.regularizer}, build_parametric_relu},
          {"ELU", "elu", {&kEluAlpha}, build_elu},
          {"Softmax", "softmax", {&axis_argument()}, build_softmax}};
}

}  // namespace delta::ml
