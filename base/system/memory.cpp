#include "base/system/memory.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/system/machine.h"

namespace delta {

std::shared_ptr<std::byte> map_huge_pages(int64_t bytes) {
  const size_t length = bytes + kHugePage;
  void* mapping = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  void* start = mapping;
  size_t space = length;
  std::align(kHugePage, bytes, start, space);
  madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), [mapping, length](std::byte*) { munmap(mapping, length); }};
}

void return_freed_memory() { malloc_trim(0); }

// By default each thread has a heap of its own, which keeps what was freed there and takes 64 MB of addresses, and a
// stack that takes 8 MB.
void economise_thread_memory() {
  constexpr int kHeaps = 4;
  constexpr size_t kStackBytes = 2 << 20;
  const bool is_limited = has_address_limit();
  mallopt(M_ARENA_MAX, is_limited ? 1 : kHeaps);
  if (!is_limited) return;
  pthread_attr_t attributes;
  if (pthread_getattr_default_np(&attributes) != 0) return;
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

}  // namespace delta
