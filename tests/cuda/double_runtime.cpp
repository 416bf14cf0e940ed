// The double's devices and memory. DELTA_DOUBLE_DEVICES lists compute capabilities, as "80 61"; there is one of 8.0
// without it. DELTA_DOUBLE_MEGABYTES gives its memory.
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <sstream>
#include <vector>

#include "base/rounding.h"
#include "delta/backends/cuda/device/launch.h"
#include "tests/cuda/double_machine.h"

namespace delta::testing {
namespace {

constexpr int64_t kAddresses = int64_t{32} << 30;
constexpr int64_t kPage = 4096;
constexpr std::byte kPoison{0xFF};
// What this build would have code for.
constexpr int kLeastCapability = 70;

// Pinned memory serves every device.
bool holds(const Blocks& blocks, const void* pointer, int64_t bytes) {
  const auto* first = static_cast<const std::byte*>(pointer);
  auto block = blocks.upper_bound(first);
  if (block == blocks.begin()) return false;
  --block;
  return first + bytes <= block->first + block->second.bytes &&
         (&blocks == &machine().pinned || block->second.device == current_device());
}

int64_t mapped_size(int64_t bytes) { return round_up(bytes + 1, kPage); }

int64_t free_bytes() {
  const auto lock = lock_machine();
  int64_t left = double_state().memory_bytes;
  for (const auto& [first, block] : machine().device) left -= block.device == current_device() ? block.bytes : 0;
  return left;
}

void with_access(const std::function<void()>& work) {
  machine().allow_access(true);
  work();
  machine().allow_access(false);
}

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

void Machine::allow_access(bool is_allowed) const {
  mprotect(base, top, is_allowed ? PROT_READ | PROT_WRITE : PROT_NONE);
}

Machine& machine() {
  static auto* const only =
      new Machine{.base = static_cast<std::byte*>(
                      mmap(nullptr, kAddresses, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))};
  return *only;
}

int& current_device() {
  thread_local int device = 0;
  return device;
}

void require_device_memory(const void* first, int64_t bytes) {
  const auto lock = lock_machine();
  require_rule(holds(machine().device, first, bytes), "an operand must lie in the device's memory");
}

}  // namespace delta::testing

using namespace delta::testing;

// Last thread first, so that a body which counts on their order is found out.
cudaError_t delta::cuda::launch(const Body& body, Index threads, cudaStream_t stream) {
  require_rule(threads > 0, "a grid cannot be empty");
  DoubleState& state = double_state();
  if (current_device() == state.failing_device && state.launches_before_failure-- <= 0) return cudaErrorLaunchFailure;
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
  properties->uuid.bytes[0] = static_cast<char>(device);
  properties->major = capabilities().at(device) / 10;
  properties->minor = capabilities().at(device) % 10;
  properties->totalGlobalMem = double_state().memory_bytes;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  current_device() = device;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = double_state().memory_bytes;
  *free = free_bytes();
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, size_t size) {
  const auto lock = lock_machine();
  Machine& m = machine();
  const auto bytes = static_cast<int64_t>(size);
  require_rule(!is_recording(), "nothing may be allocated while a stream is recorded");
  if (bytes > free_bytes()) return cudaErrorMemoryAllocation;
  std::byte* block = m.base + m.top;
  m.top += mapped_size(bytes);
  require_rule(m.top <= kAddresses, "it has run out of addresses");
  m.device[block] = {bytes, current_device()};
  with_access([&] { std::fill_n(block, mapped_size(bytes), kPoison); });
  *pointer = block;
  return cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  finish_device();
  const auto lock = lock_machine();
  Machine& m = machine();
  auto* block = static_cast<std::byte*>(pointer);
  const int64_t bytes = m.device.at(block).bytes;
  require_device_memory(block, bytes);
  with_access([&] {
    require_rule(std::all_of(block + bytes, block + mapped_size(bytes), [](std::byte b) { return b == kPoison; }),
                 "nothing may be written past an allocation");
  });
  madvise(block, mapped_size(bytes), MADV_DONTNEED);
  m.device.erase(block);
  m.top = m.device.empty() ? 0 : m.device.rbegin()->first - m.base + mapped_size(m.device.rbegin()->second.bytes);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** pointer, size_t size) {
  const auto lock = lock_machine();
  *pointer = std::malloc(size);
  machine().pinned[static_cast<std::byte*>(*pointer)] = {static_cast<int64_t>(size)};
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* pointer) {
  finish_device();
  const auto lock = lock_machine();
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
  const auto lock = lock_machine();
  const Machine& m = machine();
  const auto bytes = static_cast<int64_t>(size);
  require_rule(holds(kind == cudaMemcpyHostToDevice ? m.pinned : m.device, from, bytes) &&
                   holds(kind == cudaMemcpyDeviceToHost ? m.pinned : m.device, to, bytes),
               "a copy goes between pinned and device memory, as its kind says");
  enqueue(stream, [=] { std::memcpy(to, from, size); });
  return cudaSuccess;
}
