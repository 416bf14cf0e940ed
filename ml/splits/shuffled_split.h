// `train.validation.method: shuffled`, which heeds no class's share. Runs of format 1 were split so, and can only be
// resumed on the same ground: nothing here may change which pixels it takes.
#pragma once

#include "ml/splits/hold_out.h"

namespace delta::ml {

// Moves the split's ground from `training` to `held`, which has the same scenes and no labels yet. The gap is taken
// from the held-out ground.
void hold_out_shuffled(Dataset& training, Dataset& held, const Split& split);

}  // namespace delta::ml
