#include "cluster/ranks/cluster.h"

#include <fmt/core.h>

#include <utility>

#include "base/launcher.h"
#include "base/system/modules.h"

namespace delta::ml {
namespace {

constexpr const char* kWithoutMpi = "to run each task as a job of its own, add --no-mpi";

struct Membership {
  std::shared_ptr<Cluster> cluster;
  bool has_enlisted = false;
  bool is_dismissed = false;
};

// It is never destroyed, since only leave_cluster() may end MPI.
Membership& membership() {
  static auto* const only = new Membership;
  return *only;
}

std::shared_ptr<Cluster> start_mpi() {
  const auto refuse = [](const std::string& cause, const char* remedy) {
    return Error(fmt::format("delta was started as {} ranks, but {}", launcher_size(), cause),
                 fmt::format("{}; {}", remedy, kWithoutMpi));
  };
  if (!std::filesystem::exists(module_path("mpi"))) {
    throw refuse("this build has no MPI", "install Open MPI (libopenmpi-dev) and build delta again");
  }
  if (!launcher_serves_mpi())
    throw refuse("without the means to find one another", "give srun --mpi=pmix, or use mpirun");
  const auto [entry, problem] = load_module("mpi", "delta_start_mpi", Symbols::shared);
  if (entry == nullptr) throw refuse("MPI cannot be loaded: " + problem, "load the MPI that delta was built with");
  std::shared_ptr<Cluster> started(reinterpret_cast<decltype(&delta_start_mpi)>(entry)(allowed_cores()));
  if (!started) throw refuse("this MPI does not serve programs with threads", "build delta with another");
  if (started->size() != launcher_size()) {
    throw refuse(fmt::format("MPI joins only {}", started->size()),
                 "use the mpirun of the MPI that delta was built with, or srun --mpi=pmix");
  }
  return started;
}

}  // namespace

bool join_cluster() {
  if (launcher_size() == 1) return true;
  const Cluster& joined = *(membership().cluster = start_mpi());
  share_machine(joined.neighbourhood().size, joined.neighbourhood().sharing_cores);
  return joined.leads() || !next_order().empty();
}

std::shared_ptr<Cluster> cluster() { return membership().cluster; }

bool is_follower() { return cluster() && !cluster()->leads(); }

void enlist_followers() {
  if (!cluster() || is_follower() || std::exchange(membership().has_enlisted, true)) return;
  std::string order = "start";
  cluster()->broadcast(order);
}

std::string next_order() {
  std::string order;
  if (!membership().is_dismissed) cluster()->broadcast(order);
  membership().is_dismissed = order.empty();
  return order;
}

void leave_cluster() {
  if (!cluster()) return;
  // The leader's empty order is the dismissal.
  DELTA_ASSERT(next_order().empty());
  std::exchange(membership().cluster, nullptr)->finish();
}

void sum_over_ranks(std::vector<std::vector<double>>& rows) {
  if (!cluster()) return;
  std::vector<double> all;
  for (const std::vector<double>& row : rows) all.insert(all.end(), row.begin(), row.end());
  cluster()->sum(all);
  auto next = all.begin();
  for (std::vector<double>& row : rows) {
    for (double& number : row) number = *next++;
  }
}

}  // namespace delta::ml
