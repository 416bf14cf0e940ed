// Chooses the squares whose labels would teach the most. It is k-medoids, solved greedily: each choice is the square
// that brings the ground in need closest to a labelled square that is like it.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "workflows/review/square_traits.h"

namespace delta::ml {

struct SquareChoice {
  size_t square = 0;      // among the free ones
  double gain = 0;        // no greater than that of the choice before
  double stands_for = 0;  // the share of the free squares that are more like it than like any labelled or chosen before
};

struct SquaresToChoose {
  std::span<const SquareTraits> free;
  std::span<const double> needs;  // for each of those, above 0
  std::span<const SquareTraits> labelled;
  int64_t count = 0;
  uint64_t seed = 0;
  // Is asked before a square is chosen, and may refuse it.
  std::function<bool(const SquareTraits&)> claim;
};

std::vector<SquareChoice> choose_squares(const SquaresToChoose& request);

}  // namespace delta::ml
