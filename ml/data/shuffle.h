// Not std::shuffle, whose result differs between standard libraries.
#pragma once

#include <utility>
#include <vector>

#include "delta/tensor/random.h"

namespace delta::ml {

template <class Item>
void shuffle(std::vector<Item>& items, RandomStream random) {
  for (int64_t left = std::ssize(items); left > 1; --left) std::swap(items[random.below(left)], items[left - 1]);
}

}  // namespace delta::ml
