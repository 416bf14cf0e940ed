// What the tests of trackers share: their own readers, runs that go on until stopped, and checks against the run
// folder.
#pragma once

#include <fmt/core.h>

#include <chrono>
#include <thread>

#include "base/environment.h"
#include "config/json.h"
#include "runs/folder/stored_run.h"
#include "runs/tracking/mlflow_settings.h"
#include "tests/subcommands/joined_words.h"
#include "tests/support/scoped_variable.h"

namespace delta::testing {

inline constexpr const char* kNoTools = "DELTA_TRACKING_TOOLS does not name an environment with MLflow and TensorBoard";

inline std::filesystem::path tracking_tools() { return environment_variable("DELTA_TRACKING_TOOLS"); }

// The limit only keeps a broken program from hanging the suite.
template <class Condition>
bool eventually(const Condition& holds) {
  for (int tries = 0; tries < 1500; ++tries) {
    if (holds()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
  return false;
}

// Whether a tracker's series has exactly the steps and values of a table's column.
inline ::testing::AssertionResult mirrors(const config::Value& series, const ml::FigureTable& table,
                                          const std::string& column) {
  size_t count = 0;
  for (const ml::FigureRow& row : table.rows) {
    if (!row.figures.contains(column)) continue;
    const double value = row.figures.at(column);
    if (count == series.items().size())
      return ::testing::AssertionFailure() << column << " ends before step " << row.step;
    const config::Value& point = series.items()[count++];
    if (point.items()[0].integer() != row.step ||
        std::abs(point.items()[1].number() - value) > 1e-6 * std::abs(value)) {
      return ::testing::AssertionFailure()
             << column << " has " << config::to_json(point) << " for " << row.step << ", " << value;
    }
  }
  if (count > 0 && count == series.items().size()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << column << " has " << series.items().size() << " points for " << count
                                       << " rows";
}

class TrackedWorkspace : public Workspace {
 protected:
  static Words short_run(const std::string& run) {
    return small_run({"--epochs", "2", "--steps", "4", "--output-dir", run});
  }

  // Its only checkpoints are those that a signal asks for. It stops itself only so that a broken test cannot hang.
  static Words endless_run(const std::string& run) {
    return small_run({"--epochs", "100000", "--steps", "1000", "--threads", "1", "--stop-after", "10m", "--output-dir",
                      run, "--set", "train.checkpoint.every_minutes=600"});
  }

  // The last step in progress.csv.
  int64_t recorded_step(const std::string& run) const {
    const std::string csv = contents_of(folder / run / "progress.csv");
    const ml::FigureTable table = csv.empty() ? ml::FigureTable() : ml::read_figure_table(csv);
    return table.rows.empty() ? 0 : table.rows.back().step;
  }

  config::Value read_back(const std::string& arguments) const {
    const std::string command =
        fmt::format("cd '{}' && '{}/bin/python' '{}' {} >read.json 2>read.log", folder.path().string(),
                    tracking_tools().string(), DELTA_READ_BACK, arguments);
    EXPECT_EQ(std::system(command.c_str()), 0) << contents_of(folder / "read.log");
    return config::parse_json(contents_of(folder / "read.json"));
  }

  void expect_mirrored(config::Value series, const std::string& run) const {
    const ml::StoredRun stored = ml::read_run(folder / run);
    EXPECT_TRUE(mirrors(series["loss"], stored.metrics, "loss"));
    EXPECT_TRUE(mirrors(series["val_loss"], stored.metrics, "val_loss"));
    EXPECT_TRUE(mirrors(series["recent_loss"], stored.progress, "loss"));
    EXPECT_TRUE(mirrors(series["learning_rate"], stored.progress, "learning_rate"));
  }
};

}  // namespace delta::testing
