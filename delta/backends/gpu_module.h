// Loads the CUDA module, which lies in lib/ beside the program's bin/. Without an NVIDIA driver nothing is loaded.
#pragma once

#include "delta/backends/gpu.h"

namespace delta {

// Made at the first call.
const GpuSurvey& survey_gpus();

// For a GPU of the survey that has no problem.
std::shared_ptr<Backend> make_gpu_backend(const Gpu& gpu, DType precision);

// Changes whenever the module, the driver or the libraries do.
std::string gpu_build_name();

}  // namespace delta
