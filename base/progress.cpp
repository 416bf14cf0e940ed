#include "base/progress.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/system/terminal.h"
#include "base/wording.h"

namespace delta {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Seconds kPauseBetweenBars(0.2);
constexpr Seconds kPauseBetweenLogLines(30);
constexpr int kBarWidth = 20;

std::mutex receiver_mutex;
ProgressReceiver current_receiver = show_progress;

void receive_with(ProgressReceiver receiver) {
  const std::lock_guard lock(receiver_mutex);
  current_receiver = std::move(receiver);
}

double share_done(const ProgressReport& report) {
  return report.total > 0 ? std::clamp(report.done / report.total, 0.0, 1.0) : 0;
}

std::string figures(const ProgressReport& report) {
  std::string text = fmt::format("{:.0f}%, {:.{}f} {}/s", 100 * share_done(report), report.rate,
                                 report.rate < 10 ? 2 : 0, report.unit);
  if (report.rate > 0 && report.total > 0)
    text += fmt::format(", {} left", format_duration(std::max(report.total - report.done, 0.0) / report.rate));
  return report.detail.empty() ? text : text + ", " + report.detail;
}

std::string bar_line(const ProgressReport& report) {
  const std::string filled(static_cast<size_t>(share_done(report) * kBarWidth), '=');
  const int columns = terminal_columns(StandardStream::error);
  // A line that wraps could not be erased.
  return fmt::format("{} [{:<{}}] {}", report.what, filled, kBarWidth, figures(report))
      .substr(0, (columns > 1 ? columns : 80) - 1);
}

}  // namespace

void show_progress(const ProgressReport& report) {
  static const bool draws_bar = log::on_terminal();
  static Clock::time_point shown_at;
  if (report.is_last) return log::set_status_line({});
  const Seconds unshown = std::min<Seconds>(Seconds(report.seconds), Clock::now() - shown_at);
  if (unshown < (draws_bar ? kPauseBetweenBars : kPauseBetweenLogLines) || !log::enabled(log::Level::normal)) return;
  shown_at = Clock::now();
  draws_bar ? log::set_status_line(bar_line(report)) : log::note(fmt::format("{}: {}", report.what, figures(report)));
}

ProgressScope::ProgressScope(ProgressReceiver receiver, const std::stop_token& cancel) {
  if (receiver) receive_with(std::move(receiver));
  on_cancel_.emplace(cancel, [] { request_interrupt(); });
}

ProgressScope::~ProgressScope() {
  // This waits for a request that another thread is making.
  on_cancel_.reset();
  withdraw_interrupt();
  receive_with(show_progress);
}

Progress::~Progress() {
  report_.is_last = true;
  advance(0);
}

void Progress::advance(double amount) {
  if (is_hidden_) return;
  report_.done += amount;
  report_.seconds = Seconds(Clock::now() - start_).count();
  report_.rate = report_.seconds > 0 ? (report_.done - first_) / report_.seconds : 0;
  const std::lock_guard lock(receiver_mutex);
  current_receiver(report_);
}

}  // namespace delta
