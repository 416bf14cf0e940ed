// Sums over GPUs, through NCCL. A build without NCCL has no_nccl.cpp in its place.
#include <nccl.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "delta/backends/cuda/stream.h"

namespace delta::cuda {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kTrialValues = 1 << 16;
// Hundreds of GPUs connect in well under a minute.
constexpr auto kConnectionTime = 5min;
constexpr const char* kLinkHint =
    "NCCL_DEBUG=INFO in the environment says more, and NCCL_P2P_DISABLE=1 may help; one GPU needs no NCCL (--gpus 1)";

void check(ncclResult_t status, const char* action) {
  if (status != ncclSuccess) {
    throw Error(std::string("the GPUs could not ") + action + ": " + ncclGetErrorString(status), kLinkHint);
  }
}

// Shared with the threads that connect and abort, either of which may never return.
struct Connection {
  std::timed_mutex in_use;
  std::atomic<ncclComm_t> communicator = nullptr;

  void sum(std::span<float> values, cudaStream_t stream) {
    const std::lock_guard lock(in_use);
    ncclComm_t current = communicator;
    if (current == nullptr) throw Abandoned();
    check(ncclAllReduce(values.data(), values.data(), values.size(), ncclFloat, ncclSum, current, stream),
          "add up their results");
  }

  // This also ends a call or a kernel that waits for another member. Destroying the communicator instead would wait
  // for the other members, which one thread ends in turn.
  void abort() {
    const std::unique_lock unless_stuck(in_use, 2s);
    if (ncclComm_t current = communicator.exchange(nullptr)) ncclCommAbort(current);
  }
};

// The sums have a stream of their own, so that kernels go on beside them.
class NcclTeam final : public Team {
 public:
  NcclTeam(Stream& stream, std::shared_ptr<Team> hosts)
      : Team(hosts->member(), hosts->size()), stream_(stream), hosts_(std::move(hosts)), side_(stream) {}
  ~NcclTeam() override {
    if (!is_abandoned_) connection_->abort();
  }

  void gather(std::span<const std::byte> mine, std::byte* all) override { hosts_->gather(mine, all); }

  void start_sum(std::span<float> values) override {
    if (!std::exchange(has_connected_, true)) connect();
    // A recording that failed may have left one unfinished at the same place.
    auto sum = std::ranges::find(sums_, values.data(), &Sum::values);
    if (sum == sums_.end()) sum = std::ranges::find(sums_, nullptr, &Sum::values);
    if (sum == sums_.end()) sum = sums_.insert(sum, {nullptr, stream_.make_event()});
    sum->values = values.data();
    side_.follow();
    connection_->sum(values, side_.use());
    cuda::check(cudaEventRecord(sum->done.get(), side_.use()), "mark a sum");
  }

  void finish_sum(std::span<float> values) override {
    const auto sum = std::ranges::find(sums_, values.data(), &Sum::values);
    DELTA_ASSERT(sum != sums_.end());
    sum->values = nullptr;
    cuda::check(cudaStreamWaitEvent(stream_.use(), sum->done.get()), "wait for a sum");
  }

  // An abort ends the kernels at once, but only returns when the graphs that hold its sums have been destroyed.
  void abandon() override {
    hosts_->abandon();
    if (!is_abandoned_.exchange(true)) std::thread([connection = connection_] { connection->abort(); }).detach();
  }

 private:
  struct Sum {
    const float* values;  // null while unused
    Event done;
  };

  // It takes seconds, which a command that only plans is skippable. On a machine whose links between GPUs are badly set
  // up, a sum hangs or is wrong without any error, so one is tried.
  void connect() {
    std::vector<float> trial(kTrialValues, static_cast<float>(member() + 1));
    const Buffer on_device = stream_.copy_of(trial);
    stream_.flush();
    ncclUniqueId mine{};
    if (member() == 0) check(ncclGetUniqueId(&mine), "connect");
    std::vector<ncclUniqueId> all(size());
    gather(std::as_bytes(std::span(&mine, 1)), std::as_writable_bytes(std::span(all)).data());

    const std::span values(reinterpret_cast<float*>(on_device.get()), trial.size());
    wait_on_own_thread([connection = connection_, device = stream_.device(), stream = side_.use(), values, id = all[0],
                        member = member(), size = size()] {
      cuda::check(cudaSetDevice(device), "be selected");
      ncclComm_t communicator = nullptr;
      check(ncclCommInitRank(&communicator, size, id, member), "connect");
      connection->communicator = communicator;
      connection->sum(values, stream);
      cuda::check(cudaStreamSynchronize(stream), "finish a sum");
    });
    stream_.download(trial.data(), values.data(), std::ssize(std::as_bytes(values)));
    stream_.flush();
    const bool is_right = std::ranges::count(trial, size() * (size() + 1) / 2) == kTrialValues;
    if (std::ranges::min(Team::gather(is_right ? 1 : 0)) == 0) {
      throw Error("the GPUs gave a wrong sum in a test of NCCL", kLinkHint);
    }
  }

  // For calls that block for good if another member fails in them.
  void wait_on_own_thread(std::function<void()> calls) {
    std::packaged_task<void()> task(std::move(calls));
    std::future<void> result = task.get_future();
    std::thread(std::move(task)).detach();
    const auto deadline = std::chrono::steady_clock::now() + kConnectionTime;
    while (result.wait_for(10ms) != std::future_status::ready) {
      if (!is_abandoned_ && std::chrono::steady_clock::now() < deadline) continue;
      // The communicator may have come since abandon() looked.
      std::thread([connection = connection_] { connection->abort(); }).detach();
      if (is_abandoned_.exchange(true)) throw Abandoned();
      throw Error("the GPUs did not finish a test of NCCL in five minutes", kLinkHint);
    }
    result.get();
  }

  Stream& stream_;
  std::shared_ptr<Team> hosts_;
  SideStream side_;
  std::vector<Sum> sums_;
  std::shared_ptr<Connection> connection_ = std::make_shared<Connection>();
  std::atomic<bool> is_abandoned_ = false;
  bool has_connected_ = false;
};

}  // namespace

std::shared_ptr<Team> make_nccl_team(Stream& stream, std::shared_ptr<Team> hosts) {
  return std::make_shared<NcclTeam>(stream, std::move(hosts));
}

}  // namespace delta::cuda
