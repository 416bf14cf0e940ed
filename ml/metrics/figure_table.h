// A run's figures over time, as metrics.csv and progress.csv hold them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ml/metrics/confusion.h"
#include "ml/metrics/evidence.h"

namespace delta::ml {

// By the names of a table's columns.
using Figures = std::map<std::string, double>;

// Columns that are not the run's loss or metrics. Only the first is in metrics.csv, which owes nothing to the clock.
inline constexpr const char* kRateColumn = "learning_rate";
inline constexpr const char* kSecondsColumn = "seconds";  // that the run has taken, without the pauses between starts
inline constexpr const char* kTimeColumn = "unix_time";   // in seconds
inline constexpr const char* kSpeedColumn = "megapixels_per_second";  // of the steps since the row before

struct FigureRow {
  int64_t epoch = 0;  // from 1
  int64_t step = 0;   // steps done
  Figures figures;    // without those that the row leaves empty
};

struct FigureTable {
  std::vector<std::string> columns;  // after epoch and step
  std::vector<FigureRow> rows;       // by rising step
};

// How the weights after some step did on validation or test data. An autoencoder's matrix has one class.
struct Scoring {
  int64_t step = 0;
  ConfusionMatrix confusion;
  Figures figures;  // named as in metrics.csv, so a test's also begin with "val_"
  Evidence evidence;
};

// Where a class is scarce, this figure of the other classes takes the place of "mean_iou".
inline constexpr const char* kPartialMeanIou = "partial_mean_iou";
inline constexpr const char* kPartialMeanIouColumn = "val_partial_mean_iou";

// For those who only compare scores on the same data, such as callbacks: a partial mean IoU also stands as
// val_mean_iou.
Figures for_comparison(Figures figures);

// Figures keep seven significant digits, and times their milliseconds.
std::string to_csv(const FigureTable& table);
// Throws if the text is not such a table.
FigureTable read_figure_table(std::string_view csv);

// Quoted if it must be, and guarded against being taken for a formula.
std::string csv_cell(const std::string& text, const std::string& separator = ",");

}  // namespace delta::ml
