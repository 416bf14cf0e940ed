// A review judges features, so its models must learn from a small one as from a large one.
#pragma once

#include <cstdint>

#include "ml/data/dataset.h"

namespace delta::ml {

// Drops random pixels of each feature that is larger than the median, down to about that size. A large feature with
// the wrong class then cannot outweigh the right ones. It leaves masks as they are, and features on a background.
void weigh_features_alike(Dataset& training, uint64_t seed);

}  // namespace delta::ml
