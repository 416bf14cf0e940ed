// The step of Muon (Jordan and others 2024) that evens out a filter's update, as nodes that every backend has.
#pragma once

#include "delta/graph/ops/formula.h"

namespace delta::ml {

// True for a filter between hidden layers. A first or last one has few channels on one side, and a very wide one would
// cost more than its layer.
bool suits_orthogonalisation(const Shape& weight);

// Takes a filter as a matrix with a column for each output, and brings its singular values to between about 0.7 and
// 1.2. Those under a thousandth of its norm stay smaller.
Formula orthogonalised(Formula filter);

}  // namespace delta::ml
