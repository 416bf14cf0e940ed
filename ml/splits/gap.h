// Keeps training and validation labels apart, since neighbouring pixels are alike.
#pragma once

#include "ml/data/dataset.h"

namespace delta::ml {

// Takes the labels of `from` that lie within `gap` pixels of one of `others`, in any scene, and gives them. Both have
// the same scenes. They are taken in squares, so the gap may be a quarter wider than was asked.
Dataset take_gap(Dataset& from, const Dataset& others, int64_t gap);

// Takes the gap from the training labels, but for classes that it would leave with less than a quarter of them. Gives
// the indices of those classes.
std::vector<size_t> cut_gap_from_training(Dataset& training, const Dataset& held, int64_t gap);

}  // namespace delta::ml
