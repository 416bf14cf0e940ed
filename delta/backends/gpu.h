// GPUs as the rest of the program sees them, with no word of CUDA's own.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "delta/vm/backend.h"

namespace delta {

struct Gpu {
  int index = 0;
  std::string name;
  // The compute capability, times ten; 0 if it is not known.
  int capability = 0;
  int64_t memory_bytes = 0;
  // Why this build cannot use it; empty if it can.
  std::string problem;
  // The same in every process, whatever its index there.
  int64_t identity = 0;
};

struct GpuSurvey {
  std::vector<Gpu> gpus;
  // Why there are none, unless that is simply so.
  std::string problem;
  // Of the driver and the libraries.
  std::string versions;
};

// What the CUDA module offers.
struct GpuDriver {
  GpuSurvey (*survey)();
  std::shared_ptr<Backend> (*make_backend)(const Gpu& gpu, DType precision);
};

// The module's only exported symbol.
extern "C" __attribute__((visibility("default"))) const GpuDriver* delta_gpu_driver();

// The first call loads the module, which lies in lib/ beside the program's bin/, unless there is no NVIDIA driver.
const GpuSurvey& survey_gpus();

// For a GPU of the survey that has no problem.
std::shared_ptr<Backend> make_gpu_backend(const Gpu& gpu, DType precision);

// Changes whenever the module, the driver or the libraries do.
std::string gpu_build_name();

}  // namespace delta
