// The part of splitting that keeps each feature of vector labels in one part. All parts have the same scenes.
#pragma once

#include "ml/splits/balance.h"
#include "ml/splits/features.h"
#include "ml/splits/hold_out.h"

namespace delta::ml {

// Deals these features of parts[0] out, class by class. Gives none, and moves nothing, if no class has two.
std::vector<SplitFeature> deal_features(std::vector<Dataset>& parts, const FeatureSizes& sizes, Quotas quotas,
                                        uint64_t seed);

struct Reunion {
  std::vector<SplitFeature> joined;
  int64_t left_cut = 0;
};

// Moves each feature that squares have cut into the part that has most of it, unless it is large and that would
// upset its class's shares. It does nothing to raster labels.
Reunion reunite_features(std::vector<Dataset>& parts, const Quotas& quotas);

}  // namespace delta::ml
