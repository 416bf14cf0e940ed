// Numbers that come back from JSON as they were, although it has no infinity or NaN.
#pragma once

#include <cmath>
#include <cstdlib>
#include <string>

#include "config/value.h"

namespace delta::ml {

inline config::Value exact_value(double number) {
  return std::isfinite(number) ? config::Value(number) : config::Value(std::to_string(number));
}

inline double exact_number(const config::Value& value) {
  return value.is_text() ? std::strtod(value.text().c_str(), nullptr) : value.number();
}

}  // namespace delta::ml
