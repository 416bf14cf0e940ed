// The activation in which a network ends.
#pragma once

#include <string>

#include "ml/networks/network.h"

namespace delta::ml {

// In lower case, and "linear" for none.
std::string activation_of(const Layer& layer);

// So that a classifier's network can give values of any range.
Network without_last_softmax(Network network);

}  // namespace delta::ml
