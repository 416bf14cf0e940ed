// Cancelling a workflow as a library's caller does, with no signal.
#include <thread>

#include "base/interrupt.h"
#include "base/progress.h"
#include "config/layers/layering.h"
#include "runs/config/options.h"
#include "tests/support/checks.h"
#include "workflows/training/train.h"

namespace delta {
namespace {

TEST(Cancelling, SavesTheRunSoThatTheNextCallEndsAsIfItHadNotStopped) {
  const testing::ScratchFolder folder;
  const testing::CapturedLog log;
  const config::Layers layers{{DELTA_SOURCE_FOLDER "/tests/formats/1/config.yaml"},
                              {{"train.steps", 6}, {"train.epochs", 1}}};
  const auto train_in = [&](const char* name) {
    return ml::train(config::load_layers(ml::config_schema(), layers),
                     {.run_folder = folder / name, .resume = ml::ResumeRequest{}});
  };
  std::stop_source source;
  std::vector<double> steps;
  const auto follow = [&](const ProgressReport& report) {
    if (report.what != "training" || report.is_last) return;
    steps.push_back(report.done);
    if (report.done == 2) std::thread([&] { source.request_stop(); }).join();
  };
  {
    const ProgressScope scope(follow, source.get_token());
    EXPECT_THROW(train_in("cancelled"), Interrupted);
  }
  EXPECT_EQ(steps, (std::vector<double>{1, 2}));

  const ProgressScope scope(follow);
  const std::string resumed = testing::contents_of(train_in("cancelled").model);
  EXPECT_EQ(steps, (std::vector<double>{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(resumed, testing::contents_of(train_in("whole").model));
}

}  // namespace
}  // namespace delta
