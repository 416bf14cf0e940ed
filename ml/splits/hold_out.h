// Cuts validation data out of the training data, by ground.
#pragma once

#include <cstdint>
#include <string>

#include "ml/data/dataset.h"

namespace delta::ml {

struct Split {
  double share = 0.1;  // of the labelled pixels; with folds, one over their number
  uint64_t seed = 0;
  // Held-out pixels this near to training labels, in any scene, end up on neither side.
  int64_t gap = 0;
  // With folds, the ground is dealt out among them, and that of `fold` (from 0) is held out.
  int64_t folds = 0;
  int64_t fold = 0;
};

struct HeldOut {
  Dataset data;
  std::string note;  // for the user, or empty
};

// About how large the squares or scenes are that hold_out() would take for this share.
int64_t side_of_plots(const Dataset& training, double share);

// Takes ground out of `training` and returns it: whole scenes if there are many, else squares, in every scene that
// shows them, or scattered features. Every class stays in training. The result has no scenes if there is too little to
// split, and `training` is then as it was.
HeldOut hold_out(Dataset& training, const Split& split);

}  // namespace delta::ml
