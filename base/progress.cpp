#include "base/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/wording.h"

namespace delta {
namespace {

constexpr double kSecondsBetweenBars = 0.2;
constexpr double kSecondsBetweenLogLines = 30;
constexpr int kBarWidth = 20;

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(std::string title, double total, std::string unit)
    : title_(std::move(title)), unit_(std::move(unit)), total_(total), on_terminal_(log::on_terminal()) {}

Progress::~Progress() { log::set_status_line({}); }

void Progress::advance(double amount) {
  done_ += amount;
  const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
  if (seconds - shown_at_ < (on_terminal_ ? kSecondsBetweenBars : kSecondsBetweenLogLines)) return;
  if (is_hidden_ || !log::enabled(log::Level::normal)) return;
  shown_at_ = seconds;
  if (on_terminal_) {
    log::set_status_line(bar_line(seconds));
  } else {
    log::note(fmt::format("{}: {}", title_, figures(seconds)));
  }
}

double Progress::fraction() const { return total_ > 0 ? std::clamp(done_ / total_, 0.0, 1.0) : 0; }

std::string Progress::figures(double seconds) const {
  const double rate = (done_ - first_) / seconds;
  std::string text = fmt::format("{:.0f}%, {:.{}f} {}/s", 100 * fraction(), rate, rate < 10 ? 2 : 0, unit_);
  if (rate > 0 && total_ > 0) text += fmt::format(", {} left", format_duration(std::max(total_ - done_, 0.0) / rate));
  return detail_.empty() ? text : text + ", " + detail_;
}

std::string Progress::bar_line(double seconds) const {
  const std::string filled(static_cast<size_t>(fraction() * kBarWidth), '=');
  const std::string line = fmt::format("{} [{:<{}}] {}", title_, filled, kBarWidth, figures(seconds));
  // A line that wraps could not be erased.
  return line.substr(0, terminal_columns() - 1);
}

}  // namespace delta
