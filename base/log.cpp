#include "base/log.h"

#include <fmt/core.h>

#include <cstdio>
#include <mutex>
#include <utility>

#include "base/environment.h"
#include "base/interrupt.h"
#include "base/stand_in.h"
#include "base/system/terminal.h"
#include "base/url_secrets.h"
#include "base/wording.h"

namespace delta::log {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";
constexpr int kRed = 31;
constexpr int kYellow = 33;
constexpr int kCyan = 36;

struct Console {
  std::atomic<Level> level = Level::normal;
  std::atomic<bool> color = on_terminal() && environment_variable("NO_COLOR").empty();
  std::mutex mutex;
  std::string status;
  std::function<void(std::string_view)> sink;
  std::optional<std::vector<Finding>> findings;
};

Console& console() {
  static Console instance;
  return instance;
}

void put(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

std::string fit_to_show(std::string_view text) { return without_url_secrets(with_url_for_stand_in(std::string(text))); }

void emit(std::string_view text) {
  const std::string lines = fit_to_show(text);
  Console& out = console();
  const std::lock_guard lock(out.mutex);
  if (out.sink) return out.sink(lines);
  put(out.status.empty() ? lines : fmt::format("{}{}{}", kEraseLine, lines, out.status));
}

std::string tagged(std::string_view tag, int color, std::string_view text) {
  if (!console().color) return fmt::format("{}: {}\n", tag, printable(text));
  return fmt::format("\033[1;{}m{}:\033[0m {}\n", color, tag, printable(text));
}

std::string hint_line(std::string_view hint) { return hint.empty() ? "" : tagged("  hint", kCyan, hint); }

void report(bool is_error, std::string_view message, std::string_view hint) {
  emit(tagged(is_error ? "error" : "warning", is_error ? kRed : kYellow, message) + hint_line(hint));
  const std::lock_guard lock(console().mutex);
  if (console().findings) console().findings->push_back({is_error, fit_to_show(message), fit_to_show(hint)});
}

void plain(Level level, std::string_view message) {
  if (enabled(level)) emit(printable(message) + '\n');
}

}  // namespace

void set_level(Level level) { console().level = level; }
bool enabled(Level level) { return console().level >= level; }
void disable_color() { console().color = false; }

bool on_terminal() { return is_terminal(StandardStream::error) && environment_variable("TERM") != "dumb"; }

void error(std::string_view message, std::string_view hint) { report(true, message, hint); }
void warning(std::string_view message, std::string_view hint) { report(false, message, hint); }

void show(std::string_view message) { plain(Level::quiet, message); }
void note(std::string_view message) { plain(Level::normal, message); }
void verbose(std::string_view message) { plain(Level::verbose, message); }
void debug(std::string_view message) { plain(Level::debug, message); }

void set_status_line(std::string text) {
  Console& out = console();
  const std::lock_guard lock(out.mutex);
  if (text.empty() && out.status.empty()) return;
  out.status = printable(fit_to_show(text));
  put(fmt::format("{}{}", kEraseLine, out.status));
}

std::optional<std::string> ask(std::string_view question) {
  set_status_line({});
  emit(question);
  // The wait is in slices, since a signal may go to another thread.
  for (std::string line; !interrupt_requested();) {
    const std::optional<int> byte = read_input_byte(std::chrono::milliseconds(100));
    if (byte == EOF && line.empty()) break;
    if (!byte) continue;
    if (*byte == EOF || *byte == '\n') {
      if (!is_terminal(StandardStream::input)) show(line);  // as a terminal would
      return line;
    }
    line += static_cast<char>(*byte);
  }
  show("");
  return std::nullopt;
}

Findings::Findings() {
  const std::lock_guard lock(console().mutex);
  console().findings.emplace();
}

Findings::~Findings() {
  const std::lock_guard lock(console().mutex);
  console().findings.reset();
}

std::vector<Finding> Findings::all() const {
  const std::lock_guard lock(console().mutex);
  return console().findings.value();
}

void redirect(std::function<void(std::string_view)> sink) {
  const std::lock_guard lock(console().mutex);
  console().sink = std::move(sink);
}

}  // namespace delta::log
