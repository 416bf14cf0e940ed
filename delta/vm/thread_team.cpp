#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>

#include "delta/vm/team.h"

namespace delta {
namespace {

class Meeting {
 public:
  explicit Meeting(int size) : size_(size) {}

  void gather(int member, std::span<const std::byte> mine, std::byte* all) {
    std::unique_lock lock(mutex_);
    // Nobody can be two rounds ahead of one who has yet to read.
    const int64_t round = arrivals_ / size_;
    std::vector<std::byte>& table = tables_[round % 2];
    table.resize(size_ * mine.size());
    std::ranges::copy(mine, table.begin() + member * std::ssize(mine));
    ++arrivals_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return arrivals_ / size_ > round || is_abandoned_; });
    if (is_abandoned_) throw Abandoned();
    std::ranges::copy(table, all);
  }

  void abandon() {
    const std::lock_guard lock(mutex_);
    is_abandoned_ = true;
    changed_.notify_all();
  }

 private:
  int64_t size_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<std::vector<std::byte>, 2> tables_;
  int64_t arrivals_ = 0;
  bool is_abandoned_ = false;
};

class ThreadTeam final : public Team {
 public:
  ThreadTeam(int member, int size, std::shared_ptr<Meeting> meeting)
      : Team(member, size), meeting_(std::move(meeting)) {}

  void gather(std::span<const std::byte> mine, std::byte* all) override { meeting_->gather(member(), mine, all); }

  void start_sum(std::span<float>) override {}
  void finish_sum(std::span<float> values) override {
    all_.resize(size() * values.size());
    gather(std::as_bytes(values), std::as_writable_bytes(std::span(all_)).data());
    std::ranges::fill(values, 0);
    for (size_t index = 0; index < all_.size(); ++index) values[index % values.size()] += all_[index];
  }

  void abandon() override { meeting_->abandon(); }

 private:
  std::shared_ptr<Meeting> meeting_;
  std::vector<float> all_;
};

}  // namespace

std::vector<std::shared_ptr<Team>> make_thread_team(int size) {
  const auto meeting = std::make_shared<Meeting>(size);
  std::vector<std::shared_ptr<Team>> members;
  members.reserve(size);
  for (int member = 0; member < size; ++member) members.push_back(std::make_shared<ThreadTeam>(member, size, meeting));
  return members;
}

}  // namespace delta
