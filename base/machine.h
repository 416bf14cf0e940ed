// What this process may use of the machine, within its affinity mask, its container's limits and its own.
#pragma once

#include <cstdint>

namespace delta {

int available_cores();

// Bytes that can still be allocated without swapping or being killed.
int64_t available_memory();

// Under a limit on address space, makes threads reserve little of it. Must come before any thread.
void economise_address_space();

// The most that this process has had resident, in bytes.
int64_t peak_memory();

}  // namespace delta
