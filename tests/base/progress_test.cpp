// Following and cancelling a call, as a library's caller does.
#include "base/progress.h"

#include <csignal>
#include <thread>
#include <vector>

#include "base/interrupt.h"
#include "tests/support/checks.h"

namespace delta {
namespace {

void work_for(int steps) {
  Progress progress("training", steps, "steps");
  progress.start_at(1);
  for (int step = 1; step < steps; ++step) {
    throw_if_interrupted();
    progress.advance(1);
  }
}

TEST(ProgressScope, ReceivesProgressAsDataForItsOwnLifeOnly) {
  std::vector<ProgressReport> reports;
  {
    const ProgressScope scope([&](const ProgressReport& report) { reports.push_back(report); });
    work_for(3);
  }
  work_for(3);
  ASSERT_EQ(reports.size(), 3);
  EXPECT_EQ(reports[0].what, "training");
  EXPECT_EQ(reports[0].unit, "steps");
  EXPECT_EQ(reports[0].done, 2);
  EXPECT_EQ(reports[0].total, 3);
  EXPECT_FALSE(reports[1].is_last);
  EXPECT_EQ(reports[2].done, 3);
  EXPECT_TRUE(reports[2].is_last);
}

TEST(ProgressScope, AnotherThreadCancelsWithNoSignalHandlerAndTheNextCallWorks) {
  std::stop_source source;
  double done = 0;
  const auto cancel_at_five = [&](const ProgressReport& report) {
    done = report.done;
    if (done == 5) std::thread([&] { source.request_stop(); }).join();
  };
  {
    const ProgressScope scope(cancel_at_five, source.get_token());
    EXPECT_THROW(work_for(100), Interrupted);
    EXPECT_EQ(done, 5);
    EXPECT_EQ(std::signal(SIGINT, SIG_DFL), SIG_DFL);
  }
  const ProgressScope next(cancel_at_five);
  work_for(100);
  EXPECT_EQ(done, 100);
}

TEST(ProgressScope, ACancelBeforeTheCallCountsAndOneAfterItDoesNot) {
  std::stop_source early;
  std::stop_source late;
  early.request_stop();
  {
    const ProgressScope scope({}, early.get_token());
    EXPECT_TRUE(interrupt_requested());
  }
  { const ProgressScope scope({}, late.get_token()); }
  late.request_stop();
  EXPECT_FALSE(interrupt_requested());
}

}  // namespace
}  // namespace delta
