// Turns a list of components with templates, loops and conditions into a plain list.
#pragma once

#include <cstdint>

#include "config/expressions/scope.h"
#include "config/schema.h"

namespace delta::config {

// `templates` maps names to lists, or is null. A result of over `most_items` is an error.
Value unroll(const Value& list, const Value& templates, Scope& scope, int64_t most_items);

// `for`, `for_each` and `if`, with their arguments.
const std::vector<NamedSchema>& unrolling_words();

}  // namespace delta::config
