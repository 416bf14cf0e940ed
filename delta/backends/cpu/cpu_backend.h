// The tuned CPU backend. Its results do not depend on the number of threads.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "delta/vm/backend.h"

namespace delta {

// Those that this build has and this processor runs, the best first.
std::vector<std::string> cpu_instruction_sets();

// With the best instruction set, unless one is named.
std::shared_ptr<Backend> make_cpu_backend(int threads, const std::string& instruction_set = {});

}  // namespace delta
