// Reports how far long work has come. Unless a caller takes the reports, they are drawn for the user.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

namespace delta {

struct ProgressReport {
  std::string what;    // "training"
  double total = 0;    // may be an estimate that changes
  std::string unit;    // what `total` counts, as in "Mpx" or "steps"
  double done = 0;     // includes what was done before a resume
  double rate = 0;     // units a second
  double seconds = 0;  // since this work began
  std::string detail;  // such as the current loss
  bool is_last = false;
};

// It is called on the threads that do the work, one at a time, so it should be quick. It must not throw.
using ProgressReceiver = std::function<void(const ProgressReport&)>;

// A bar with rate and time left on a terminal, or a plain line now and then in a log.
void show_progress(const ProgressReport& report);

// Lets a caller follow and cancel the work of one call. Only one may exist at a time.
// While it lives, progress goes to `receiver`, and a stop that any thread requests acts as Ctrl-C does: the work saves
// what it can and throws Interrupted. The interrupt ends with this object, so the next call works normally.
class ProgressScope {
 public:
  explicit ProgressScope(ProgressReceiver receiver, const std::stop_token& cancel = {});
  ~ProgressScope();
  ProgressScope(const ProgressScope&) = delete;
  ProgressScope& operator=(const ProgressScope&) = delete;

 private:
  std::optional<std::stop_callback<void (*)()>> on_cancel_;
};

// One piece of work. Another may begin before it ends.
class Progress {
 public:
  Progress(std::string what, double total, std::string unit) : report_{std::move(what), total, std::move(unit)} {}
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void advance(double amount);
  // What was done before, which counts in the share but not in the rate.
  void start_at(double amount) { report_.done = first_ = amount; }
  void set_total(double total) { report_.total = total; }
  void hide() { is_hidden_ = true; }
  void set_detail(std::string detail) { report_.detail = std::move(detail); }

 private:
  ProgressReport report_;
  double first_ = 0;
  bool is_hidden_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace delta
