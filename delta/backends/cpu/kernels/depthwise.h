// Depthwise convolutions that normalise and activate their image as they read it.
#pragma once

#include <optional>

#include "delta/backends/cpu/kernels/fused_ops.h"
#include "delta/graph/ops/activation.h"
#include "delta/graph/ops/depthwise.h"

namespace delta::cpu {

// Inputs: those of the plain operation, then the prelude's scale and shift.
template <class Plain>
struct Prepared {
  Plain plain;
  Prelude prelude = Prelude::none;
  // After the prelude.
  std::optional<ops::Unary> activation;

  void attributes(Attributes& field) {
    plain.attributes(field);
    field("prelude", prelude, kPreludes);
    if (activation) activation->attributes(field);
  }
  Types output_types(const Types& inputs) const { return plain.output_types({inputs[0], inputs[1]}); }
  double flops(const Types& inputs, const Types& outputs) const { return plain.flops(inputs, outputs); }
};

struct FusedDepthwise : Prepared<ops::Depthwise> {
  static constexpr std::string_view kName = "cpu_depthwise";
};

struct FusedDepthwiseFilterGradient : Prepared<ops::DepthwiseFilterGradient> {
  static constexpr std::string_view kName = "cpu_depthwise_filter_gradient";
};

}  // namespace delta::cpu
