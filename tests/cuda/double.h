// A stand-in for the few calls of CUDA, cuDNN, cuBLAS and NCCL that the backend makes. It computes on the host, and is
// no evidence of how a GPU behaves. What it does check is that the backend keeps NVIDIA's documented rules:
// - the device's memory faults if the host touches it, and nothing is written past an allocation;
// - work is only done when something waits for it, and copies need pinned memory;
// - nothing waits or allocates while a stream is recorded, and its side streams join it again;
// - each stream and buffer is used on its own device, and a team's members make the same calls.
// A broken rule aborts.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>

namespace delta::testing {

struct DoubleState {
  int64_t memory_bytes = int64_t{4} << 30;
  bool can_record = true;
  int device_that_cannot_record = -1;
  bool hurries_side_streams = false;
  int device_that_cannot_connect = -1;
  bool spoils_sums = false;
  int failing_device = -1;
  int64_t launches_before_failure = 0;
  int64_t waits = 0;
  int64_t replays = 0;
  int64_t direct_launches = 0;
};
DoubleState& double_state();

void require_rule(bool holds, const char* rule);
void enqueue(cudaStream_t stream, std::function<void()> work);
void require_device_memory(const void* first, int64_t bytes);

}  // namespace delta::testing
