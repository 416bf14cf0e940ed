// A bounded ring of bytes on disk, for decoded blocks that memory cannot hold and that are costly to decode again.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>

#include "base/system/file.h"

namespace delta::imagery {

// The file is in the temporary folder and has no name, so it goes with the process. A failure to write or read is
// left to the caller. Thread-safe.
class SpillFile {
 public:
  SpillFile();

  // Gives a position to read the bytes from, until the ring comes round.
  std::optional<int64_t> append(std::span<const std::byte> bytes);
  bool holds(int64_t position) const { return end_ - position <= capacity_; }
  bool read(int64_t position, std::span<std::byte> bytes) const;

 private:
  OpenFile file_;
  int64_t capacity_ = 0;
  std::mutex writing_;
  std::atomic<int64_t> end_ = 0;  // counts on through the turns of the ring
};

}  // namespace delta::imagery
