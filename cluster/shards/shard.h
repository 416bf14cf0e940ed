// One of several ranks or array jobs that share the work by taking every Nth item.
#pragma once

#include <cstddef>

namespace delta::ml {

struct Shard {
  int index = 0;
  int count = 1;

  bool has(size_t item) const { return item % count == static_cast<size_t>(index); }
};

}  // namespace delta::ml
