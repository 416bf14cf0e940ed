// The kernels of the sums over a team, which are the same on every backend.
#pragma once

#include "delta/vm/backend.h"

namespace delta {

// For an operation that ops::needs_team().
Kernel team_kernel(const Operation& op, Backend& backend);

}  // namespace delta
