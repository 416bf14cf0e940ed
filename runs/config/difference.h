// Words for how an option's value has changed.
#pragma once

#include <string>

#include "config/value.h"

namespace delta::ml {

// "5 -> 10". Of long values it shows where they begin to differ, with a little of what comes before.
std::string describe_difference(const config::Value& before, const config::Value& now);

}  // namespace delta::ml
