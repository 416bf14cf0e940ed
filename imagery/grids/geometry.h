// Sizes and rectangles in pixels. Rows always come before columns.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/rounding.h"

namespace delta::imagery {

struct Size {
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t area() const { return rows * columns; }
  bool operator==(const Size&) const = default;
};

// May reach outside its scene, on any side.
struct Window {
  int64_t row = 0;
  int64_t column = 0;
  int64_t rows = 0;
  int64_t columns = 0;

  Size size() const { return {rows, columns}; }
  int64_t area() const { return rows * columns; }
  int64_t end_row() const { return row + rows; }
  int64_t end_column() const { return column + columns; }
  bool empty() const { return rows <= 0 || columns <= 0; }
  // Where a pixel of the scene lies in a buffer that holds this window row by row.
  int64_t index_of(int64_t scene_row, int64_t scene_column) const {
    return (scene_row - row) * columns + scene_column - column;
  }
  bool operator==(const Window&) const = default;
};

inline Window whole(Size size) { return {0, 0, size.rows, size.columns}; }

inline Window intersection(const Window& first, const Window& second) {
  const int64_t row = std::max(first.row, second.row);
  const int64_t column = std::max(first.column, second.column);
  const Window common{row, column, std::min(first.end_row(), second.end_row()) - row,
                      std::min(first.end_column(), second.end_column()) - column};
  return common.empty() ? Window{} : common;
}

// The smallest that holds both.
inline Window bounding_window(const Window& first, const Window& second) {
  const int64_t row = std::min(first.row, second.row);
  const int64_t column = std::min(first.column, second.column);
  return {row, column, std::max(first.end_row(), second.end_row()) - row,
          std::max(first.end_column(), second.end_column()) - column};
}

// With `margin` more on each side.
inline Window grown(const Window& window, Size margin) {
  return {window.row - margin.rows, window.column - margin.columns, window.rows + 2 * margin.rows,
          window.columns + 2 * margin.columns};
}

inline Window shifted(const Window& window, int64_t rows, int64_t columns) {
  return {window.row + rows, window.column + columns, window.rows, window.columns};
}

// Copies the pixels that both windows hold, each of `depth` values, between buffers that hold them row by row.
template <class Value>
void copy_window(const Value* from, const Window& source, Value* to, const Window& target, int64_t depth) {
  const Window both = intersection(source, target);
  for (int64_t row = both.row; row < both.end_row(); ++row)
    std::copy_n(from + source.index_of(row, both.column) * depth, both.columns * depth,
                to + target.index_of(row, both.column) * depth);
}

// Cuts `area` into windows of size `piece`, row by row. Those at the right and bottom may be smaller.
inline std::vector<Window> cut_into_windows(const Window& area, Size piece) {
  std::vector<Window> windows;
  for (int64_t row = area.row; row < area.end_row(); row += piece.rows) {
    for (int64_t column = area.column; column < area.end_column(); column += piece.columns) {
      windows.push_back(intersection({row, column, piece.rows, piece.columns}, area));
    }
  }
  return windows;
}

// The blocks of a raster of this size that a window touches, as far as the raster goes.
inline std::vector<Window> blocks_under(const Window& window, Size size, Size block) {
  const Window inside = intersection(window, whole(size));
  const int64_t row = round_down(inside.row, block.rows);
  const int64_t column = round_down(inside.column, block.columns);
  const Window aligned{row, column, round_up(inside.end_row(), block.rows) - row,
                       round_up(inside.end_column(), block.columns) - column};
  return cut_into_windows(intersection(aligned, whole(size)), block);
}

// "515 columns x 512 rows": spelled out, as GIS tools and networks disagree on the order.
inline std::string describe(Size size) {
  return std::to_string(size.columns) + " columns x " + std::to_string(size.rows) + " rows";
}

}  // namespace delta::imagery
