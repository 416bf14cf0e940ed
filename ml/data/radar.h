// Tells radar imagery, which has a direction, from the rest.
#pragma once

#include "ml/data/inputs.h"

namespace delta::ml {

// By a polarisation that stands as a word in a band's name, as in "Sigma0_VV_db" or "may.vh".
bool has_radar(const InputDescription& inputs);

}  // namespace delta::ml
