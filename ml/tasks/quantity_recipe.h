// What a network and a loss must be like to be trained towards a quantity.
#pragma once

#include "ml/networks/network_graph.h"
#include "ml/training/metrics.h"

namespace delta::ml {

// Refuses a network that cannot give every standardised value, and a loss that has no meaning for such values.
Objective quantity_objective(const Quantity& quantity, const Network& network, const NetworkShape& shape,
                             const Loss& loss);

}  // namespace delta::ml
