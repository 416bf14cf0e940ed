// One GPU's stream of work, with its memory and the way to and from the host.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <array>
#include <string>
#include <vector>

#include "base/error.h"
#include "delta/backends/cuda/device/launch.h"
#include "delta/vm/backend.h"

namespace delta::cuda {

// These turn the libraries' failures into errors. `action` completes "the GPU could not ...".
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

template <class Pointer, auto kRelease>
struct Releaser {
  void operator()(Pointer handle) const { kRelease(handle); }
};
template <class Pointer, auto kRelease>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, Releaser<Pointer, kRelease>>;

using Event = Handle<cudaEvent_t, cudaEventDestroy>;
using Pinned = Handle<void*, cudaFreeHost>;

class Stream {
 public:
  explicit Stream(int device);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  int device() const { return device_; }
  // Makes the device the calling thread's, which every call of a library needs.
  cudaStream_t use() const;

  Event make_event() const;
  // Memory of the host that the device reads and writes by itself.
  Pinned pin(int64_t bytes) const;

  int64_t free_memory() const;
  // Zeroed.
  Buffer allocate(int64_t bytes);
  template <class T>
  Buffer copy_of(const std::vector<T>& values) {
    const auto bytes = static_cast<int64_t>(values.size() * sizeof(T));
    Buffer buffer = allocate(bytes);
    upload(buffer.get(), values.data(), bytes);
    return buffer;
  }

  void launch(const Body& body, int64_t threads);
  void copy(void* to, const void* from, int64_t bytes);
  // The host's memory is free again at once.
  void upload(void* device, const void* host, int64_t bytes);
  // The host's memory is filled by the time that flush() returns.
  void download(void* host, const void* device, int64_t bytes);
  void flush();

  Recording record(const std::function<void()>& launches);

 private:
  struct Delivery {
    std::byte* to;
    const std::byte* from;
    int64_t bytes;
  };
  // The host fills one while the other is under way.
  struct Stage {
    Pinned memory;
    Event done;
    int64_t used = 0;
    std::vector<Delivery> deliveries;

    void empty();
  };

  // At least one byte and at most `bytes`, in the current stage.
  std::span<std::byte> staging(int64_t bytes);

  int device_;
  Handle<cudaStream_t, cudaStreamDestroy> stream_;
  std::array<Stage, 2> stages_;
  size_t current_ = 0;
};

// For work beside a stream's kernels, which it overtakes where both want the device.
class SideStream {
 public:
  explicit SideStream(const Stream& main);
  ~SideStream() { cudaStreamSynchronize(stream_.get()); }
  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;

  cudaStream_t use() const;
  // What it is given next waits for all that the main stream has been given so far.
  void follow();

 private:
  const Stream& main_;
  Handle<cudaStream_t, cudaStreamDestroy> stream_;
  Event reached_;
};

// Sums over GPUs. `hosts` joins the threads or processes that drive them. The result refers to `stream`.
std::shared_ptr<Team> make_nccl_team(Stream& stream, std::shared_ptr<Team> hosts);

}  // namespace delta::cuda
