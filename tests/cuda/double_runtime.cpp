// The double's CUDA runtime. DELTA_DOUBLE_DEVICES lists compute capabilities, as "80 61"; there is one of 8.0 without
// it. DELTA_DOUBLE_MEGABYTES gives its memory.
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <optional>
#include <sstream>
#include <vector>

#include "base/rounding.h"
#include "delta/backends/cuda/device/launch.h"
#include "tests/cuda/double.h"

using Work = std::function<void()>;

struct CUstream_st {};
struct CUevent_st {
  int64_t after = 0;
};
struct CUgraph_st {
  std::vector<Work> work;
};
struct CUgraphExec_st {
  std::vector<Work> work;
};

namespace delta::testing {
namespace {

constexpr int64_t kAddresses = int64_t{32} << 30;
constexpr int64_t kPage = 4096;
constexpr std::byte kPoison{0xFF};
// What this build would have code for.
constexpr int kLeastCapability = 70;

using Blocks = std::map<const std::byte*, int64_t>;

struct Machine {
  std::byte* base =
      static_cast<std::byte*>(mmap(nullptr, kAddresses, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  int64_t top = 0;
  int64_t used = 0;
  Blocks device;
  Blocks pinned;
  std::deque<Work> queue;
  int64_t done = 0;
  std::optional<CUgraph_st> recording;

  void with_access(const Work& work) const {
    mprotect(base, top, PROT_READ | PROT_WRITE);
    work();
    mprotect(base, top, PROT_NONE);
  }
  void wait_for(int64_t count) {
    require_rule(!recording, "nothing may wait while a stream is recorded");
    with_access([&] {
      for (; done < count; ++done, queue.pop_front()) queue.front()();
    });
  }
  int64_t queued() const { return done + std::ssize(queue); }
};

Machine& machine() {
  static auto* const only = new Machine;
  return *only;
}

bool holds(const Blocks& blocks, const void* pointer, int64_t bytes) {
  const auto* first = static_cast<const std::byte*>(pointer);
  auto block = blocks.upper_bound(first);
  return block != blocks.begin() && (--block, first + bytes <= block->first + block->second);
}

int64_t mapped_size(int64_t bytes) { return round_up(bytes + 1, kPage); }

std::vector<int> capabilities() {
  const char* list = std::getenv("DELTA_DOUBLE_DEVICES");
  std::istringstream words(list != nullptr ? list : "80");
  std::vector<int> all;
  for (int capability = 0; words >> capability;) all.push_back(capability);
  return all;
}

}  // namespace

DoubleState& double_state() {
  const char* megabytes = std::getenv("DELTA_DOUBLE_MEGABYTES");
  static DoubleState state = megabytes != nullptr ? DoubleState{std::atoll(megabytes) << 20} : DoubleState();
  return state;
}

void require_rule(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "the CUDA double: %s\n", rule);
  std::abort();
}

void enqueue(cudaStream_t stream, Work work) {
  require_rule(stream != nullptr, "all work goes to the backend's own stream");
  if (machine().recording) return machine().recording->work.push_back(std::move(work));
  ++double_state().direct_launches;
  machine().queue.push_back(std::move(work));
}

void require_device_memory(const void* first, int64_t bytes) {
  require_rule(holds(machine().device, first, bytes), "an operand must lie in the device's memory");
}

}  // namespace delta::testing

using namespace delta::testing;

// Last thread first, so that a body which counts on their order is found out.
cudaError_t delta::cuda::launch(const Body& body, Index threads, cudaStream_t stream) {
  require_rule(threads > 0, "a grid cannot be empty");
  enqueue(stream, [body, threads] {
    std::visit(
        [&](const auto& work) {
          for (Index thread = threads; thread > 0; --thread) work(thread - 1);
        },
        body);
  });
  return cudaSuccess;
}

int delta::cuda::least_capability() { return kLeastCapability; }

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "failed"; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = 0;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(capabilities().size());
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  std::strcpy(properties->name, "test double");
  properties->major = capabilities().at(device) / 10;
  properties->minor = capabilities().at(device) % 10;
  properties->totalGlobalMem = double_state().memory_bytes;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int) { return cudaSuccess; }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = double_state().memory_bytes;
  *free = *total - machine().used;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, size_t size) {
  Machine& m = machine();
  const auto bytes = static_cast<int64_t>(size);
  require_rule(!m.recording, "nothing may be allocated while a stream is recorded");
  if (m.used + bytes > double_state().memory_bytes) return cudaErrorMemoryAllocation;
  std::byte* block = m.base + m.top;
  m.top += mapped_size(bytes);
  require_rule(m.top <= kAddresses, "it has run out of addresses");
  m.used += m.device[block] = bytes;
  m.with_access([&] { std::fill_n(block, mapped_size(bytes), kPoison); });
  *pointer = block;
  return cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  Machine& m = machine();
  auto* block = static_cast<std::byte*>(pointer);
  const int64_t bytes = m.device.at(block);
  m.wait_for(m.queued());
  m.with_access([&] {
    require_rule(std::all_of(block + bytes, block + mapped_size(bytes), [](std::byte b) { return b == kPoison; }),
                 "nothing may be written past an allocation");
  });
  madvise(block, mapped_size(bytes), MADV_DONTNEED);
  m.used -= bytes;
  m.device.erase(block);
  m.top = m.device.empty() ? 0 : m.device.rbegin()->first - m.base + mapped_size(m.device.rbegin()->second);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** pointer, size_t size) {
  *pointer = std::malloc(size);
  machine().pinned[static_cast<std::byte*>(*pointer)] = static_cast<int64_t>(size);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* pointer) {
  machine().wait_for(machine().queued());
  machine().pinned.erase(static_cast<std::byte*>(pointer));
  std::free(pointer);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* pointer, int value, size_t size, cudaStream_t stream) {
  require_device_memory(pointer, static_cast<int64_t>(size));
  enqueue(stream, [=] { std::memset(pointer, value, size); });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
  const Machine& m = machine();
  const auto bytes = static_cast<int64_t>(size);
  require_rule(holds(kind == cudaMemcpyHostToDevice ? m.pinned : m.device, from, bytes) &&
                   holds(kind == cudaMemcpyDeviceToHost ? m.pinned : m.device, to, bytes),
               "a copy goes between pinned and device memory, as its kind says");
  enqueue(stream, [=] { std::memcpy(to, from, size); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t) {
  ++double_state().waits;
  machine().wait_for(machine().queued());
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  event->after = machine().queued();
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  ++double_state().waits;
  machine().wait_for(event->after);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) {
  require_rule(!machine().recording, "a stream is recorded once at a time");
  machine().recording.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  *graph = double_state().can_record ? new CUgraph_st(std::move(machine().recording.value())) : nullptr;
  machine().recording.reset();
  return *graph != nullptr ? cudaSuccess : cudaErrorStreamCaptureInvalidated;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* runnable, cudaGraph_t graph, unsigned long long) {
  *runnable = new CUgraphExec_st{graph->work};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t) {
  ++double_state().replays;
  machine().queue.insert(machine().queue.end(), runnable->work.begin(), runnable->work.end());
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable) {
  delete runnable;
  return cudaSuccess;
}
