#include "delta/graph/ops/classes.h"

#include "base/error.h"
#include "delta/graph/ops/pointwise.h"

namespace delta {

Value softmax(Graph& graph, Value logits) { return graph.add(ops::Softmax{}, {logits}); }

Value cross_entropy(Graph& graph, Value logits, Value labels, Value class_weights) {
  return graph.add(ops::CrossEntropy{}, {logits, labels, class_weights});
}

Value look_up(Graph& graph, Value labels, Value table) { return graph.add(ops::LookUp{}, {labels, table}); }

namespace ops {
namespace {

void require_logits_labels_weights(const Types& inputs) {
  require(inputs.size() == 3 && is_image(inputs[0]), "logits, labels and class weights", inputs);
  const Shape& logits = inputs[0].shape;
  require(inputs[1] == TensorType{{logits[0], logits[1], logits[2]}, DType::i32} &&
              inputs[2] == TensorType{{logits.channels()}, inputs[0].dtype},
          "logits with a label for each pixel and a weight for each class", inputs);
}

}  // namespace

Types Softmax::output_types(const Types& inputs) const { return Unary{}.output_types(inputs); }
Types SoftmaxGradient::output_types(const Types& inputs) const { return UnaryGradient{}.output_types(inputs); }

void Softmax::backward(Backward& pass) const {
  pass.give(0, pass.graph.add(SoftmaxGradient{}, {pass.incoming(), pass.output()}));
}

Types CrossEntropy::output_types(const Types& inputs) const {
  require_logits_labels_weights(inputs);
  return Types(2, {{}, inputs[0].dtype});
}

void CrossEntropy::backward(Backward& pass) const {
  DELTA_ASSERT(!pass.wants(2));
  Graph& graph = pass.graph;
  const Value factors = multiply(graph, pass.input(2), divide(graph, pass.incoming(), pass.output(1)));
  pass.give(0, graph.add(CrossEntropyGradient{}, {pass.input(0), pass.input(1), factors}));
}

Types CrossEntropyGradient::output_types(const Types& inputs) const {
  require_logits_labels_weights(inputs);
  return {inputs[0]};
}

Types LookUp::output_types(const Types& inputs) const {
  require(inputs.size() == 2 && inputs[0].dtype == DType::i32 && inputs[0].shape.rank() == 3 && inputs[1].is_float() &&
              inputs[1].shape.rank() == 2,
          "labels and a table", inputs);
  const Shape& labels = inputs[0].shape;
  return {{Shape::image(labels.batch(), labels.extent(), inputs[1].shape.channels()), inputs[1].dtype}};
}

}  // namespace ops
}  // namespace delta
