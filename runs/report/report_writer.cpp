#include "runs/report/report_writer.h"

#include <fmt/core.h>

#include <utility>

#include "base/files/atomic_file.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "runs/folder/run_files.h"
#include "runs/report/report.h"

namespace delta::ml {
namespace {

// Drawing and writing each wait this many times as long as they took, so together they take 0.5% of the time.
constexpr int kPauseFactor = 400;
// The first weights have little to show, and a shorter run draws only at its end.
constexpr std::chrono::seconds kBeforeFirstDrawing{60};

}  // namespace

ReportWriter::ReportWriter(std::filesystem::path run_folder, std::function<Clock::time_point()> now)
    : folder_(std::move(run_folder)),
      now_(std::move(now)),
      next_drawing_(now_() + kBeforeFirstDrawing),
      next_writing_(now_()) {}

void ReportWriter::refresh(const DrawSamples& draw) {
  if (now_() < next_writing_) return;
  if (now_() >= next_drawing_) redraw(draw);
  write();
}

void ReportWriter::redraw(const DrawSamples& draw) {
  next_drawing_ = attempt("draw the report's samples", has_warned_of_drawing_, [&] { pictures_ = draw(); });
}

void ReportWriter::write() {
  next_writing_ = attempt("write the report", has_warned_of_writing_,
                          [&] { write_file(folder_ / kReportFileName, render_report(read_run(folder_), pictures_)); });
}

ReportWriter::Clock::time_point ReportWriter::attempt(const char* what, bool& has_warned,
                                                      const std::function<void()>& work) {
  const Clock::time_point start = now_();
  try {
    work();
  } catch (const Interrupted&) {
    // The request stands, and training meets it at its next safe point.
  } catch (const std::exception& error) {
    if (!std::exchange(has_warned, true))
      log::warning(fmt::format("cannot {}: {}", what, error.what()), "the training itself is not affected");
  }
  const Clock::time_point end = now_();
  return end + kPauseFactor * (end - start);
}

}  // namespace delta::ml
