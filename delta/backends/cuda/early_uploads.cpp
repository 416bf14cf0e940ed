#include "delta/backends/cuda/early_uploads.h"

#include <algorithm>
#include <utility>

#include "base/rounding.h"

namespace delta::cuda {

void EarlyUploads::send(const void* host, int64_t bytes) {
  const int64_t offset = std::exchange(wanted_, wanted_ + round_up(bytes, kAlignment));
  // Allocating would wait for the computation, so the room is made afterwards, for the next time.
  if (wanted_ > capacity_) return;
  landed_.clear();
  std::byte* staged = static_cast<std::byte*>(pinned_.get()) + offset;
  std::memcpy(staged, host, bytes);
  check(cudaStreamWaitEvent(side_.use(), taken_.get()), "take a tensor");
  check(cudaMemcpyAsync(landing_.get() + offset, staged, bytes, cudaMemcpyHostToDevice, side_.use()), "take a tensor");
  sent_.push_back({host, bytes, offset});
}

void EarlyUploads::settle() {
  if (!sent_.empty()) check(cudaStreamSynchronize(side_.use()), "take a tensor");
  landed_.swap(sent_);
  sent_.clear();
  const int64_t wanted = std::exchange(wanted_, 0);
  // They are a luxury, and must not take memory that a run may need.
  if (wanted <= capacity_ || wanted > stream_.free_memory() / 2) return;
  landed_.clear();
  capacity_ = 0;
  pinned_ = stream_.pin(wanted);
  landing_ = stream_.allocate(wanted);
  check(cudaEventRecord(taken_.get(), stream_.use()), "take a tensor");
  capacity_ = wanted;
}

bool EarlyUploads::take(void* device, const void* host, int64_t bytes) {
  const auto parcel = std::ranges::find(landed_, host, &Parcel::host);
  if (parcel == landed_.end() || parcel->bytes != bytes) return false;
  stream_.copy(device, landing_.get() + parcel->offset, bytes);
  check(cudaEventRecord(taken_.get(), stream_.use()), "take a tensor");
  return true;
}

}  // namespace delta::cuda
