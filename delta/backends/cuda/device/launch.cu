#include <algorithm>

#include "delta/backends/cuda/device/launch.h"

// Without it, a body whose arrays are indexed is first copied into each thread's own memory.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
#define DELTA_IN_PLACE __grid_constant__
#else
#define DELTA_IN_PLACE
#endif

namespace delta::cuda {
namespace {

constexpr Index kBlockThreads = 256;

template <class Work>
__global__ void __launch_bounds__(kBlockThreads) run_body(const DELTA_IN_PLACE Work work, Index threads) {
  const Index thread = blockIdx.x * kBlockThreads + threadIdx.x;
  if (thread < threads) work(thread);
}

template <class Work>
cudaError_t start(const Work& work, Index threads, cudaStream_t stream) {
  run_body<<<(threads + kBlockThreads - 1) / kBlockThreads, kBlockThreads, 0, stream>>>(work, threads);
  return cudaGetLastError();
}

}  // namespace

cudaError_t launch(const Body& body, Index threads, cudaStream_t stream) {
  return std::visit([&](const auto& work) { return start(work, threads, stream); }, body);
}

int least_capability() { return std::min({__CUDA_ARCH_LIST__}) / 10; }

}  // namespace delta::cuda
