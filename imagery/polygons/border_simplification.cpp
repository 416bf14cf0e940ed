// Douglas and Peucker's method, but a shortcut is taken only if it sweeps over no corner of any other piece of border.
// Two such shortcuts cannot cross, so each border is simplified by itself.
#include "imagery/polygons/border_simplification.h"

#include <algorithm>
#include <cmath>

namespace delta::imagery {
namespace {

using Chain = std::span<const GridPoint>;

struct Farthest {
  size_t index = 0;
  double squared_distance = 0;
};

Farthest farthest_from_shortcut(Chain chain) {
  const double down = chain.back().row - chain.front().row;
  const double across = chain.back().column - chain.front().column;
  const double squared_length = down * down + across * across;
  Farthest farthest;
  for (size_t index = 1; index + 1 < chain.size(); ++index) {
    const double y = chain[index].row - chain.front().row;
    const double x = chain[index].column - chain.front().column;
    const double along = y * down + x * across;
    const double squared_distance = along <= 0                ? x * x + y * y
                                    : along >= squared_length ? std::pow(x - across, 2) + std::pow(y - down, 2)
                                                              : std::pow(y * across - x * down, 2) / squared_length;
    if (squared_distance > farthest.squared_distance) farthest = {index, squared_distance};
  }
  return farthest;
}

// In each row, all that the shortcut sweeps over lies between the outermost points of the chain and the shortcut.
bool sweeps_over_nothing(ClassGrid& grid, Chain chain) {
  const auto [top, bottom] = std::ranges::minmax(chain, {}, &GridPoint::row);
  std::vector<std::pair<int32_t, int32_t>> spans(bottom.row - top.row + 1, {INT32_MAX, INT32_MIN});
  const auto widen = [&, first_row = top.row](int32_t row, double column) {
    auto& [left, right] = spans[row - first_row];
    left = std::min(left, static_cast<int32_t>(std::ceil(column)));
    right = std::max(right, static_cast<int32_t>(std::floor(column)));
  };
  for (const GridPoint corner : chain) widen(corner.row, corner.column);
  const auto [upper, lower] = std::minmax(chain.front(), chain.back());
  for (int32_t row = upper.row + 1; row < lower.row; ++row) {
    widen(row, upper.column +
                   static_cast<double>(lower.column - upper.column) * (row - upper.row) / (lower.row - upper.row));
  }
  size_t on_borders = 0;
  for (int32_t row = top.row; row <= bottom.row; ++row) {
    for (int32_t column = spans[row - top.row].first; column <= spans[row - top.row].second; ++column) {
      if (grid.borders_at({row, column}) > 0) ++on_borders;
    }
  }
  return on_borders == chain.size();
}

// Gives all the corners that are kept, in order.
std::vector<GridPoint> simplify_in_one_direction(ClassGrid& grid, Chain border, double tolerance) {
  struct Part {
    Chain chain;
    int forced_splits;
  };
  // Two borders between the same junctions must not become one line, nor a loop less than a triangle.
  std::vector<Part> parts = {{border, border.front() == border.back() ? 2 : 1}};
  std::vector<GridPoint> kept = {border.front()};
  while (!parts.empty()) {
    const auto [chain, forced_splits] = parts.back();
    parts.pop_back();
    const Farthest farthest = farthest_from_shortcut(chain);
    if (farthest.squared_distance == 0 || (forced_splits <= 0 && farthest.squared_distance <= tolerance * tolerance &&
                                           sweeps_over_nothing(grid, chain))) {
      kept.push_back(chain.back());
    } else {
      parts.push_back({chain.subspan(farthest.index), forced_splits - 1});
      parts.push_back({chain.first(farthest.index + 1), forced_splits - 1});
    }
  }
  return kept;
}

}  // namespace

void simplify_border(ClassGrid& grid, Chain border, double tolerance, std::vector<GridPoint>& kept) {
  // The patches on its two sides go along it in opposite directions, and ties must fall alike for both.
  if (std::lexicographical_compare(border.begin(), border.end(), border.rbegin(), border.rend())) {
    const std::vector<GridPoint> corners = simplify_in_one_direction(grid, border, tolerance);
    kept.insert(kept.end(), corners.begin(), corners.end() - 1);
  } else {
    const std::vector<GridPoint> reversed(border.rbegin(), border.rend());
    const std::vector<GridPoint> corners = simplify_in_one_direction(grid, reversed, tolerance);
    kept.insert(kept.end(), corners.rbegin(), corners.rend() - 1);
  }
}

}  // namespace delta::imagery
