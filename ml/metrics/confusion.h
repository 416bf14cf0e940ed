// One confusion matrix pooled over all labelled pixels, and the scores that follow from it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace delta::ml {

class ConfusionMatrix {
 public:
  explicit ConfusionMatrix(int classes = 0);
  // For classes that a model cannot tell apart: true pixels of class i are counted in the row `rows[i]`.
  static ConfusionMatrix merging(std::vector<int> rows);

  int classes() const { return classes_; }
  int64_t at(int truth, int predicted) const { return counts_[index(truth, predicted)]; }
  std::span<const int64_t> row(int truth) const { return std::span(counts_).subspan(index(truth, 0), classes_); }

  void add(int truth, int predicted, int64_t pixels = 1) { counts_[index(truth, predicted)] += pixels; }
  int row_of(int truth) const { return rows_.empty() ? truth : rows_[truth]; }
  // Class indices of the same pixels. A pixel that is negative in either is left out.
  void add(std::span<const int32_t> truth, std::span<const int32_t> predicted);

 private:
  size_t index(int truth, int predicted) const { return static_cast<size_t>(truth) * classes_ + predicted; }

  int classes_;
  std::vector<int64_t> counts_;
  std::vector<int> rows_;  // empty if none are merged
};

// A score is unset where it would be 0/0.
struct ClassScores {
  int64_t pixels = 0;  // in the truth
  int64_t predicted_pixels = 0;
  std::optional<double> iou;
  std::optional<double> precision;
  std::optional<double> recall;
  std::optional<double> f1;
};

struct Scores {
  int64_t pixels = 0;
  std::optional<double> accuracy;
  std::optional<double> mean_iou;  // over the classes that have one
  std::vector<ClassScores> classes;
};

struct ClassCounts {
  int64_t right = 0;
  int64_t labelled = 0;
  int64_t mapped = 0;
};

Scores scores_of_counts(const std::vector<ClassCounts>& counts);
Scores compute_scores(const ConfusionMatrix& confusion);

}  // namespace delta::ml
