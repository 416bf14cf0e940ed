// Cuts validation data out of the training data, by ground.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ml/data/dataset.h"
#include "ml/splits/trained_ground.h"

namespace delta::ml {

struct Split {
  double share = 0.1;  // of the labelled pixels; with folds, one over their number
  uint64_t seed = 0;
  // Training labels this near to held-out pixels, in any scene, end up on neither side.
  int64_t gap = 0;
  // With folds, every label is dealt to one of them, and those of `fold` (from 0) are held out.
  int64_t folds = 0;
  int64_t fold = 0;
  bool is_shuffled = false;  // see shuffled_split.h
};

// In these two, part 0 is only trained on. Part 1 is held out, or else parts 1 to N are the folds.
struct SplitSquare {
  std::shared_ptr<const imagery::Scene> image;
  imagery::Window window;
  int part = 0;
  int64_t scored_pixels = 0;  // its labels in this image that are validated on
};
struct SplitFeature {
  std::shared_ptr<const imagery::Scene> image;
  std::shared_ptr<const imagery::Labels> labels;
  int64_t number = 0;  // as BurntLabels gives it
  int32_t label = 0;
  int part = 0;
  int64_t scored_pixels = 0;  // in all images
};

// How the ground was dealt out. Where there are squares, the features are those that would have been cut.
struct SplitLayout {
  int64_t folds = 0;
  std::vector<SplitSquare> squares;
  std::vector<SplitFeature> features;

  bool empty() const { return squares.empty() && features.empty(); }
};

struct HeldOut {
  Dataset data;
  std::vector<std::string> notes;  // for the user
  SplitLayout layout;
  // With folds: the classes whose scores here say nothing of other ground, as they lie in too few places.
  std::vector<int64_t> confined_classes;
  bool lacks_unseen_ground = false;  // there would have been enough to split, but for `trained`
};

// About how large the squares or scenes are that hold_out() would take for this share, before it cuts any smaller.
int64_t side_of_plots(const Dataset& training, double share);

// Takes ground out of `training` and returns it: whole scenes if there are many, else squares, in every scene that
// shows them, or scattered features. It holds each class in about its share, and nothing of `trained`. Without folds,
// every class stays in training. The result has no scenes if there is too little to split, or to fill every fold, and
// `training` is then as it was.
HeldOut hold_out(Dataset& training, const Split& split, const TrainedGround& trained = {});

// Leaves out the scenes in which no pixel counts.
void drop_unlabelled_scenes(Dataset& dataset);

}  // namespace delta::ml
