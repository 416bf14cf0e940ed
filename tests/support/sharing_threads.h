// Sets the process's sharing threads for a part of a test.
#pragma once

#include "base/shared_work.h"

namespace delta::testing {

class SharingThreads {
 public:
  explicit SharingThreads(int threads) { set_sharing_threads(threads); }
  ~SharingThreads() { set_sharing_threads(before_); }
  SharingThreads(const SharingThreads&) = delete;
  SharingThreads& operator=(const SharingThreads&) = delete;

 private:
  int before_ = sharing_threads();
};

}  // namespace delta::testing
