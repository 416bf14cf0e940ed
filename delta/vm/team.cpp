// A team of threads, and the kernels of the sums over any team.
#include "delta/vm/team.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "delta/graph/ops/team_sums.h"
#include "delta/vm/backend.h"

namespace delta {
namespace {

// What the members of a team share.
struct Exchange {
  std::mutex mutex;
  std::condition_variable changed;
  std::array<std::vector<std::byte>, 2> tables;
  int64_t arrivals = 0;
  bool is_abandoned = false;
};

class ThreadTeam final : public Team {
 public:
  ThreadTeam(int member, int size, std::shared_ptr<Exchange> exchange)
      : Team(member, size), exchange_(std::move(exchange)) {}

  void gather(std::span<const std::byte> mine, std::byte* all) override {
    std::unique_lock lock(exchange_->mutex);
    // Nobody can be two rounds ahead of one who has yet to read.
    const int64_t round = exchange_->arrivals++ / size();
    std::vector<std::byte>& table = exchange_->tables[round % 2];
    table.resize(size() * mine.size());
    std::ranges::copy(mine, table.begin() + member() * std::ssize(mine));
    exchange_->changed.notify_all();
    exchange_->changed.wait(lock, [&] { return exchange_->arrivals / size() > round || exchange_->is_abandoned; });
    if (exchange_->is_abandoned) throw Abandoned();
    std::ranges::copy(table, all);
  }

  void start_sum(std::span<float>) override {}
  void finish_sum(std::span<float> values) override {
    all_.resize(size() * values.size());
    gather(std::as_bytes(values), std::as_writable_bytes(std::span(all_)).data());
    std::ranges::fill(values, 0);
    for (size_t index = 0; index < all_.size(); ++index) values[index % values.size()] += all_[index];
  }

  void abandon() override {
    const std::lock_guard lock(exchange_->mutex);
    exchange_->is_abandoned = true;
    exchange_->changed.notify_all();
  }

 private:
  std::shared_ptr<Exchange> exchange_;
  std::vector<float> all_;
};

// Members with other shares have compiled other programs. If their sums did not pair up, they would hang.
void wait_for_same_sum(Team& team, int64_t elements) {
  DELTA_ASSERT(std::ranges::count(team.gather(elements), elements) == team.size());
}

// In its first run a GPU loads code, which can block the others' calls. So nobody starts a sum before all are there,
// and nobody goes on before all have started.
Kernel start_sum(Backend& backend) {
  return {[&backend, has_run = false](const KernelCall& call) mutable {
    const std::span<float> packed = call.outputs[0].floats();
    float* next = packed.data();
    for (const TensorView& part : call.inputs) {
      backend.copy(next, part.data, part.type.bytes());
      next += part.shape().elements();
    }
    Team& team = *backend.team();
    const bool is_first = !std::exchange(has_run, true);
    if (is_first) wait_for_same_sum(team, std::ssize(packed));
    team.start_sum(packed);
    if (is_first) wait_for_same_sum(team, std::ssize(packed));
  }};
}

Kernel finish_sum(Backend& backend) {
  return {[&backend](const KernelCall& call) {
    const std::span<float> packed = call.inputs[0].floats();
    backend.team()->finish_sum(packed);
    const float* next = packed.data();
    for (const TensorView& part : call.outputs) {
      backend.copy(part.data, next, part.type.bytes());
      next += part.shape().elements();
    }
  }};
}

}  // namespace

std::vector<std::shared_ptr<Team>> make_thread_team(int size) {
  const auto exchange = std::make_shared<Exchange>();
  std::vector<std::shared_ptr<Team>> members(size);
  for (int member = 0; member < size; ++member) members[member] = std::make_shared<ThreadTeam>(member, size, exchange);
  return members;
}

Kernel team_kernel(const Operation& op, Backend& backend) {
  DELTA_ASSERT(backend.team() != nullptr);
  return op.is<ops::StartSum>() ? start_sum(backend) : finish_sum(backend);
}

}  // namespace delta
