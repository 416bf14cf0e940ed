#include "delta/graph/ops/update.h"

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

}  // namespace

Types Assign::output_types(const Types& inputs) const { return no_outputs(inputs, 2, 0); }

void SgdUpdate::attributes(Attributes& field) {
  field("momentum", momentum);
  field("nesterov", nesterov);
}

Types SgdUpdate::output_types(const Types& inputs) const { return no_outputs(inputs, 3, 1); }

void AdamUpdate::attributes(Attributes& field) {
  field("beta1", beta1);
  field("beta2", beta2);
  field("epsilon", epsilon);
  field("weight_decay", weight_decay);
}

Types AdamUpdate::output_types(const Types& inputs) const { return no_outputs(inputs, 4, 2); }

}  // namespace delta::ops
