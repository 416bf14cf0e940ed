#include "imagery/gdal/spill_file.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/rounding.h"
#include "base/system/machine.h"

namespace delta::imagery {
namespace {

constexpr uintmax_t kLargestRing = uintmax_t{8} << 30;

}  // namespace

SpillFile::SpillFile() {
  std::error_code problem;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(problem);
  if (problem) return;
  const uintmax_t free_bytes = std::filesystem::space(folder, problem).available;
  if (problem) return;
  std::string name = (folder / "delta-blocks-XXXXXX").string();
  descriptor_ = mkstemp(name.data());
  if (descriptor_ < 0) return;
  unlink(name.c_str());
  capacity_ = static_cast<int64_t>(std::min(kLargestRing, free_bytes / 4));
  struct statfs system {};
  const bool is_in_memory = fstatfs(descriptor_, &system) == 0 && system.f_type == TMPFS_MAGIC;
  if (is_in_memory) capacity_ = std::min(capacity_, available_memory() / 4);
}

SpillFile::~SpillFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::optional<int64_t> SpillFile::append(std::span<const std::byte> bytes) {
  const int64_t size = std::ssize(bytes);
  if (size >= capacity_) return std::nullopt;
  const std::lock_guard lock(writing_);
  const int64_t end = end_;
  const int64_t position = end % capacity_ + size <= capacity_ ? end : round_up(end, capacity_);
  end_ = position + size;
  if (pwrite(descriptor_, bytes.data(), bytes.size(), position % capacity_) != size) return std::nullopt;
  return position;
}

bool SpillFile::read(int64_t position, std::span<std::byte> bytes) const {
  // The ring may come round during the read.
  return holds(position) && pread(descriptor_, bytes.data(), bytes.size(), position % capacity_) == std::ssize(bytes) &&
         holds(position);
}

}  // namespace delta::imagery
