// The part of holding out validation ground that keeps each feature of vector labels on one side. Both datasets have
// the same scenes, and with raster labels neither function does anything.
#pragma once

#include "ml/splits/hold_out.h"

namespace delta::ml {

// For a few features that are scattered over unlabelled ground, where squares would miss whole classes: moves about
// the split's share of each class's features to `held`. Gives false for any other labels.
bool hold_out_features(Dataset& training, Dataset& held, const Split& split, std::string& note);

// Moves each feature that lies on both sides to the one that has more of it, unless that would upset the shares.
// Gives a note if some are left on both.
std::string reunite_features(Dataset& training, Dataset& held);

}  // namespace delta::ml
