#include "imagery/maps/tile_store.h"

#include <cpl_conv.h>
#include <fmt/core.h>

#include <fstream>
#include <new>

#include "base/error.h"

namespace delta::imagery {
namespace {

std::string deflate(const TileStore::Samples& samples, int level) {
  // What cannot be compressed grows by a few bytes in each block.
  std::string bytes(samples.size() + samples.size() / 64, 0);
  size_t length = 0;
  if (CPLZLibDeflate(samples.data(), samples.size(), level, bytes.data(), bytes.size(), &length) == nullptr) {
    throw std::bad_alloc();
  }
  bytes.resize(length);
  return bytes;
}

[[noreturn]] void fail_to_read_back(const std::filesystem::path& target) {
  throw Error(fmt::format("cannot write '{}': the scratch file beside it cannot be read back", target.string()),
              "check the disk, and that no other program removes files there");
}

}  // namespace

TileStore::TileStore(const std::filesystem::path& target, Size size, int sample_bytes, int32_t nodata)
    : size_(size), sample_bytes_(sample_bytes), nodata_(nodata), scratch_(target) {}

int TileStore::levels() const {
  int last = 0;
  while (tiles_in(last).area() > 1) ++last;
  return last + 1;
}

Size TileStore::tiles_in(int level) const {
  return {ceil_div(size_.rows, kSide << level), ceil_div(size_.columns, kSide << level)};
}

TileStore::Samples TileStore::blank_tile() const {
  Samples samples(kSide * kSide * sample_bytes_);
  with_sample_of(sample_bytes_, [&]<class Sample>(Sample) {
    std::fill_n(reinterpret_cast<Sample*>(samples.data()), kSide * kSide, static_cast<Sample>(nodata_));
  });
  return samples;
}

// A thorough search for repeats is quick in a smooth map and halves it. In a noisy one it takes as long as a network,
// and gains little.
std::string TileStore::compress(const Samples& samples) {
  constexpr int kQuick = 1;
  constexpr int kThorough = 7;
  constexpr size_t kSmoothRatio = 16;
  std::string quick = deflate(samples, kQuick);
  return quick.size() * kSmoothRatio > samples.size() ? quick : deflate(samples, kThorough);
}

void TileStore::put(const TilePlace& place, const Samples& samples) {
  const std::string bytes = compress(samples);
  const std::lock_guard lock(mutex_);
  scratch_.append(bytes);
  extents_[place] = {end_, std::ssize(bytes)};
  end_ += std::ssize(bytes);
}

std::string TileStore::get_compressed(const TilePlace& place) const {
  const std::lock_guard lock(mutex_);
  const auto found = extents_.find(place);
  if (found == extents_.end()) return {};
  // Under the lock, so that the threads do not each hold a descriptor.
  std::string bytes(found->second.bytes, 0);
  std::ifstream file(scratch_.temporary_path(), std::ios::binary);
  if (!file.seekg(found->second.position).read(bytes.data(), std::ssize(bytes))) fail_to_read_back(scratch_.target());
  return bytes;
}

TileStore::Samples TileStore::get(const TilePlace& place) const {
  const std::string bytes = get_compressed(place);
  if (bytes.empty()) return blank_tile();
  Samples samples(kSide * kSide * sample_bytes_);
  size_t length = 0;
  if (CPLZLibInflate(bytes.data(), bytes.size(), samples.data(), samples.size(), &length) == nullptr ||
      length != samples.size()) {
    fail_to_read_back(scratch_.target());
  }
  return samples;
}

std::vector<TilePlace> TileStore::places_in(int level) const {
  const std::lock_guard lock(mutex_);
  std::vector<TilePlace> places;
  for (const auto& [place, extent] : extents_) {
    if (place.level == level) places.push_back(place);
  }
  return places;
}

}  // namespace delta::imagery
