// The look at the end of a run for objects that its labels leave out.
#pragma once

#include "ml/training/trainer.h"

namespace delta::ml {

// With the weights that the trainer's engine holds. True if it has warned.
bool warn_if_objects_are_undrawn(const Trainer& trainer);

// How long that will take at the planned end, from a silent look now.
double estimate_undrawn_check_seconds(const Trainer& trainer);

}  // namespace delta::ml
