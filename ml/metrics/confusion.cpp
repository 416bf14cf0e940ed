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
    if (truth[pixel] >= 0 && predicted[pixel] >= 0)
      add(rows_.empty() ? truth[pixel] : rows_[truth[pixel]], predicted[pixel]);
  }
}

Scores compute_scores(const ConfusionMatrix& confusion) {
  Scores scores;
  double all_correct = 0;
  double iou_sum = 0;
  int64_t iou_count = 0;
  for (int index = 0; index < confusion.classes(); ++index) {
    ClassScores own;
    for (int other = 0; other < confusion.classes(); ++other) {
      own.pixels += confusion.at(index, other);
      own.predicted_pixels += confusion.at(other, index);
    }
    const auto correct = static_cast<double>(confusion.at(index, index));
    own.iou = ratio(correct, own.pixels + own.predicted_pixels - confusion.at(index, index));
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

}  // namespace delta::ml
