#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>

#include "delta/backends/cpu/cpu_backend.h"
#include "delta/conformance/self_test.h"

namespace {
std::atomic<int64_t> allocations = 0;
}

// The engine's own buffers are counted too, since each has a shared_ptr.
void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return ++allocations, std::malloc(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace delta::testing {

using namespace conformance;
namespace {

TEST(TapeMachine, AllocatesNothingAfterItsFirstRunOfAnyOperation) {
  for (const Case& row : cases()) {
    const Experiment e = row.experiment();
    Engine engine(make_cpu_backend(2));
    const auto machine = e.load(engine);
    int64_t before = allocations;
    machine->run();
    ASSERT_TRUE(allocations > before || machine->memory_needs()[0].arena_bytes == 0) << "nothing is being counted";
    before = allocations;
    machine->run();
    EXPECT_EQ(allocations, before) << row.name;
  }
}

}  // namespace
}  // namespace delta::testing
