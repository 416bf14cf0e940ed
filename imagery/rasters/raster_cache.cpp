#include "imagery/rasters/raster_cache.h"

#include <algorithm>
#include <utility>

namespace delta::imagery {
namespace {

// Training, validation and test sets together must stay well within the smallest usual limit of 256 descriptors,
// of which a file may take two. So many threads still decode some 500 megapixels a second.
constexpr size_t kMostOpenFiles = 24;

}  // namespace

uint64_t new_raster_id() {
  static std::atomic<uint64_t> next = 0;
  return next++;
}

Block RasterCache::find(const BlockKey& key) {
  std::unique_lock lock(mutex_);
  if (const auto found = in_memory_.find(key); found != in_memory_.end()) {
    Entry& entry = *found->second;
    if (entry.eviction == Eviction::spill_if_unused) entry.eviction = Eviction::drop;
    entries_.splice(entries_.begin(), entries_, found->second);
    return entry.block;
  }
  const auto found = on_disk_.find(key);
  if (found == on_disk_.end()) return nullptr;
  const Spilled spilled = found->second;
  lock.unlock();
  auto block = std::make_shared<std::vector<std::byte>>(spilled.bytes);
  const bool is_read = spill_file_->read(spilled.position, *block);
  lock.lock();
  if (!is_read) {
    on_disk_.erase(key);
    return nullptr;
  }
  keep({key, block, Eviction::spill}, lock);
  return block;
}

Block RasterCache::read_spilled(const BlockKey& key, int64_t first_byte, int64_t bytes) {
  std::unique_lock lock(mutex_);
  const auto found = on_disk_.find(key);
  if (found == on_disk_.end() || in_memory_.contains(key)) return nullptr;
  const int64_t position = found->second.position + first_byte;
  lock.unlock();
  auto part = std::make_shared<std::vector<std::byte>>(bytes);
  return spill_file_->read(position, *part) ? part : nullptr;
}

Block RasterCache::insert(const BlockKey& key, std::vector<std::byte> bytes, Eviction eviction) {
  Block block = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  bytes_decoded_ += std::ssize(*block);
  std::unique_lock lock(mutex_);
  keep({key, block, eviction}, lock);
  return block;
}

// Writing to disk and freeing memory wait until the lock is released.
void RasterCache::keep(Entry entry, std::unique_lock<std::mutex>& lock) {
  if (const auto found = in_memory_.find(entry.key); found != in_memory_.end()) {
    found->second->eviction = entry.eviction;
    return;
  }
  bytes_in_memory_ += std::ssize(*entry.block);
  entries_.push_front(std::move(entry));
  in_memory_[entries_.front().key] = entries_.begin();
  std::list<Entry> evicted;
  while (bytes_in_memory_ > capacity_) {
    bytes_in_memory_ -= std::ssize(*entries_.back().block);
    in_memory_.erase(entries_.back().key);
    evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
  }
  lock.unlock();
  for (const Entry& each : evicted) {
    if (each.eviction != Eviction::drop) spill(each);
  }
}

void RasterCache::spill(const Entry& entry) {
  std::unique_lock lock(mutex_);
  if (!spill_file_) spill_file_.emplace();
  const auto earlier = on_disk_.find(entry.key);
  if (earlier != on_disk_.end() && spill_file_->holds(earlier->second.position)) return;
  lock.unlock();
  const std::optional<int64_t> position = spill_file_->append(*entry.block);
  lock.lock();
  if (position) on_disk_[entry.key] = {*position, entry.block->size()};
}

RasterCache::Loan::Loan(RasterCache& cache, uint64_t raster) : cache_(cache) {
  std::list<RasterHandle> closing;  // outlives the lock
  std::unique_lock lock(cache.mutex_);
  cache.file_returned_.wait(lock, [&] { return cache.files_lent_ < kMostOpenFiles; });
  ++cache.files_lent_;
  std::list<RasterHandle>& idle = cache.idle_files_;
  if (const auto found = std::ranges::find(idle, raster, &RasterHandle::raster); found != idle.end()) {
    file_.splice(file_.end(), idle, found);
  } else if (idle.size() + cache.files_lent_ > kMostOpenFiles) {
    closing.splice(closing.end(), idle, std::prev(idle.end()));
  }
  if (file_.empty()) file_.push_back({.raster = raster});
}

RasterCache::Loan::~Loan() {
  // A read that has failed may have left the file in any state.
  if (std::uncaught_exceptions() > exceptions_ || !file().dataset) file_.clear();
  const std::lock_guard lock(cache_.mutex_);
  cache_.idle_files_.splice(cache_.idle_files_.begin(), file_);
  --cache_.files_lent_;
  cache_.file_returned_.notify_one();
}

}  // namespace delta::imagery
