// What a network and a loss must be like to be trained towards a quantity.
#pragma once

#include "ml/networks/network_graph.h"
#include "ml/training/metrics.h"

namespace delta::ml {

// A softmax of one value is always 1. Without it, any network that was written for classes serves.
Network without_last_softmax(Network network);

// Refuses a network that cannot give every standardised value, and a loss that has no meaning for such values.
Objective quantity_objective(const Quantity& quantity, const Network& network, const NetworkShape& shape,
                             const Loss& loss);

}  // namespace delta::ml
