// What the standard allocator leaves to the system.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace delta {

inline constexpr int64_t kHugePage = 2 << 20;

// Zeroed, and in huge pages where the system has them. Null if there is no room.
std::shared_ptr<std::byte> map_huge_pages(int64_t bytes);

// Gives back to the system the freed memory that lies between blocks still in use.
void return_freed_memory();

// Keeps what threads hold in reserve small, above all under a limit on address space. Must come before any thread.
void economise_thread_memory();

}  // namespace delta
