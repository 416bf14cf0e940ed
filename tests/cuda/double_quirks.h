// Ways in which the double's cuDNN and cuBLAS can differ from the plainest ones, rightly or wrongly.
#pragma once

#include <cstdint>

namespace delta::testing {

struct Quirks {
  // Each sum is off by up to this share before it is rounded, as if it were added up in another order.
  float sum_error = 0;
  uint64_t seed = 0;

  // DELTA_DOUBLE_FAULT=1 makes the filter's gradient the faulty one, with a gain of 2.
  enum class Product { none, forward, data, filter, matrices };
  Product faulty = Product::none;
  float faulty_gain = 1;
  bool faulty_loses_last_pixel = false;

  // Whether the heuristics leave out the engines that suit.
  bool hides_engines = false;
  int64_t workspace_bytes = 1000;
};
Quirks& quirks();

}  // namespace delta::testing
