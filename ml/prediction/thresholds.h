// --threshold: gives a class wherever its probability reaches a level, and finds the level that suits some labels best.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ml/model/model.h"
#include "ml/prediction/class_choice.h"
#include "ml/prediction/scoring.h"

namespace delta::ml {

// Chooses the classes of `piece` again, from the outputs that gave them. A class that has a threshold is given where it
// reaches it, and nowhere else; of several, the likeliest. Other pixels get the likeliest class that has none.
void apply_thresholds(const Model& model, std::span<const ClassThreshold> thresholds, std::span<const float> outputs,
                      MapPiece& piece);

// Of one class, if it alone had this threshold.
struct ThresholdScores {
  double threshold = 0;
  ClassScores scores;
};

// Counts each class's probabilities in hundredths, so its memory does not depend on the pixels.
class ThresholdSearch {
 public:
  // For a model that has_confidence().
  explicit ThresholdSearch(const Model& model);

  void add(const ScoredPiece& piece);
  void add_up(const WorkShare& share);

  // The one of 0.01 to 0.99 that gives the highest IoU, and so F1. Unset if none finds a pixel of the class.
  std::optional<ThresholdScores> best(int index) const;

 private:
  ClassProbabilities probability_;
  ConfusionMatrix merged_;  // empty; it knows which classes count as one
  // Rows 2i and 2i + 1 are for the pixels that are not of class i, and those that are. Cell n counts those whose
  // probability of that class reaches n hundredths and no more.
  std::vector<std::vector<double>> counts_;
};

}  // namespace delta::ml
