// Integer division that rounds a stated way, for negative numerators too. Divisors are positive.
#pragma once

#include <cstdint>

namespace delta {

constexpr int64_t floor_div(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }
constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return -floor_div(-value, divisor); }
constexpr int64_t round_down(int64_t value, int64_t multiple) { return floor_div(value, multiple) * multiple; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }

}  // namespace delta
