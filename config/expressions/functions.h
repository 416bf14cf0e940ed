// The filters and tests of expressions. None touches a file, the network or another program.
#pragma once

#include <string>
#include <vector>

#include "config/expressions/budget.h"
#include "config/value.h"

namespace delta::config {

// An argument's key is its keyword, or empty if it goes by position. Both throw an Error without a place.
Value call_filter(const std::string& name, std::vector<Member> arguments, Budget& budget);
bool call_test(const std::string& name, std::vector<Member> arguments, Budget& budget);

}  // namespace delta::config
