// Shows how long work is getting on: a bar with rate and time left on a terminal, a plain line now and then in a log.
#pragma once

#include <chrono>
#include <string>

namespace delta {

class Progress {
 public:
  // `unit` names what `total` counts, as in "Mpx" or "steps".
  Progress(std::string title, double total, std::string unit);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void advance(double amount);
  // What was done before, which counts in the share but not in the rate.
  void start_at(double amount) { done_ = first_ = amount; }
  void set_total(double total) { total_ = total; }
  void hide() { is_hidden_ = true; }
  // Text after the figures, such as the current loss.
  void set_detail(std::string detail) { detail_ = std::move(detail); }

 private:
  using Clock = std::chrono::steady_clock;

  std::string figures(double seconds) const;
  std::string bar_line(double seconds) const;
  double fraction() const;

  std::string title_;
  std::string unit_;
  std::string detail_;
  double total_;
  double first_ = 0;
  double done_ = 0;
  double shown_at_ = 0;
  bool on_terminal_;
  bool is_hidden_ = false;
  Clock::time_point start_ = Clock::now();
};

}  // namespace delta
