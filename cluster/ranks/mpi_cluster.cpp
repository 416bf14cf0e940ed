// The MPI module. A failing call of MPI ends the job, as is its default.
#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "cluster/ranks/cluster.h"

namespace delta::ml {
namespace {

using Clock = std::chrono::steady_clock;

// A wait within a step is shorter, and must end at once. A longer one should leave the core to others.
constexpr std::chrono::milliseconds kBusyWait(20);
constexpr std::chrono::microseconds kNap(200);
// MPI counts in 32 bits.
constexpr size_t kLargestPart = 1 << 30;

int number_from(int (*ask)(MPI_Comm, int*), MPI_Comm group) {
  int number = 0;
  ask(group, &number);
  return number;
}

Cluster::Neighbourhood find_neighbourhood(const CoreSet& own) {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  Cluster::Neighbourhood found{number_from(MPI_Comm_rank, machine), number_from(MPI_Comm_size, machine), 0};
  std::vector<CoreSet> all(found.size);
  MPI_Allgather(&own, sizeof(own), MPI_BYTE, all.data(), sizeof(own), MPI_BYTE, machine);
  MPI_Comm_free(&machine);
  for (const CoreSet& cores : all) found.sharing_cores += (cores & own).any() ? 1 : 0;
  return found;
}

class MpiCluster final : public Cluster {
 public:
  explicit MpiCluster(const CoreSet& own_cores)
      : Cluster(number_from(MPI_Comm_rank, MPI_COMM_WORLD), number_from(MPI_Comm_size, MPI_COMM_WORLD)),
        neighbourhood_(find_neighbourhood(own_cores)) {}

  Neighbourhood neighbourhood() const override { return neighbourhood_; }

  void gather(std::span<const std::byte> mine, std::byte* all) override {
    const auto count = static_cast<int>(mine.size());
    complete(MPI_Iallgather, mine.data(), count, MPI_BYTE, all, count, MPI_BYTE, MPI_COMM_WORLD);
  }

  void start_sum(std::span<float> values) override {
    const std::lock_guard lock(mutex_);
    Sum& sum = sums_.emplace_back(Sum{values.data(), MPI_REQUEST_NULL});
    MPI_Iallreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD,
                   &sum.request);
  }

  void finish_sum(std::span<float> values) override {
    const std::lock_guard lock(mutex_);
    const auto sum = std::ranges::find(sums_, values.data(), &Sum::values);
    wait_for(sum->request);
    sums_.erase(sum);
  }

  void advance_sums() override {
    const std::lock_guard lock(mutex_);
    int is_done = 1;
    for (auto sum = sums_.begin(); sum != sums_.end() && is_done != 0; ++sum) {
      MPI_Test(&sum->request, &is_done, MPI_STATUS_IGNORE);
    }
  }

  // A rank that fails says why, and then ends the job.
  void abandon() override {}

  void broadcast(std::string& bytes) override {
    transfer(bytes, [&](void* part, int count) { complete(MPI_Ibcast, part, count, MPI_BYTE, 0, MPI_COMM_WORLD); });
  }

  void send(int to, std::string bytes) override {
    transfer(bytes, [&](void* part, int count) { complete(MPI_Issend, part, count, MPI_BYTE, to, 0, MPI_COMM_WORLD); });
  }

  std::string receive(int from) override {
    std::string bytes;
    transfer(bytes,
             [&](void* part, int count) { complete(MPI_Irecv, part, count, MPI_BYTE, from, 0, MPI_COMM_WORLD); });
    return bytes;
  }

  void sum(std::span<double> values) override {
    complete(MPI_Iallreduce, MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_SUM,
             MPI_COMM_WORLD);
  }

  void finish() override { MPI_Finalize(); }

  void abort(int status) override {
    MPI_Abort(MPI_COMM_WORLD, status);
    std::_Exit(status);
  }

 private:
  struct Sum {
    const float* values;
    MPI_Request request;
  };

  // Its length, and then its bytes.
  template <class Move>
  static void transfer(std::string& bytes, Move move) {
    size_t length = bytes.size();
    move(&length, sizeof(length));
    bytes.resize(length);
    for (size_t done = 0; done < length; done += kLargestPart) {
      move(bytes.data() + done, static_cast<int>(std::min(kLargestPart, length - done)));
    }
  }

  template <class Start, class... Arguments>
  void complete(Start start, Arguments... arguments) {
    const std::lock_guard lock(mutex_);
    MPI_Request request = MPI_REQUEST_NULL;
    start(arguments..., &request);
    wait_for(request);
  }

  void wait_for(MPI_Request& request) const {
    const Clock::time_point began = Clock::now();
    for (int is_done = 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), is_done == 0;) {
      if (Clock::now() - began < kBusyWait) {
        std::this_thread::yield();
        continue;
      }
      if (while_waiting) while_waiting();
      std::this_thread::sleep_for(kNap);
    }
  }

  Neighbourhood neighbourhood_;
  std::mutex mutex_;
  std::vector<Sum> sums_;
};

}  // namespace

Cluster* delta_start_mpi(const CoreSet& own_cores) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  return provided >= MPI_THREAD_SERIALIZED ? new MpiCluster(own_cores) : nullptr;
}

}  // namespace delta::ml
