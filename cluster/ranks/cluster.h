// The ranks that a launcher has started. Rank 0, the leader, runs the command; the followers do what it orders.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/system/machine.h"
#include "delta/vm/team.h"

namespace delta::ml {

// What the MPI module offers. As a team, its values are on the host. Any thread may call it, one at a time.
class Cluster : public Team {
 public:
  using Team::Team;

  bool leads() const { return member() == 0; }

  // Among the ranks on this machine.
  struct Neighbourhood {
    int rank = 0;
    int size = 1;
    // How many may run on any of this one's cores, itself included.
    int sharing_cores = 1;
  };
  virtual Neighbourhood neighbourhood() const = 0;

  // Gives the leader's bytes to all.
  virtual void broadcast(std::string& bytes) = 0;
  // It returns once the other is receiving, so messages never pile up.
  virtual void send(int to, std::string bytes) = 0;
  virtual std::string receive(int from) = 0;
  virtual void sum(std::span<double> values) = 0;

  virtual void finish() = 0;
  // Ends all ranks.
  [[noreturn]] virtual void abort(int status) = 0;

  // Called now and then during a long wait. If it throws, only abort() may follow.
  std::function<void()> while_waiting;
};

// The module's only exported symbol. Null if MPI cannot serve a program with threads.
extern "C" __attribute__((visibility("default"))) Cluster* delta_start_mpi(const CoreSet& own_cores);

// Loads MPI if there are several ranks. A follower then waits, and is told whether the command has work for it.
bool join_cluster();
// Null for a process that works alone.
std::shared_ptr<Cluster> cluster();
bool is_follower();

// For the leader: has the followers start the command too, if they have not.
void enlist_followers();
// The leader dismisses the followers, who wait for that.
void leave_cluster();

// For a follower: the leader's next broadcast, or nothing once it has left.
std::string next_order();

// Replaces each number by its sum over all ranks, whose rows must have the same sizes.
void sum_over_ranks(std::vector<std::vector<double>>& rows);

}  // namespace delta::ml
