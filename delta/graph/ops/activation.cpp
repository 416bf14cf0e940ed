#include "delta/graph/ops/activation.h"

namespace delta {

Value apply(Graph& graph, Function function, Value value, double parameter) {
  return graph.add(ops::Unary{function, parameter}, {value});
}
Value softmax(Graph& graph, Value logits) { return graph.add(ops::Softmax{}, {logits}); }

namespace ops {
namespace {

Types like_one_input(const Types& inputs) {
  require(inputs.size() == 1 && inputs[0].is_float(), "one float input", inputs);
  return inputs;
}

Types like_both_inputs(const Types& inputs) {
  require(inputs.size() == 2 && inputs[0].is_float() && inputs[0] == inputs[1], "two inputs of one type", inputs);
  return {inputs[0]};
}

}  // namespace

Attributes Unary::attributes() const {
  const Attributes name("function", function,
                        {"relu", "sigmoid", "tanh", "inverse_root", "root", "exp", "log", "abs", "power", "leaky_relu",
                         "elu", "softplus", "swish", "gelu"});
  return function >= Function::power && function <= Function::elu ? Attributes{name, {"parameter", parameter}} : name;
}

Types Unary::output_types(const Types& inputs) const { return like_one_input(inputs); }

void Unary::backward(Backward& pass) const {
  const Value known = gradient_takes_output(function) ? pass.output() : pass.input(0);
  pass.give(0, pass.graph.add(UnaryGradient{function, parameter}, {pass.incoming(), known}));
}

Types UnaryGradient::output_types(const Types& inputs) const { return like_both_inputs(inputs); }

Types Softmax::output_types(const Types& inputs) const { return like_one_input(inputs); }

void Softmax::backward(Backward& pass) const {
  pass.give(0, pass.graph.add(SoftmaxGradient{}, {pass.incoming(), pass.output()}));
}

Types SoftmaxGradient::output_types(const Types& inputs) const { return like_both_inputs(inputs); }

}  // namespace ops
}  // namespace delta
