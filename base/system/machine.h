// What this process may use of the machine, within its affinity mask, its container's limits and its own.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace delta {

// From now on, the next two give this process's share of what it has in common with the other ranks on its machine.
void share_machine(int sharing_memory, int sharing_cores);

int available_cores();

// Bytes that can still be allocated without swapping or being killed.
int64_t available_memory();

// Under the limit of one control group, of version 1 or 2, whose folder this is. Unset if it has none.
std::optional<int64_t> memory_left_in(const std::filesystem::path& group);

// Whether a limit on address space is set, under which a thread may fail to start.
bool has_address_limit();

// Keeps what threads hold in reserve small, above all under a limit on address space. Must come before any thread.
void economise_thread_memory();

// The most that this process has had resident, in bytes.
int64_t peak_memory();

}  // namespace delta
