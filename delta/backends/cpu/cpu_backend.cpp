#include "delta/backends/cpu/cpu_backend.h"

#include "base/collect.h"
#include "base/wording.h"
#include "delta/backends/cpu/conv/operations.h"
#include "delta/backends/cpu/fusion.h"
#include "delta/backends/cpu/kernels/runs.h"

namespace delta {
namespace cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, const InstructionSet& set) : context_(threads, set), instruction_set_(set.name) {
    add_elementwise_kernels(table_);
    add_class_kernels(table_);
    add_pixel_kernels(table_);
    add_depthwise_kernels(table_);
    add_conv_kernels(table_);
  }

  std::string name() const override {
    return "CPU (" + instruction_set_ + ", " + count_of(context_.threads, "thread") + ")";
  }
  void fuse(Graph& graph) const override { cpu::fuse(graph); }
  void lower(Graph& graph) const override { cpu::lower(graph); }
  Kernel kernel(const Operation& op, const Types& inputs, const Types& outputs) override {
    const auto is_other = [](const TensorType& type) { return type.is_float() && type.dtype != DType::f32; };
    if (std::ranges::any_of(inputs, is_other) || std::ranges::any_of(outputs, is_other)) {
      throw Error("the CPU backend computes in float32 only", "use the reference backend");
    }
    Request request{context_, inputs, outputs};
    if (!op.is<Chain>() && !chained_shape(op, inputs, outputs)) return table_.plan(op, request);
    return {chain_kernel(op, request), request.workspace_bytes};
  }

 private:
  Context context_;
  std::string instruction_set_;
  Kernels table_;
};

}  // namespace
}  // namespace cpu

std::vector<std::string> cpu_instruction_sets() { return collect(cpu::instruction_sets(), &cpu::InstructionSet::name); }

std::shared_ptr<Backend> make_cpu_backend(int threads, const std::string& instruction_set) {
  for (const cpu::InstructionSet& set : cpu::instruction_sets()) {
    if (instruction_set.empty() || instruction_set == set.name) return std::make_shared<cpu::CpuBackend>(threads, set);
  }
  throw Error("this processor cannot run the instruction set '" + instruction_set + "'",
              suggest_name(instruction_set, cpu_instruction_sets()));
}

}  // namespace delta
