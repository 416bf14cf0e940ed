#include "base/system/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>
#include <limits>
#include <thread>
#include <vector>

namespace delta {
namespace {

namespace fs = std::filesystem;

int ranks_sharing_memory = 1;
int ranks_sharing_cores = 1;

// The file's first number; nothing where the file is missing or says "max".
std::optional<int64_t> first_number(const fs::path& path) {
  int64_t number = 0;
  return std::ifstream(path) >> number ? std::optional(number) : std::nullopt;
}

// The number on the line that starts with `key`.
std::optional<int64_t> field(const fs::path& path, const std::string& key) {
  std::ifstream file(path);
  for (std::string word; file >> word; file.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (int64_t number = 0; word == key && file >> number) return number;
  }
  return std::nullopt;
}

// This process's control groups and all their ancestors, any of which may set a limit. Version 1 has one tree per
// controller; version 2 has a single tree, listed with no controller.
std::vector<fs::path> control_groups(const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string names = line.substr(first + 1, second - first - 1);
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == std::string::npos) continue;
    fs::path folder = fs::path("/sys/fs/cgroup") / names;
    folders.push_back(folder);
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) folders.push_back(folder /= part);
  }
  return folders;
}

std::optional<int64_t> core_quota(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    quota = first_number(group / "cpu.cfs_quota_us").value_or(0);
    period = first_number(group / "cpu.cfs_period_us").value_or(0);
  }
  return quota > 0 && period > 0 ? std::optional((quota + period - 1) / period) : std::nullopt;
}

int64_t own_bytes(const std::string& key) { return field("/proc/self/status", key).value_or(0) * 1024; }

std::optional<int64_t> address_space_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return static_cast<int64_t>(limit.rlim_cur);
}

}  // namespace

// File cache counts as free, because the kernel gives it up before it kills. Shared memory and tmpfs are listed as
// cache too, but have no file to go back to.
std::optional<int64_t> memory_left_in(const fs::path& group) {
  const auto bytes_of = [&](const char* kind) { return field(group / "memory.stat", kind).value_or(0); };
  if (const auto limit = first_number(group / "memory.max")) return *limit - bytes_of("anon") - bytes_of("shmem");
  if (const auto limit = first_number(group / "memory.limit_in_bytes"))
    return *limit - bytes_of("total_rss") - bytes_of("total_shmem");
  return std::nullopt;
}

bool has_address_limit() { return address_space_limit().has_value(); }

void share_machine(int sharing_memory, int sharing_cores) {
  ranks_sharing_memory = sharing_memory;
  ranks_sharing_cores = sharing_cores;
}

CoreSet allowed_cores() {
  CoreSet cores;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return cores;
  for (size_t core = 0; core < cores.size(); ++core) cores[core] = CPU_ISSET(core, &allowed);
  return cores;
}

int available_cores() {
  const auto allowed = static_cast<int64_t>(allowed_cores().count());
  int64_t cores = allowed > 0 ? allowed / ranks_sharing_cores : std::thread::hardware_concurrency();
  for (const fs::path& group : control_groups("cpu"))
    cores = std::min(cores, core_quota(group).value_or(INT_MAX) / ranks_sharing_memory);
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

int64_t available_memory() {
  const auto kilobytes = field("/proc/meminfo", "MemAvailable:");
  int64_t bytes = kilobytes ? *kilobytes * 1024 : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const fs::path& group : control_groups("memory")) bytes = std::min(bytes, memory_left_in(group).value_or(bytes));
  bytes /= ranks_sharing_memory;
  if (const auto limit = address_space_limit()) bytes = std::min(bytes, *limit - address_space_in_use());
  return std::max<int64_t>(bytes, 0);
}

int64_t peak_memory() { return own_bytes("VmHWM:"); }
int64_t address_space_in_use() { return own_bytes("VmSize:"); }

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::tm local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  return *localtime_r(&now, &parts);
}

}  // namespace delta
