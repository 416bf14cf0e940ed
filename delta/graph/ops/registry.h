// Every operation that a graph can be built from, by name.
#pragma once

#include "delta/graph/operation.h"

namespace delta {

std::vector<std::string> operation_names();

// Throws Error for an unknown name or unreadable attributes.
Operation read_operation(std::string_view name, Attributes& attributes);

}  // namespace delta
