#include "cluster/ranks/rank_devices.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <thread>

#include "base/environment.h"
#include "base/log.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "cluster/ranks/cluster.h"

namespace delta::ml {
namespace {

// Every rank sees the fault, and the leader tells of it.
void fail_together(const std::string& message, const char* hint) {
  if (!is_follower()) throw Error(message, hint);
  next_order();
}

}  // namespace

std::vector<Gpu> gpu_of_rank(const std::vector<Gpu>& usable, bool must_be_alone, std::vector<Gpu>& of_all) {
  Cluster& ranks = *cluster();
  const Cluster::Neighbourhood machine = ranks.neighbourhood();
  // Where the scheduler shows each rank its own GPU only, that is the one.
  std::vector<Gpu> own;
  if (!usable.empty()) own.push_back(usable[machine.rank % usable.size()]);
  if (std::ssize(usable) > machine.size) {
    log::warning(fmt::format("a rank uses one GPU, so {} of this machine's {} are idle",
                             std::ssize(usable) - machine.size, usable.size()),
                 "start one rank for each GPU");
  }
  for (const int64_t capability : ranks.gather(own.empty() ? -1 : own[0].capability)) {
    if (capability >= 0) of_all.push_back({.capability = static_cast<int>(capability)});
  }
  if (of_all.empty()) return own;
  if (std::ssize(of_all) < ranks.size()) {
    fail_together(fmt::format("only {} of the {} ranks have a GPU", of_all.size(), ranks.size()),
                  "ask the scheduler for one for each, or give --gpus 0");
  }
  const std::span<const int64_t> identities = ranks.gather(own.at(0).identity);
  const size_t distinct = std::set(identities.begin(), identities.end()).size();
  if (must_be_alone && distinct < identities.size()) {
    fail_together(fmt::format("the {} ranks have only {} among them, and cannot share one in training", ranks.size(),
                              count_of(static_cast<int64_t>(distinct), "GPU")),
                  "start one rank for each GPU, or give --gpus 0");
  }
  return own;
}

void describe_ranks(int threads) {
  const Cluster& ranks = *cluster();
  log::note(fmt::format("Sharing the work among {} ranks, of {} here [general.threads]", ranks.size(),
                        count_of(threads, "thread")));
  // Open MPI binds each of two ranks to one core, and each of more to a socket.
  const auto cores = static_cast<int>(std::thread::hardware_concurrency());
  const int used = available_cores() * ranks.neighbourhood().size;
  if (environment_variable("OMPI_MCA_orte_bound_at_launch").empty() || 2 * used >= cores) return;
  log::warning(fmt::format("mpirun has bound the ranks to {} of this machine's {} cores", used, cores),
               "if the rest are yours too, give mpirun --bind-to none");
}

}  // namespace delta::ml
