// Scores a model against labels, on the same seamless maps that classifying gives.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "ml/data/dataset.h"
#include "ml/metrics/evaluation.h"
#include "ml/prediction/predictor.h"
#include "ml/prediction/work_share.h"

namespace delta::ml {

struct ScoredPiece {
  imagery::Size size;
  int64_t channels = 0;
  std::span<const float> outputs;   // (row, column, channel); NaN where the image is invalid
  std::span<const int32_t> labels;  // class indices, or 0 without classes; kNoClass where a pixel does not count
  std::span<const float> targets;   // without classes; laid out as the outputs
};

// For outputs that were trained towards targets: takes out of the truth the classes that have none.
void drop_classes_without_target(const OutputDescription& output, std::span<int32_t> truth);

// An empty one. Classes that share a target count as the first of them, which is the one that the map gives.
ConfusionMatrix confusion_for(const Model& model);

// For Evidence::usual_shares. They are 0 for classes that the model's map never has, or that it was not trained to
// give.
std::vector<double> usual_shares(const Model& model);

struct ScoringOptions {
  std::string title;  // of the progress bar
  // Optional: is called in a fixed order, on another thread, while the engine computes the next piece.
  std::function<void(const ScoredPiece&)> on_piece;
  Averaging averaging;  // partners read the images as the dataset's scenes describe them
  // Each of the processes that share the work sees its own pieces, and gets the scores of all.
  const WorkShare* share = &kAlone;
  std::span<const ClassThreshold> thresholds;
  bool scores_scenes = false;  // each by itself too
};

// The weights are those that `engine` holds; `model.weights` is not used.
Evaluation score_dataset(Engine& engine, const Model& model, const Dataset& dataset,
                         const ScoringOptions& options = {});

}  // namespace delta::ml
