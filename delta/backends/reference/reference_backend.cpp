#include "delta/backends/reference/reference_backend.h"

#include "base/collect.h"
#include "delta/backends/reference/kernels.h"

namespace delta {
namespace reference {

namespace {

Operands zeros_like(std::span<const TensorView> views) {
  return collect(views, [](const TensorView& view) {
    return Operand{view.shape(), Values::Zero(view.shape().pixels(), view.shape().channels())};
  });
}

void store(const Operand& operand, const TensorView& view) {
  view.assign({operand.values.data(), static_cast<size_t>(operand.values.size())});
}

void run(const KernelTable::mapped_type& function, const Operation& op, const KernelCall& call) {
  Operands in = zeros_like(call.inputs);
  Operands out = zeros_like(call.outputs);
  for (size_t i = 0; i < in.size(); ++i) {
    std::ranges::copy(call.inputs[i].to_doubles(), in[i].values.data());
  }
  function(op, in, out);
  for (size_t i = 0; i < out.size(); ++i) store(out[i], call.outputs[i]);
  for (size_t i = 0; op.writes(i); ++i) store(in[i], call.inputs[i]);
}

class ReferenceBackend final : public Backend {
 public:
  explicit ReferenceBackend(DType precision) : precision_(precision) {
    add_pixel_kernels(table_);
    add_window_kernels(table_);
  }

  std::string name() const override { return "reference"; }
  DType precision() const override { return precision_; }

  Kernel kernel(const Operation& op, const Types&, const Types&) override {
    return {[op, &function = table_.at(op.name())](const KernelCall& call) { run(function, op, call); }};
  }

 private:
  DType precision_;
  KernelTable table_;
};

}  // namespace
}  // namespace reference

std::shared_ptr<Backend> make_reference_backend(DType precision) {
  return std::make_shared<reference::ReferenceBackend>(precision);
}

}  // namespace delta
