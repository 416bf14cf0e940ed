#include "delta/graph/ops/update.h"

#include "base/error.h"

namespace delta::ops {
namespace {

Types no_outputs(const Types& inputs, size_t tensors, size_t scalars) {
  require(inputs.size() == tensors + scalars && inputs[0].is_float(), "all of its inputs", inputs);
  for (size_t i = 1; i < inputs.size(); ++i) {
    require(inputs[i] == (i < tensors ? inputs[0] : TensorType{{}, inputs[0].dtype}),
            "tensors of the parameter's type, then scalars", inputs);
  }
  return {};
}

template <class Op>
void add_gate(Graph& graph, NodeId id, Value gate) {
  if (!graph.node(id).op.is<Op>()) return;
  Op op = *graph.node(id).op.as<Op>();
  DELTA_ASSERT(!op.gated && gate.node < id);
  op.gated = true;
  std::vector<Value> inputs = graph.node(id).inputs;
  inputs.push_back(gate);
  graph.replace_node(id, op, inputs);
}

}  // namespace

Types Assign::output_types(const Types& inputs) const { return no_outputs(inputs, 2, gated ? 1 : 0); }

Types SgdUpdate::output_types(const Types& inputs) const { return no_outputs(inputs, 3, gated ? 2 : 1); }

Types AdamUpdate::output_types(const Types& inputs) const { return no_outputs(inputs, 4, gated ? 3 : 2); }

void gate_updates(Graph& graph, Value gate) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    add_gate<Assign>(graph, id, gate);
    add_gate<SgdUpdate>(graph, id, gate);
    add_gate<AdamUpdate>(graph, id, gate);
  }
}

}  // namespace delta::ops
