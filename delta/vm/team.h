// One member's view of the threads, processes or GPUs that train a model together. All members must
// make the same calls in the same order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/error.h"

namespace delta {

// Another member has failed, and has the cause.
class Abandoned : public Error {
 public:
  Abandoned() : Error("another device has failed") {}
};

class Team {
 public:
  Team(int member, int size) : member_(member), numbers_(size) {}
  virtual ~Team() = default;

  int member() const { return member_; }
  int size() const { return static_cast<int>(numbers_.size()); }

  // Waits for all, and fills `all` with their bytes in the members' order. Both are on the host.
  virtual void gather(std::span<const std::byte> mine, std::byte* all) = 0;
  // The same for one number. The result lasts until the next call.
  std::span<const int64_t> gather(int64_t mine) {
    gather(std::as_bytes(std::span(&mine, 1)), std::as_writable_bytes(std::span(numbers_)).data());
    return numbers_;
  }

  // Replace the values, which are on the member's device, with their sums over all. Kernels must leave them alone
  // between the two calls.
  virtual void start_sum(std::span<float> values) = 0;
  virtual void finish_sum(std::span<float> values) = 0;
  // Called between kernels, for a team whose sums only advance when it is asked.
  virtual void advance_sums() {}

  // For a member that cannot go on: ends the others' waiting with an error. Any thread may call it.
  virtual void abandon() = 0;

 private:
  int member_;
  std::vector<int64_t> numbers_;
};

// For threads of this process, with values on the host.
std::vector<std::shared_ptr<Team>> make_thread_team(int size);

}  // namespace delta
