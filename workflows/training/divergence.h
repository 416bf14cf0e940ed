// Finds the layer in which training left the finite numbers.
#pragma once

#include "workflows/training/run.h"

namespace delta::ml {

// Repeats the steps since the last checkpoint, and gives the error to end with. It spoils the trainer's weights.
Error explain_divergence(Run& run, const Diverged& diverged);

}  // namespace delta::ml
