#include "delta/backends/cuda/stream.h"

#include <algorithm>

#include "base/rounding.h"
#include "base/wording.h"

namespace delta::cuda {
namespace {

// An ordinary batch fits one stage, so that a step need not wait.
constexpr int64_t kStageBytes = 16 << 20;
// Large copies go in parts, so that the device fetches one while the host stages the next.
constexpr int64_t kPartBytes = 2 << 20;

}  // namespace

Stream::Stream(int device) : device_(device) {
  use();
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "start");
  stream_.reset(stream);
  for (Stage& stage : stages_) stage = {pin(kStageBytes), make_event()};
}

Stream::~Stream() { cudaStreamSynchronize(stream_.get()); }

cudaStream_t Stream::use() const {
  check(cudaSetDevice(device_), "be selected");
  return stream_.get();
}

Event Stream::make_event() const {
  use();
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "start");
  return Event(event);
}

Pinned Stream::pin(int64_t bytes) const {
  use();
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), "pin memory for its transfers");
  return Pinned(memory);
}

int64_t Stream::free_memory() const {
  use();
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "report its memory");
  return static_cast<int64_t>(free);
}

Buffer Stream::allocate(int64_t bytes) {
  cudaStream_t stream = use();
  bytes = std::max<int64_t>(bytes, 1);
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw Error("the GPU has " + format_bytes(static_cast<double>(free_memory())) + " free, and " +
                    format_bytes(static_cast<double>(bytes)) + " more is needed",
                "use a smaller batch or tile, or --gpus 0");
  }
  check(status, "allocate memory");
  // Freeing waits for the work that may still use it.
  Buffer buffer(static_cast<std::byte*>(memory), [device = device_](void* block) {
    cudaSetDevice(device);
    if (cudaFree(block) != cudaSuccess) cudaGetLastError();
  });
  check(cudaMemsetAsync(memory, 0, bytes, stream), "clear memory");
  return buffer;
}

void Stream::launch(const Body& body, int64_t threads) {
  check(cuda::launch(body, static_cast<Index>(threads), use()), "start a kernel");
}

void Stream::copy(void* to, const void* from, int64_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, use()), "copy a tensor");
}

void Stream::Stage::empty() {
  for (const Delivery& delivery : deliveries) std::memcpy(delivery.to, delivery.from, delivery.bytes);
  deliveries.clear();
  used = 0;
}

std::span<std::byte> Stream::staging(int64_t bytes) {
  if (stages_[current_].used == kStageBytes) {
    check(cudaEventRecord(stages_[current_].done.get(), use()), "transfer");
    Stage& next = stages_[current_ ^= 1];
    check(cudaEventSynchronize(next.done.get()), "transfer");
    next.empty();
  }
  Stage& stage = stages_[current_];
  const std::span part(static_cast<std::byte*>(stage.memory.get()) + stage.used,
                       std::min({bytes, kPartBytes, kStageBytes - stage.used}));
  stage.used += round_up(std::ssize(part), kAlignment);
  return part;
}

void Stream::upload(void* device, const void* host, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const std::span<std::byte> part = staging(bytes - done);
    std::memcpy(part.data(), static_cast<const std::byte*>(host) + done, part.size());
    check(cudaMemcpyAsync(static_cast<std::byte*>(device) + done, part.data(), part.size(), cudaMemcpyHostToDevice,
                          use()),
          "take a tensor");
    done += std::ssize(part);
  }
}

void Stream::download(void* host, const void* device, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const std::span<std::byte> part = staging(bytes - done);
    check(cudaMemcpyAsync(part.data(), static_cast<const std::byte*>(device) + done, part.size(),
                          cudaMemcpyDeviceToHost, use()),
          "give a tensor");
    stages_[current_].deliveries.push_back({static_cast<std::byte*>(host) + done, part.data(), std::ssize(part)});
    done += std::ssize(part);
  }
}

void Stream::flush() {
  const cudaError_t status = cudaStreamSynchronize(use());
  for (const size_t index : {current_ ^ 1, current_}) {
    if (status != cudaSuccess) stages_[index].deliveries.clear();
    stages_[index].empty();
  }
  check(status, "finish its work");
}

Recording Stream::record(const std::function<void()>& launches) {
  check(cudaStreamBeginCapture(use(), cudaStreamCaptureModeThreadLocal), "record a program");
  std::exception_ptr failure;
  try {
    launches();
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t recorded = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream_.get(), &recorded);
  const Handle<cudaGraph_t, cudaGraphDestroy> graph(recorded);
  cudaGetLastError();
  if (failure) std::rethrow_exception(failure);
  check(status, "record a program");
  cudaGraphExec_t runnable = nullptr;
  check(cudaGraphInstantiate(&runnable, graph.get(), 0), "record a program");
  const std::shared_ptr<CUgraphExec_st> kept(runnable, cudaGraphExecDestroy);
  return [this, kept] { check(cudaGraphLaunch(kept.get(), use()), "run a recorded program"); };
}

SideStream::SideStream(const Stream& main) : main_(main), reached_(main.make_event()) {
  // Lower is more urgent, and a value beyond the device's range is clamped.
  constexpr int kPriority = -1;
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, kPriority), "start");
  stream_.reset(stream);
}

cudaStream_t SideStream::use() const {
  main_.use();
  return stream_.get();
}

void SideStream::follow() {
  check(cudaEventRecord(reached_.get(), main_.use()), "order its work");
  check(cudaStreamWaitEvent(use(), reached_.get()), "order its work");
}

}  // namespace delta::cuda
