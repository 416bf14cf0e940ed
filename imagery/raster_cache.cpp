#include "imagery/raster_cache.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace delta::imagery {
namespace {

// Training, validation and test sets together must stay well within the smallest usual limit of 256 descriptors.
constexpr size_t kMostOpenFiles = 24;

}  // namespace

uint64_t new_raster_id() {
  static std::atomic<uint64_t> next = 0;
  return next++;
}

Block RasterCache::find(const BlockKey& key) {
  const std::lock_guard lock(mutex_);
  if (const auto found = in_memory_.find(key); found != in_memory_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->block;
  }
  const auto spilled = on_disk_.find(key);
  if (spilled == on_disk_.end()) return nullptr;
  auto block = std::make_shared<std::vector<std::byte>>(spilled->second.bytes);
  if (!spill_file_->read(spilled->second.position, *block)) {
    on_disk_.erase(spilled);
    return nullptr;
  }
  keep({key, block, true});
  return block;
}

void RasterCache::insert(const BlockKey& key, Block block, bool costly) {
  const std::lock_guard lock(mutex_);
  bytes_decoded_ += std::ssize(*block);
  if (const auto found = in_memory_.find(key); found != in_memory_.end()) {
    found->second->costly = costly;
  } else {
    keep({key, std::move(block), costly});
  }
}

void RasterCache::keep(Entry entry) {
  bytes_in_memory_ += std::ssize(*entry.block);
  entries_.push_front(std::move(entry));
  in_memory_[entries_.front().key] = entries_.begin();
  while (bytes_in_memory_ > capacity_) {
    const Entry& oldest = entries_.back();
    if (oldest.costly) spill(oldest);
    bytes_in_memory_ -= std::ssize(*oldest.block);
    in_memory_.erase(oldest.key);
    entries_.pop_back();
  }
}

void RasterCache::spill(const Entry& entry) {
  if (!spill_file_) spill_file_.emplace();
  const auto earlier = on_disk_.find(entry.key);
  if (earlier != on_disk_.end() && spill_file_->holds(earlier->second.position)) return;
  if (const std::optional<int64_t> position = spill_file_->append(*entry.block)) {
    on_disk_[entry.key] = {*position, entry.block->size()};
  }
}

OpenFile RasterCache::take_file(uint64_t raster) {
  const std::lock_guard lock(mutex_);
  const auto found =
      std::find_if(files_.begin(), files_.end(), [&](const OpenFile& file) { return file.raster == raster; });
  if (found == files_.end()) return {.raster = raster};
  OpenFile file = std::move(*found);
  files_.erase(found);
  return file;
}

void RasterCache::return_file(OpenFile file) {
  const std::lock_guard lock(mutex_);
  files_.push_front(std::move(file));
  if (files_.size() > kMostOpenFiles) files_.pop_back();
}

int64_t RasterCache::bytes_in_memory() const {
  const std::lock_guard lock(mutex_);
  return bytes_in_memory_;
}

int64_t RasterCache::bytes_decoded() const {
  const std::lock_guard lock(mutex_);
  return bytes_decoded_;
}

}  // namespace delta::imagery
