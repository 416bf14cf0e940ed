// Takes the next run's inputs to the GPU while it computes this one.
#pragma once

#include "delta/backends/cuda/stream.h"

namespace delta::cuda {

class EarlyUploads {
 public:
  explicit EarlyUploads(Stream& stream) : stream_(stream), side_(stream) {}

  void send(const void* host, int64_t bytes);
  // With each flush of the stream. What was sent since the one before can then be taken, until the next.
  void settle();
  // False if these bytes are not on the device.
  bool take(void* device, const void* host, int64_t bytes);

 private:
  struct Parcel {
    const void* host;
    int64_t bytes;
    int64_t offset;
  };

  Stream& stream_;
  Pinned pinned_;
  Buffer landing_;
  SideStream side_;
  Event taken_ = stream_.make_event();
  int64_t capacity_ = 0;
  int64_t wanted_ = 0;
  std::vector<Parcel> sent_;
  std::vector<Parcel> landed_;
};

}  // namespace delta::cuda
