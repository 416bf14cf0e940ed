// Classes that lie in one place, so that no split can both teach them and score them on other ground.
#pragma once

#include <vector>

#include "ml/data/dataset.h"

namespace delta::ml {

// Those whose labels, on all dates, fit into the smallest of the usual squares. The parts of such a place are much
// alike, whatever gap lies between them.
std::vector<size_t> classes_in_one_place(const Dataset& dataset);

}  // namespace delta::ml
