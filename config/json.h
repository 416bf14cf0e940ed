// JSON text to and from values.
#pragma once

#include <string>
#include <string_view>

#include "config/value.h"

namespace delta::config {

Value parse_json(std::string_view text);

// On one line unless `indent` is given. Keys keep their order, and numbers that are not finite become null.
std::string to_json(const Value& value, int indent = -1);

}  // namespace delta::config
