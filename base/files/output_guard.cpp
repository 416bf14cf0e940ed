#include "base/files/output_guard.h"

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <utility>

#include "base/files/buckets.h"
#include "base/system/file.h"

namespace delta {
namespace {

namespace fs = std::filesystem;

// Gives the earlier state.
std::optional<std::string> exchange_guard(const fs::path& path, std::optional<std::string> state) {
  static std::mutex mutex;
  static std::map<std::string, std::string> states;
  const std::string name =
      is_bucket_url(path) ? normal_bucket_url(path) : fs::absolute(path).lexically_normal().string();
  const std::lock_guard lock(mutex);
  const auto earlier = states.extract(name);
  if (state) states.emplace(name, std::move(*state));
  return earlier ? std::optional(earlier.mapped()) : std::nullopt;
}

}  // namespace

void guard_output(const fs::path& path) { exchange_guard(path, state_of_output(path)); }

void guard_new_output(const fs::path& path) { exchange_guard(path, std::string()); }

std::optional<std::string> release_guard(const fs::path& path) { return exchange_guard(path, std::nullopt); }

std::string state_of_output(const fs::path& path) {
  if (is_bucket_url(path)) {
    const std::optional<int64_t> bytes = object_size(path);
    return bytes ? fmt::format("{} {}", *bytes, is_own_object(path)) : "";
  }
  std::string state;
  for (const char* ending : {"", ".aux.xml", ".msk", "-wal"}) {
    const std::optional<FileVersion> version = file_version(path.string() + ending);
    if (!version && state.empty()) break;
    if (!version || (version->bytes == 0 && !state.empty())) continue;
    state += fmt::format("{} {} {};", ending, version->bytes, version->written);
  }
  return state;
}

}  // namespace delta
