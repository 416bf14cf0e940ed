// Convolutions through cuDNN, and those that are matrix products through cuBLAS.
#pragma once

#include <map>

#include "delta/backends/cuda/conv_descriptors.h"
#include "delta/backends/cuda/stream.h"

namespace delta::cuda {

class Convolver {
 public:
  // Keeps the reference.
  explicit Convolver(Stream& stream);

  Kernel kernel(const LibraryConv& conv, DType dtype);

 private:
  struct Plan {
    Descriptor graph;
    Descriptor execution;
    int64_t workspace_bytes;
  };

  Plan make_plan(const LibraryConv& conv, DType dtype) const;
  void execute(const Plan& plan, LibraryConv::Pass pass, const KernelCall& call) const;
  void multiply(const LibraryConv& conv, const KernelCall& call) const;

  Stream& stream_;
  Buffer product_workspace_;
  Handle<cudnnHandle_t, cudnnDestroy> cudnn_;
  Handle<cublasHandle_t, cublasDestroy> cublas_;
  // By description. Planning takes milliseconds, and layers and programs repeat their shapes.
  std::map<std::string, std::weak_ptr<const Plan>> plans_;
};

}  // namespace delta::cuda
