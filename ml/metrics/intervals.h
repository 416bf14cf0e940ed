// 95% intervals of scores, from a jackknife: the scores are worked out again without each polygon or block in turn.
// It draws no random numbers. docs/scores.md gives the method and its coverage.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ml/metrics/evidence.h"
#include "ml/metrics/figure_table.h"

namespace delta::ml {

struct ScoreInterval {
  double low = 0;
  double high = 0;

  bool operator==(const ScoreInterval&) const = default;
};

// Each is unset where its score is, and where the units were not counted.
struct ClassIntervals {
  std::optional<ScoreInterval> iou;
  std::optional<ScoreInterval> precision;
  std::optional<ScoreInterval> recall;
  std::optional<ScoreInterval> f1;
};

// Scores of classes, with all that is needed to tell how far they can be trusted.
struct JudgedScores : Scores {
  std::vector<int> scarce;                 // if there are any, there is no `mean_iou`
  std::optional<double> partial_mean_iou;  // of the others, in its place
  std::optional<ScoreInterval> accuracy_interval;
  std::optional<ScoreInterval> mean_iou_interval;
  std::vector<ClassIntervals> intervals;  // by class

  bool is_scarce(size_t index) const;
};

JudgedScores judge_scores(const ConfusionMatrix& confusion, const Evidence& evidence);

// Those of rmse, mae, bias and r2 that are defined.
Figures error_figures(const PixelSums& errors);
// By the same names. A figure has none if there is only one unit, or if all units agree exactly.
std::map<std::string, ScoreInterval> error_intervals(const Evidence& evidence);

}  // namespace delta::ml
