// Cuts an area into windows, passing over its empty parts in few steps.
#pragma once

#include <vector>

#include "imagery/grids/geometry.h"

namespace delta::ml {

// Those of cut_into_windows() that are `wanted`, in the same order. That must be true of an area if it is of a part.
template <class Wanted>
std::vector<imagery::Window> windows_where(const imagery::Window& area, imagery::Size piece, Wanted wanted) {
  std::vector<imagery::Window> found;
  std::vector<imagery::Window> waiting{area};
  while (!waiting.empty()) {
    imagery::Window first = waiting.back();
    waiting.pop_back();
    if (first.empty() || !wanted(first)) continue;
    imagery::Window second = first;
    if (first.rows > piece.rows) {
      first.rows = ceil_div(first.rows, piece.rows) / 2 * piece.rows;
      second = {first.end_row(), first.column, second.rows - first.rows, first.columns};
    } else if (first.columns > piece.columns) {
      first.columns = ceil_div(first.columns, piece.columns) / 2 * piece.columns;
      second = {first.row, first.end_column(), first.rows, second.columns - first.columns};
    } else {
      found.push_back(first);
      continue;
    }
    waiting.insert(waiting.end(), {second, first});
  }
  return found;
}

}  // namespace delta::ml
