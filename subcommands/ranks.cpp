#include "subcommands/ranks.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/interrupt.h"
#include "base/launcher.h"
#include "base/log.h"
#include "base/system/machine.h"
#include "cluster/ranks/cluster.h"
#include "cluster/ranks/followers.h"
#include "cluster/shards/rank_share.h"
#include "runs/config/options.h"

namespace delta::cli {
namespace {

constexpr std::array<std::string_view, 4> kSharingCommands = {"train", "classify", "evaluate", "benchmark"};

void refuse_lone_flags(const Invocation& invocation) {
  if (invocation.has("--monitor")) {
    throw UsageError("--monitor cannot start one of several ranks again",
                     "have the scheduler requeue the job, and give its command --resume or --skip-existing");
  }
  if (invocation.has("--profile")) throw UsageError("--profile times one process", "run it without a launcher");
}

}  // namespace

bool start_rank(std::string_view command, const std::vector<std::string>& arguments) {
  const auto works_alone = [](std::string_view word) { return word == "--no-mpi" || word.starts_with("--shard"); };
  if (std::ranges::any_of(arguments, works_alone)) ignore_launcher();
  if (std::ranges::count(kSharingCommands, command) > 0) return ml::join_cluster();
  const bool is_first = launcher_rank() == 0;
  if (launcher_size() > 1 && is_first && !command.empty())
    log::note(fmt::format("'delta {}' runs on the first rank only", command));
  ignore_launcher();
  return is_first;
}

void run_on_ranks(const Command& command, const Invocation& invocation) {
  if (!ml::cluster()) return command.run(invocation);
  refuse_lone_flags(invocation);
  // In training the leader must first save, and needs the others until then.
  if (command.name != "train") ml::cluster()->while_waiting = throw_if_interrupted;
  if (!ml::is_follower()) return command.run(invocation);
  // The leader has said all that there is to say about the config and the data.
  log::redirect([](std::string_view) {});
  if (command.name == "train") return ml::follow_training(ml::config_schema(), ml::rank_share());
  command.run(invocation);
}

void report_failure(std::string_view message, std::string_view hint) {
  if (!ml::is_follower()) return log::error(message, hint);
  log::redirect({});
  log::error(fmt::format("rank {} on {}: {}", ml::cluster()->member(), host_name(), message), hint);
}

void end_rank(int status) {
  if (!ml::cluster()) return;
  ml::cluster()->while_waiting = nullptr;
  if (status == 0) return ml::leave_cluster();
  std::fflush(nullptr);
  ml::cluster()->abort(status);
}

}  // namespace delta::cli
