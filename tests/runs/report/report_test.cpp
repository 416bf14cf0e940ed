#include "runs/report/report.h"

#include <cmath>

#include "base/interrupt.h"
#include "runs/report/chart.h"
#include "runs/report/report_writer.h"
#include "tests/runs/report/example_run.h"
#include "tests/support/checks.h"

namespace delta::ml {
namespace {

using namespace std::chrono_literals;
using testing::example_run;
using testing::mentions;
using testing::occurrences;

std::string chart_of(std::vector<Curve::Point> points) {
  return draw_chart({"title", {{"curve", 0, std::move(points)}}}).markup;
}

TEST(Report, GivesTheScoresOfTheConfusionMatrix) {
  EXPECT_TRUE(mentions(render_report(example_run()),
                       {"<title>lakes:", "84.0% of the pixels in the validation data", "forest</bdi> (IoU 0.771)",
                        "water</bdi> (0.652)", "0.771<td>0.844<td>0.900<td>0.871", "title='10 pixels'>25.0%", "2m 05s",
                        "at 1.5 Mpx/s", "started 2025-03-09 14:05 UTC", "seed: 7"}));
}

TEST(Report, ShowsUrlsWithoutTheirSecrets) {
  StoredRun run = example_run();
  run.config = config::parse_yaml(
      "dataset: {images: {files: ['https://me:secret@example.org/a.tif?a=1&sig=secret', 'b?.tif']}}");
  run.record.status = RunStatus::failed;
  run.record.error = "cannot open '/vsicurl?url=https%3A%2F%2Fexample.org%3Fsecret' at all";
  const std::string page = render_report(run);
  EXPECT_TRUE(mentions(page, {"https://example.org/a.tif", "b?.tif", "/vsicurl&#39; at all"}));
  EXPECT_EQ(occurrences(page, "secret"), 0);
}

TEST(Report, LeadsWithTheTestAndNamesAClassThatIsMissedThere) {
  StoredRun run = example_run();
  run.record.test = Scoring{100, ConfusionMatrix(2)};
  run.record.test->confusion.add(0, 0, 300);
  run.record.test->confusion.add(1, 0, 100);
  EXPECT_TRUE(
      mentions(render_report(run), {"75.0% of the pixels in the test data",
                                    "finds none of the 100 pixels of <bdi>water", "Scores on the validation data"}));
}

TEST(Report, NeitherPraisesAClassFromThreePixelsNorGivesAMean) {
  StoredRun run = example_run();
  Scoring& scoring = run.record.validation.emplace(Scoring{100, ConfusionMatrix(2), {{"val_accuracy", 1}}});
  scoring.confusion.add(0, 0, 500);
  scoring.confusion.add(1, 1, 3);
  scoring.evidence = {"polygon", 2, {{500, 500, 500, 0, 0, 0}, {0, 0, 0, 3, 3, 3}}, 0, {0.6, 0.4}};
  const std::string page = render_report(run);
  EXPECT_TRUE(mentions(
      page, {"Accuracy</span><b>unknown", "Mean IoU</span><b>unknown", "only 3 pixels of &#39;water",
             "too few pixels to score", "<td>3 pixels", "503 pixels in 2 polygons", "100.0% (not of all classes)"}));
  EXPECT_EQ(occurrences(page, "does best"), 0);
}

TEST(Report, RanksClassesOnlyIfTheirIntervalsAllow) {
  StoredRun run = example_run();
  run.record.validation->evidence = {"polygon", 2, {{54, 60, 54, 0, 0, 6}, {0, 0, 10, 30, 40, 30}}, 0, {0.6, 0.4}};
  EXPECT_TRUE(
      mentions(render_report(run), {"do not show that it maps one class better", "95% interval", "in 1 polygon"}));
}

TEST(Report, ReloadsOnlyWhileRunningAndSaysHowARunEnded) {
  StoredRun run = example_run();
  run.folder = "my run";
  run.record.error = "the loss is NaN";
  for (const auto& [status, words] : {std::pair{RunStatus::running, "under way"},
                                      {RunStatus::finished, "was trained"},
                                      {RunStatus::interrupted, "--resume &#39;my run&#39;"},
                                      {RunStatus::failed, "the loss is NaN"}}) {
    run.record.status = status;
    const std::string page = render_report(run);
    EXPECT_TRUE(mentions(page, {words}));
    EXPECT_EQ(occurrences(page, "http-equiv='refresh'"), status == RunStatus::running ? 1 : 0);
  }
}

TEST(Report, ClaimsNoScoreWithoutValidation) {
  StoredRun run = example_run();
  run.record.validation.reset();
  run.record.data.pop_back();
  run.metrics = run.progress = {};
  const std::string page = render_report(run);
  EXPECT_TRUE(mentions(page, {"no validation or test data"}));
  EXPECT_EQ(occurrences(page, "Accuracy") + occurrences(page, "<svg"), 0);
}

TEST(Report, LeavesOutTheAddressOfATrackingServer) {
  StoredRun run = example_run();
  run.config = config::parse_yaml("{train: {seed: 7}, mlflow: {uri: 'https://me:secret@tracker.invalid'}}");
  EXPECT_EQ(occurrences(render_report(run), "secret"), 0);
}

TEST(Report, StaysSmallWithManyRowsAndClasses) {
  StoredRun run = example_run();
  run.progress.rows.clear();
  for (int64_t step = 1; step <= 100'000; ++step)
    run.progress.rows.push_back({1, step, {{"loss", 2 + std::sin(step)}}});
  run.record.classes.assign(500, {1, "class", 0});
  run.record.validation->confusion = ConfusionMatrix(500);
  run.record.validation->confusion.add(499, 3, 7777);
  const std::string page = render_report(run);
  EXPECT_LT(page.size(), 250'000U);
  EXPECT_TRUE(mentions(page, {"most frequent mistakes", "<td>7,777<td>100.0%"}));
}

// The plot spans x from 54 to 458, and y from 200 up to 14.
TEST(Chart, PutsPointsWhereItsAxesSay) {
  EXPECT_TRUE(mentions(chart_of({{0, 1}, {50, 0.5}, {100, 0}}),
                       {"M54.0 14.0h0L256.0 107.0L458.0 200.0", "y='18.0'>1<", ">0.2<", "y='204.0'>0<"}));
  EXPECT_TRUE(mentions(chart_of({{0, 100}, {50, 1}, {100, 0.01}}), {"L256.0 107.0", "logarithmic", ">0.01<", ">10<"}));
}

TEST(Chart, KeepsASpikeAmongManyPoints) {
  std::vector<Curve::Point> points;
  for (int64_t step = 1; step <= 100'000; ++step) points.push_back({step, step == 4321 ? 1.0 : 0.0});
  EXPECT_TRUE(mentions(chart_of(points), {"200.0V14.0"}));
}

TEST(Chart, BreaksAtValuesThatAreNotFinite) {
  EXPECT_TRUE(
      mentions(chart_of({{0, 1}, {50, NAN}, {100, 0}}), {"M54.0 14.0h0M458.0 200.0h0", "not finite at step 50"}));
  for (const double value : {0.0, 1.0, -3.0, 1e-300, 3e38, 1e308, double{NAN}, double{INFINITY}}) {
    for (const std::string& chart : {chart_of({{1, value}}), chart_of({{1, value}, {2, 1}})})
      EXPECT_EQ(occurrences(chart, "nan") + occurrences(chart, "inf"), 0) << chart;
  }
}

TEST(Html, EncodesPicturesAsInRfc4648) {
  EXPECT_TRUE(mentions(inline_png("foob", "").markup, {",Zm9vYg=='"}));
  EXPECT_TRUE(mentions(inline_png("fooba", "").markup, {",Zm9vYmE='"}));
  EXPECT_TRUE(mentions(inline_png("\xfb\xff\xfe", "").markup, {",+//+'"}));
}

class Writer : public ::testing::Test {
 protected:
  Writer() {
    save_record(example_run().record, folder.path());
    folder.write("config.yaml", "train: {seed: 7}");
  }

  static SamplePictures pictures() { return {.samples = {{"lake.tif"}}}; }

  testing::ScratchFolder folder;
  testing::CapturedLog log;
  ReportWriter::Clock::time_point time;
  ReportWriter writer{folder.path(), [this] { return time; }};
};

TEST_F(Writer, DrawsNowAndThenWithinItsShareOfTheTime) {
  int drawings = 0;
  for (int round = 0; round < 1000; ++round) {
    time += 10s;
    writer.refresh([&] {
      time += 2s;
      ++drawings;
      return pictures();
    });
  }
  EXPECT_GE(drawings, 5);
  EXPECT_LE(drawings, 15);  // 0.3% of 10,000 seconds
  EXPECT_TRUE(mentions(testing::contents_of(folder / "report.html"), {"lake.tif"}));
}

TEST_F(Writer, KeepsItsSamplesAndWarnsOnceWhenDrawingFails) {
  writer.redraw(pictures);
  writer.redraw([]() -> SamplePictures { throw Interrupted(2); });
  EXPECT_EQ(log.text(), "");
  for (int round = 0; round < 2; ++round) writer.redraw([]() -> SamplePictures { throw Error("no memory"); });
  writer.write();
  EXPECT_EQ(occurrences(log.text(), "no memory"), 1);
  EXPECT_TRUE(mentions(testing::contents_of(folder / "report.html"), {"lake.tif"}));
}

TEST_F(Writer, OnlyWarnsWhenItCannotWrite) {
  folder.write("report.html/in the way", "");
  writer.write();
  EXPECT_TRUE(mentions(log.text(), {"cannot write the report"}));
}

}  // namespace
}  // namespace delta::ml
