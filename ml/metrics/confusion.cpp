#include "ml/metrics/confusion.h"

#include "base/error.h"

namespace delta::ml {
namespace {

std::optional<double> ratio(double numerator, int64_t denominator) {
  if (denominator == 0) return std::nullopt;
  return numerator / static_cast<double>(denominator);
}

}  // namespace

ConfusionMatrix::ConfusionMatrix(int classes) : classes_(classes), counts_(static_cast<size_t>(classes) * classes) {}

ConfusionMatrix ConfusionMatrix::merging(std::vector<int> rows) {
  ConfusionMatrix matrix(static_cast<int>(rows.size()));
  matrix.rows_ = std::move(rows);
  return matrix;
}

void ConfusionMatrix::add(std::span<const int32_t> truth, std::span<const int32_t> predicted) {
  DELTA_ASSERT(truth.size() == predicted.size());
  for (size_t pixel = 0; pixel < truth.size(); ++pixel) {
    if (truth[pixel] >= 0 && predicted[pixel] >= 0) add(row_of(truth[pixel]), predicted[pixel]);
  }
}

Scores scores_of_counts(const std::vector<ClassCounts>& counts) {
  Scores scores;
  double all_correct = 0;
  double iou_sum = 0;
  int64_t iou_count = 0;
  for (const ClassCounts& count : counts) {
    ClassScores own{count.labelled, count.mapped};
    const auto correct = static_cast<double>(count.right);
    own.iou = ratio(correct, own.pixels + own.predicted_pixels - count.right);
    own.precision = ratio(correct, own.predicted_pixels);
    own.recall = ratio(correct, own.pixels);
    own.f1 = ratio(2 * correct, own.pixels + own.predicted_pixels);
    scores.classes.push_back(own);

    scores.pixels += own.pixels;
    all_correct += correct;
    iou_sum += own.iou.value_or(0);
    iou_count += own.iou ? 1 : 0;
  }
  scores.accuracy = ratio(all_correct, scores.pixels);
  scores.mean_iou = ratio(iou_sum, iou_count);
  return scores;
}

Scores compute_scores(const ConfusionMatrix& confusion) {
  std::vector<ClassCounts> counts(confusion.classes());
  for (int index = 0; index < confusion.classes(); ++index) {
    counts[index].right = confusion.at(index, index);
    for (int other = 0; other < confusion.classes(); ++other) {
      counts[index].labelled += confusion.at(index, other);
      counts[index].mapped += confusion.at(other, index);
    }
  }
  return scores_of_counts(counts);
}

}  // namespace delta::ml
