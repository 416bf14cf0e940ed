// A convolution as cuDNN's graph API describes it. Describing needs no GPU.
#pragma once

#include <memory>
#include <optional>

#include "delta/backends/cuda/operations.h"
#include "delta/backends/cuda/stream.h"

namespace delta::cuda {

class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return handle_.get(); }

  void set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t count, const void* values);
  template <class T>
  void set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const T& value) {
    set(name, type, 1, &value);
  }
  void set(cudnnBackendAttributeName_t name, const std::vector<int64_t>& values);
  // Keeps the part alive.
  void set(cudnnBackendAttributeName_t name, const Descriptor& part);
  // Gives how many values there are, of which it writes at most `room`; nothing if cuDNN will not say.
  std::optional<int64_t> read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t room,
                              void* values) const;

  bool try_to_finalize() { return cudnnBackendFinalize(get()) == CUDNN_STATUS_SUCCESS; }
  void finalize();

 private:
  std::vector<Descriptor> parts_;
  std::shared_ptr<void> handle_;
};

// The numbers by which an execution names the tensors.
enum TensorId : int64_t { kImageId = 1, kFilterId, kResultId };

// Finalised.
Descriptor describe_operation(const LibraryConv& conv, DType dtype);

}  // namespace delta::cuda
