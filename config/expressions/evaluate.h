// Works out the expressions in a text.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "config/expressions/budget.h"
#include "config/value.h"

namespace delta::config {

// Gives `name[keys[0]][keys[1]]...`, or throws Undefined. It gets the keys too, so that one setting of a map can
// refer to another without needing the whole map.
using LookUp = std::function<Value(const std::string& name, std::span<const Value> keys)>;

// A result that is text is read again as YAML, so it can be a number or a list. Throws an Error without a place.
Value evaluate(const std::string& text, const LookUp& look_up, Budget& budget);

}  // namespace delta::config
