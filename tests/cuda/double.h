// A stand-in for the few calls of CUDA, cuDNN and cuBLAS that the backend makes. It computes on the host, and is no
// evidence of how a GPU behaves. What it does check is that the backend keeps NVIDIA's documented rules:
// - the device's memory faults if the host touches it, and nothing is written past an allocation;
// - work is only done when something waits for it, and copies need pinned memory;
// - nothing waits or allocates while a stream is recorded.
// A broken rule aborts.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>

namespace delta::testing {

struct DoubleState {
  int64_t memory_bytes = int64_t{4} << 30;
  bool can_record = true;
  int64_t waits = 0;
  int64_t replays = 0;
  int64_t direct_launches = 0;
};
DoubleState& double_state();

void require_rule(bool holds, const char* rule);
void enqueue(cudaStream_t stream, std::function<void()> work);
void require_device_memory(const void* first, int64_t bytes);

}  // namespace delta::testing
