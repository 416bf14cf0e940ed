// The machine, and what this process may use of it within its affinity mask, its container's limits and its own.
#pragma once

#include <bitset>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <optional>
#include <string>

namespace delta {

std::string host_name();
std::tm local_time();

// Those that the affinity mask allows. None if that cannot be told.
using CoreSet = std::bitset<1024>;
CoreSet allowed_cores();

// From now on, the next two give this process's share of what it has in common with the other ranks on its machine.
void share_machine(int sharing_memory, int sharing_cores);

int available_cores();

// Bytes that can still be allocated without swapping or being killed.
int64_t available_memory();

// Under the limit of one control group, of version 1 or 2, whose folder this is. Unset if it has none.
std::optional<int64_t> memory_left_in(const std::filesystem::path& group);

// Whether a limit on address space is set, under which a thread may fail to start.
bool has_address_limit();

// The most that this process has had resident, in bytes.
int64_t peak_memory();
// In bytes; 0 if that cannot be told.
int64_t address_space_in_use();

}  // namespace delta
