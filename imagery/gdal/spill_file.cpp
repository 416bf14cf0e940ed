#include "imagery/gdal/spill_file.h"

#include <algorithm>
#include <filesystem>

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
  file_ = OpenFile::temporary_in(folder);
  if (!file_) return;
  capacity_ = static_cast<int64_t>(std::min(kLargestRing, free_bytes / 4));
  if (file_.is_in_memory()) capacity_ = std::min(capacity_, available_memory() / 4);
}

std::optional<int64_t> SpillFile::append(std::span<const std::byte> bytes) {
  const int64_t size = std::ssize(bytes);
  if (size >= capacity_) return std::nullopt;
  const std::lock_guard lock(writing_);
  const int64_t end = end_;
  const int64_t position = end % capacity_ + size <= capacity_ ? end : round_up(end, capacity_);
  end_ = position + size;
  if (!file_.write_at(position % capacity_, bytes)) return std::nullopt;
  return position;
}

bool SpillFile::read(int64_t position, std::span<std::byte> bytes) const {
  // The ring may come round during the read.
  return holds(position) && file_.read_at(position % capacity_, bytes) == std::ssize(bytes) && holds(position);
}

}  // namespace delta::imagery
