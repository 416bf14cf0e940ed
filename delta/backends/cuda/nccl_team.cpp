#include "delta/backends/cuda/nccl_team.h"

#include <nccl.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace delta::cuda {
namespace {

constexpr int64_t kTrialValues = 1 << 16;

void check(ncclResult_t status, const char* action) {
  if (status == ncclSuccess) return;
  throw Error(std::string("the GPUs could not ") + action + ": " + ncclGetErrorString(status),
              "NCCL_DEBUG=INFO in the environment says more; one GPU needs no NCCL (--gpus 1)");
}

// The sums have a stream of their own, so that kernels go on beside them.
class NcclTeam final : public Team {
 public:
  NcclTeam(Stream& stream, std::shared_ptr<Team> hosts)
      : Team(hosts->member(), hosts->size()), stream_(stream), hosts_(std::move(hosts)), side_(stream) {}
  // Destroying a communicator may wait for the other members, which one thread ends in turn.
  ~NcclTeam() override { disconnect(); }

  void gather(std::span<const std::byte> mine, std::byte* all) override { hosts_->gather(mine, all); }

  void start_sum(std::span<float> values) override {
    if (!has_connected_) connect();
    // A recording that failed may have left one unfinished at the same place.
    auto sum = std::ranges::find(sums_, values.data(), &Sum::values);
    if (sum == sums_.end()) sum = std::ranges::find(sums_, nullptr, &Sum::values);
    if (sum == sums_.end()) sum = sums_.insert(sum, {nullptr, stream_.make_event()});
    sum->values = values.data();
    side_.follow();
    const std::lock_guard lock(mutex_);
    if (communicator_ == nullptr) throw Abandoned();
    check(ncclAllReduce(values.data(), values.data(), values.size(), ncclFloat, ncclSum, communicator_, side_.use()),
          "add up their results");
    cuda::check(cudaEventRecord(sum->done.get(), side_.use()), "mark a sum");
  }

  void finish_sum(std::span<float> values) override {
    const auto sum = std::ranges::find(sums_, values.data(), &Sum::values);
    DELTA_ASSERT(sum != sums_.end());
    sum->values = nullptr;
    cuda::check(cudaStreamWaitEvent(stream_.use(), sum->done.get()), "wait for a sum");
  }

  void abandon() override {
    hosts_->abandon();
    disconnect();
  }

 private:
  struct Sum {
    const float* values;  // null while unused
    Event done;
  };

  // It takes seconds, which a command that only plans is spared.
  void connect() {
    ncclUniqueId mine{};
    if (member() == 0) check(ncclGetUniqueId(&mine), "connect");
    std::vector<ncclUniqueId> all(size());
    gather(std::as_bytes(std::span(&mine, 1)), std::as_writable_bytes(std::span(all)).data());
    std::vector<float> trial(kTrialValues, static_cast<float>(member() + 1));
    const Buffer on_device = stream_.copy_of(trial);
    ncclComm_t communicator = nullptr;
    check(ncclCommInitRank(&communicator, size(), all[0], member()), "connect");
    {
      const std::lock_guard lock(mutex_);
      communicator_ = communicator;
    }
    has_connected_ = true;

    // A machine whose links between GPUs are badly set up gives wrong sums without any error.
    const std::span values(reinterpret_cast<float*>(on_device.get()), trial.size());
    start_sum(values);
    finish_sum(values);
    stream_.download(trial.data(), values.data(), std::ssize(std::as_bytes(values)));
    stream_.flush();
    const bool is_right = std::ranges::count(trial, size() * (size() + 1) / 2) == kTrialValues;
    if (std::ranges::min(Team::gather(is_right ? 1 : 0)) == 1) return;
    throw Error("the GPUs gave a wrong sum in a test of NCCL",
                "try NCCL_P2P_DISABLE=1 in the environment, or use one of them (--gpus 1)");
  }

  // This also ends a kernel that waits for another member.
  void disconnect() {
    const std::lock_guard lock(mutex_);
    if (communicator_ != nullptr) ncclCommAbort(std::exchange(communicator_, nullptr));
  }

  Stream& stream_;
  std::shared_ptr<Team> hosts_;
  SideStream side_;
  std::vector<Sum> sums_;
  std::mutex mutex_;
  ncclComm_t communicator_ = nullptr;
  bool has_connected_ = false;
};

}  // namespace

std::shared_ptr<Team> make_nccl_team(Stream& stream, std::shared_ptr<Team> hosts) {
  return std::make_shared<NcclTeam>(stream, std::move(hosts));
}

}  // namespace delta::cuda
