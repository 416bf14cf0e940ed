// Which device computes, and in what precision. These are plain rules over a list of GPUs.
#pragma once

#include <optional>
#include <span>

#include "delta/backends/gpu.h"

namespace delta::ml {

struct DeviceRequest {
  // -1 for all.
  std::optional<int64_t> gpus;
  std::optional<DType> precision;
  bool disables_mixed_precision = false;
};

struct GpuChoice {
  std::vector<Gpu> gpus;
  // Why one that is there is not among them.
  std::string notice;
};

// Throws Error if more are asked for than can be used.
GpuChoice choose_gpus(const GpuSurvey& survey, std::optional<int64_t> wanted);

struct PrecisionChoice {
  DType precision;
  std::string reason;
};

// Throws Error if the devices cannot give what is asked for.
PrecisionChoice choose_precision(std::span<const Gpu> in_use, const DeviceRequest& request);

// "float32", "float16" or "bfloat16"
std::string precision_name(DType precision);
// "8.6", or "unknown"
std::string capability_name(int capability);

}  // namespace delta::ml
