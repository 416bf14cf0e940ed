// Turns the libraries' failures into errors. `action` completes "the GPU could not ...".
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <string>

#include "base/error.h"

namespace delta::cuda {

[[noreturn]] inline void fail(const char* action, const std::string& reason) {
  throw Error(std::string("the GPU could not ") + action + ": " + reason, "--gpus 0 computes on the CPU");
}

inline void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  // Or the next launch would report it again.
  cudaGetLastError();
  fail(action, cudaGetErrorString(status));
}

inline void check(cudnnStatus_t status, const char* action) {
  if (status != CUDNN_STATUS_SUCCESS) fail(action, cudnnGetErrorString(status));
}

inline void check(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS) fail(action, cublasGetStatusString(status));
}

}  // namespace delta::cuda
