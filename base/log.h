// Messages for the user, on standard error. Safe to call from any thread.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace delta::log {

enum class Level { quiet, normal, verbose, debug };

void set_level(Level level);
bool enabled(Level level);

// Colour is on when standard error is a terminal and NO_COLOR is unset.
void disable_color();
bool on_terminal();

// Errors and warnings are shown at every level.
void error(std::string_view message, std::string_view hint = {});
void warning(std::string_view message, std::string_view hint = {});
// What the user asked to see, such as a trace, is shown at every level too.
void show(std::string_view message);
void note(std::string_view message);
void verbose(std::string_view message);
void debug(std::string_view message);

// For what may be true of every file in a set: the first message of a kind is a note, and the others need -v.
template <class Kind>
void note_first(std::string_view message) {
  static std::atomic<bool> is_first = true;
  is_first.exchange(false) ? note(message) : verbose(message);
}

// A line that stays below the messages on a terminal until it is replaced. Empty text removes it.
void set_status_line(std::string text);

// Shows the question and reads a line from standard input. There is none at its end, or after an interrupt.
std::optional<std::string> ask(std::string_view question);

// Sends messages to `sink` instead of standard error; an empty function undoes that.
void redirect(std::function<void(std::string_view)> sink);

struct Finding {
  bool is_error = false;
  std::string message;
  std::string hint;
};

// Keeps the warnings and errors that are logged while it lives, for a command that also reports them as data. Only one
// may exist at a time.
class Findings {
 public:
  Findings();
  ~Findings();
  Findings(const Findings&) = delete;
  Findings& operator=(const Findings&) = delete;

  std::vector<Finding> all() const;
};

}  // namespace delta::log
