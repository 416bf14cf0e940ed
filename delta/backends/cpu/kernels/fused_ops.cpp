#include "delta/backends/cpu/kernels/fused_ops.h"

#include "delta/graph/ops/resampling.h"

namespace delta::cpu {

void FusedPool::attributes(Attributes& field) {
  window.attributes(field);
  field("prelude", prelude, kPreludes);
}

Types FusedPool::output_types(const Types& inputs) const { return ops::MaxPool{window}.output_types({inputs[0]}); }

void FusedPoolGradient::attributes(Attributes& field) {
  pool.attributes(field);
  field("accumulates", accumulates);
}

}  // namespace delta::cpu
