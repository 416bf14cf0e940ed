// Keeps a run's report.html fresh, at a small and bounded share of the run's time. A report is never worth a run, so
// whatever goes wrong here is a warning.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>

#include "runs/report/samples.h"

namespace delta::ml {

class ReportWriter {
 public:
  using Clock = std::chrono::steady_clock;
  using DrawSamples = std::function<SamplePictures()>;

  explicit ReportWriter(std::filesystem::path run_folder, std::function<Clock::time_point()> now = Clock::now);

  // For use as often as the run's files change. It draws and writes only when that has been earned.
  void refresh(const DrawSamples& draw);

  // Keeps the samples that it has if these cannot be drawn, as after an interrupt.
  void redraw(const DrawSamples& draw);
  // From the files in the run folder.
  void write();

 private:
  // Does the work, and gives the time at which it may be done again.
  Clock::time_point attempt(const char* what, bool& has_warned, const std::function<void()>& work);

  std::filesystem::path folder_;
  std::function<Clock::time_point()> now_;
  SamplePictures pictures_;
  Clock::time_point next_drawing_;
  Clock::time_point next_writing_;
  bool has_warned_of_drawing_ = false;
  bool has_warned_of_writing_ = false;
};

}  // namespace delta::ml
