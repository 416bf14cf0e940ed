#include "ml/options/device_choice.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/wording.h"

namespace delta::ml {
namespace {

// Tensor cores came with the first, and bfloat16 with the second.
constexpr int kFloat16Capability = 70;
constexpr int kBfloat16Capability = 80;

}  // namespace

GpuChoice choose_gpus(const GpuSurvey& survey, std::optional<int64_t> wanted) {
  GpuChoice choice;
  if (wanted == 0) return choice;
  std::vector<std::string> problems;
  if (!survey.problem.empty()) problems.push_back("no GPU can be used: " + survey.problem);
  for (const Gpu& gpu : survey.gpus) {
    if (gpu.problem.empty()) choice.gpus.push_back(gpu);
    if (!gpu.problem.empty())
      problems.push_back(fmt::format("GPU {} ({}) cannot be used: {}", gpu.index, gpu.name, gpu.problem));
  }
  choice.notice = join(problems, "; ");
  if (wanted.value_or(-1) < 0) return choice;
  if (*wanted > std::ssize(choice.gpus)) {
    throw Error(fmt::format("general.gpus (--gpus) asks for {}, but this machine has {} to use{}",
                            count_of(*wanted, "GPU"), choice.gpus.size(), problems.empty() ? "" : "; " + choice.notice),
                "--gpus 0 computes on the CPU, and 'delta devices' lists the devices");
  }
  choice.gpus.resize(*wanted);
  return choice;
}

PrecisionChoice choose_precision(std::span<const Gpu> in_use, const DeviceRequest& request) {
  const int least = in_use.empty() ? 0 : std::ranges::min(in_use, {}, &Gpu::capability).capability;
  const std::string limit = in_use.empty() ? "no GPU is in use" : "the compute capability is " + capability_name(least);
  if (request.precision) {
    const DType precision = *request.precision;
    if ((is_half(precision) && in_use.empty()) || (precision == DType::bf16 && least < kBfloat16Capability)) {
      throw Error(
          fmt::format("train.precision is {}, but {}", precision_name(precision), limit),
          "float16 needs a GPU, and bfloat16 one of compute capability 8.0; leave the key out to let delta choose");
    }
    return {precision, "it was asked for"};
  }
  if (request.disables_mixed_precision) return {DType::f32, "mixed precision is disabled"};
  return {least >= kBfloat16Capability ? DType::bf16 : least >= kFloat16Capability ? DType::f16 : DType::f32, limit};
}

std::string precision_name(DType precision) {
  return precision == DType::bf16 ? "bfloat16" : precision == DType::f16 ? "float16" : "float32";
}

std::string capability_name(int capability) {
  return capability == 0 ? "unknown" : fmt::format("{}.{}", capability / 10, capability % 10);
}

}  // namespace delta::ml
