// Layers that apply a function to each pixel.
#include "delta/graph/ops/activation.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

template <Function kFunction>
Value applying(Graph& graph, Value value) {
  return apply(graph, kFunction, value);
}

Value unchanged(Graph&, Value value) { return value; }

const config::Option<Activation> kActivation(activation_type(), {.key = "activation", .required = true});

Value build_activation(LayerBuilder& builder) { return builder.get(kActivation)(builder.graph, builder.input()); }
Value build_relu(LayerBuilder& builder) { return apply(builder.graph, Function::relu, builder.input()); }
Value build_softmax(LayerBuilder& builder) { return softmax(builder.graph, builder.input()); }

}  // namespace

config::Type<Activation> activation_type() {
  return config::named<Activation>({{"linear", unchanged},
                                    {"relu", applying<Function::relu>},
                                    {"sigmoid", applying<Function::sigmoid>},
                                    {"tanh", applying<Function::tanh>},
                                    {"softmax", softmax}});
}

std::vector<LayerKind> activation_layers() {
  return {{"Activation", "activation", {&kActivation}, build_activation},
          {"ReLU", "re_lu", {}, build_relu},
          {"Softmax", "softmax", {&channel_axis_argument()}, build_softmax}};
}

}  // namespace delta::ml
