#include "ml/prediction/tiling.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/rounding.h"

namespace delta::ml {
namespace {

struct Span {
  int64_t start;
  int64_t length;
};

struct Cut {
  Span input;
  Span output;
  Span piece;
};

int64_t halo_of(const Footprint& footprint, Axis axis) { return footprint.before[axis] + footprint.after[axis]; }

std::vector<Cut> cut_axis(int64_t scene, const Footprint& footprint, Axis axis, int64_t largest_piece) {
  const int64_t stride = footprint.stride[axis];
  const int64_t shrink = footprint.shrink[axis];
  const int64_t extended = round_up(scene, stride);
  const int64_t inner = std::max<int64_t>(1, extended - halo_of(footprint, axis));
  const int64_t fewest = ceil_div(inner, std::max(stride, round_down(largest_piece, stride)));
  const int64_t step = round_up(ceil_div(inner, fewest), stride);
  const int64_t count = ceil_div(inner, step);
  const int64_t length = std::min(extended, step + halo_of(footprint, axis));

  // In the network's output for the whole scene, which begins at `margin` on the scene.
  const auto border = [&](int64_t index) {
    return index == 0 ? 0 : index == count ? extended - shrink : index * step + footprint.before[axis];
  };
  const int64_t margin = shrink / 2;
  std::vector<Cut> cuts;
  for (int64_t index = 0; index < count; ++index) {
    const int64_t start = std::min(index * step, extended - length);
    const int64_t from = border(index) + margin;
    const int64_t to = std::min(scene, border(index + 1) + margin);
    if (from < to) cuts.push_back({{start, length}, {start + margin, length - shrink}, {from, to - from}});
  }
  return cuts;
}

imagery::Window window_of(Span rows, Span columns) { return {rows.start, columns.start, rows.length, columns.length}; }

}  // namespace

std::vector<Tile> cut_into_tiles(imagery::Size scene, const Footprint& footprint, imagery::Size largest_piece) {
  DELTA_ASSERT(footprint.is_local);
  const std::vector<Cut> across = cut_axis(scene.columns, footprint, Axis::columns, largest_piece.columns);
  std::vector<Tile> tiles;
  for (const Cut& row : cut_axis(scene.rows, footprint, Axis::rows, largest_piece.rows)) {
    for (const Cut& column : across) {
      tiles.push_back({window_of(row.input, column.input), window_of(row.output, column.output),
                       window_of(row.piece, column.piece)});
    }
  }
  return tiles;
}

Tile tile_around(const imagery::Window& piece, imagery::Size scene, const Footprint& footprint) {
  const auto input_for = [&](Span wanted, int64_t scene_length, Axis axis) {
    const int64_t stride = footprint.stride[axis];
    const int64_t extended = round_up(scene_length, stride);
    const int64_t length = std::min(extended, round_up(wanted.length, stride) + stride + halo_of(footprint, axis));
    const int64_t first = round_down(wanted.start - footprint.shrink[axis] / 2, stride) - footprint.before[axis];
    return Span{std::clamp<int64_t>(first, 0, extended - length), length};
  };
  const imagery::Window input = window_of(input_for({piece.row, piece.rows}, scene.rows, Axis::rows),
                                          input_for({piece.column, piece.columns}, scene.columns, Axis::columns));
  const Extent shrink = footprint.shrink;
  const imagery::Window output{input.row + shrink.rows / 2, input.column + shrink.columns / 2, input.rows - shrink.rows,
                               input.columns - shrink.columns};
  return {input, output, intersection(piece, output)};
}

imagery::Size piece_within(int64_t pixels, imagery::Size scene, const Footprint& footprint) {
  const auto side = static_cast<int64_t>(std::sqrt(static_cast<double>(pixels)));
  // What a narrow scene leaves unused in one direction goes to the other.
  const auto piece = [&](Axis axis, int64_t breadth) {
    const int64_t halo = halo_of(footprint, axis);
    return std::max(pixels / std::min(side, breadth) - halo, halo / 2);
  };
  return {piece(Axis::rows, round_up(scene.columns, footprint.stride.columns)),
          piece(Axis::columns, round_up(scene.rows, footprint.stride.rows))};
}

std::vector<Tile> serpentine_order(std::vector<Tile> tiles) {
  bool is_backward = false;
  for (auto first = tiles.begin(); first != tiles.end(); is_backward = !is_backward) {
    const auto end =
        std::find_if(first, tiles.end(), [&](const Tile& tile) { return tile.piece.row != first->piece.row; });
    if (is_backward) std::reverse(first, end);
    first = end;
  }
  return tiles;
}

double megapixels_of(std::span<const Tile> tiles) {
  int64_t pixels = 0;
  for (const Tile& tile : tiles) pixels += tile.piece.area();
  return static_cast<double>(pixels) / 1e6;
}

}  // namespace delta::ml
