// Reverse-mode differentiation. Gradients are ordinary nodes, appended to the graph.
#pragma once

#include <string>
#include <vector>

#include "delta/graph/graph.h"

namespace delta {

// The gradient of the scalar `loss` with respect to each of `wanted`; zeros for one that it does not depend on.
// The gradient of every named value on the way gets the name gradient_name(name).
std::vector<Value> gradients(Graph& graph, Value loss, const std::vector<Value>& wanted);

std::string gradient_name(std::string_view name);

}  // namespace delta
