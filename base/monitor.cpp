#include "base/monitor.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <sstream>
#include <utility>

#include "base/environment.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/system/process.h"
#include "base/system/sockets.h"
#include "base/wording.h"

namespace delta::monitor {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMostCrashesWithoutProgress = 3;
constexpr std::chrono::milliseconds kPollInterval(20);

// Holds the child's end of the channel, and the monitor's start.
constexpr const char* kVariable = "DELTA_MONITORED";
// A message is one of these letters, then words that each end in a zero byte.
constexpr char kProgress = 'P';
constexpr char kRestartWith = 'R';

struct Link {
  OpenFile channel;
  Clock::time_point start = Clock::now();
};

const Link& link_to_monitor() {
  static const Link link = [] {
    int descriptor = -1;
    Clock::rep ticks = 0;
    if (!(std::istringstream(environment_variable(kVariable)) >> descriptor >> ticks)) return Link();
    // Programs that the child starts are not monitored.
    unset_variable(kVariable);
    OpenFile channel = inherited_channel(descriptor);
    return channel ? Link{std::move(channel), Clock::time_point(Clock::duration(ticks))} : Link();
  }();
  return link;
}

void tell(const std::string& message) {
  if (is_child()) send_message(link_to_monitor().channel, message);
}

// What the children have told the monitor so far.
struct News {
  int crashes_since_progress = 0;
  std::vector<std::string> more_arguments;

  void read_from(const OpenFile& channel, std::chrono::milliseconds patience) {
    for (std::string message; !(message = receive_message(channel, std::exchange(patience, {}))).empty();) {
      if (message[0] == kProgress) crashes_since_progress = 0;
      if (message[0] == kRestartWith) more_arguments = split_text(message.substr(1), '\0');
    }
  }
};

ChildProcess start_child(std::vector<std::string> command, const News& news, const OpenFile& channel) {
  command.insert(std::ranges::find(command, "--"), news.more_arguments.begin(), news.more_arguments.end());
  const Clock::rep ticks = command_start().time_since_epoch().count();
  ChildCommand launch{.command = std::move(command), .inherited = &channel};
  launch.variables.insert(launch.variables.begin(), fmt::format("{}={} {}", kVariable, channel.descriptor(), ticks));
  return ChildProcess(std::move(launch));
}

ChildProcess::Ending watch(const ChildProcess& child, const OpenFile& channel, std::chrono::milliseconds grace,
                           News& news) {
  std::optional<Clock::time_point> kill_at;
  while (!child.has_ended()) {
    news.read_from(channel, kPollInterval);
    if (take_save_request()) child.send(kSaveSignal);
    if (interrupt_requested() && !kill_at) {
      child.send(interrupting_signal());
      kill_at = Clock::now() + grace;
    }
    if (kill_at && Clock::now() >= *kill_at) {
      log::warning(fmt::format("killing the command, which has not ended within {} of the interrupt",
                               format_duration(std::chrono::duration<double>(grace).count())));
      child.send(kKillSignal);
      kill_at = Clock::time_point::max();
    }
  }
  news.read_from(channel, {});
  return child.wait();
}

}  // namespace

int run(const std::filesystem::path& program, std::vector<std::string> arguments, std::chrono::milliseconds grace) {
  const auto [own_end, childs_end] = message_channel();
  arguments.insert(arguments.begin(), program.string());
  for (News news;;) {
    auto [status, signal] = watch(start_child(arguments, news, childs_end), own_end, grace, news);
    // A child that alone was sent SIGTERM, as by a guard against low memory, has saved its work and can go on.
    if (status == 128 + kTerminateSignal) signal = kTerminateSignal;
    if (signal == 0) return status;
    if (interrupt_requested()) return 128 + interrupting_signal();
    if (signal == kInterruptSignal || signal == kBrokenPipeSignal) return 128 + signal;
    if (++news.crashes_since_progress >= kMostCrashesWithoutProgress) {
      throw Error(fmt::format("giving up, since the command has ended {} without progress, last by {}",
                              count_of(news.crashes_since_progress, "time"), describe_signal(signal)),
                  signal == kKillSignal
                      ? "the system may be short of memory: use smaller batches or tiles"
                      : "if nothing sent that signal, please report it with the command that you ran");
    }
    log::warning(fmt::format("the command was ended by {}; starting it again", describe_signal(signal)));
  }
}

void report_progress() { tell({kProgress}); }

void restart_with(const std::vector<std::string>& more_arguments) {
  std::string message = {kRestartWith};
  for (const std::string& word : more_arguments) message += word + '\0';
  tell(message);
}

bool is_child() { return static_cast<bool>(link_to_monitor().channel); }

Clock::time_point command_start() { return link_to_monitor().start; }

}  // namespace delta::monitor
