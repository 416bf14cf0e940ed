// What a network's layers show about the values that it gives, whatever its weights are.
#pragma once

#include <limits>

#include "ml/networks/network.h"

namespace delta::ml {

struct OutputRange {
  enum class Source {
    other,
    sigmoids,  // each output has its own, so all may be low at once
    softmax,   // the outputs share a whole between them
  };

  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  Source source = Source::other;

  // From 0 to 1, but for rounding.
  bool holds_probabilities() const { return low > -1e-3 && high < 1 + 1e-3; }
};

OutputRange output_range(const Network& network);

}  // namespace delta::ml
