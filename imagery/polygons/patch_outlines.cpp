#include "imagery/polygons/patch_outlines.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "base/interrupt.h"
#include "base/wording.h"

namespace delta::imagery {
namespace {

// Borders are simplified by Douglas and Peucker's method, but a shortcut is taken only if it sweeps over no corner of
// any other piece of border. Two such shortcuts cannot cross, so each border is simplified by itself.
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

// `border` goes along pixels' sides, a step at a time, from one junction to the next or once around. Appends the
// corners that are kept, without the last. None that is left out lies further than `tolerance` pixels from the result.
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

constexpr size_t kEast = 0;
constexpr size_t kNorth = 3;
// From a corner to the pixel on the right of each of kSteps.
constexpr std::array<GridPoint, 4> kToRight{{{0, 0}, {0, -1}, {-1, -1}, {-1, 0}}};

size_t right_of(size_t direction) { return (direction + 1) % 4; }
size_t left_of(size_t direction) { return (direction + 3) % 4; }

struct Corner {
  GridPoint point;
  bool is_junction;  // of three or four borders
};

bool is_clockwise(std::span<const Corner> ring) {
  int64_t area = 0;
  GridPoint previous = ring.back().point;
  for (const Corner& corner : ring) {
    area += int64_t{corner.point.column} * (corner.point.row - previous.row);
    previous = corner.point;
  }
  return area > 0;
}

void keep_turns(std::span<const GridPoint> border, std::vector<GridPoint>& kept) {
  kept.push_back(border.front());
  for (size_t index = 1; index + 1 < border.size(); ++index) {
    const GridPoint before = border[index - 1];
    const GridPoint after = border[index + 1];
    if (before.row != after.row && before.column != after.column) kept.push_back(border[index]);
  }
}

class Outliner {
 public:
  Outliner(ClassGrid& grid, GroundAreas& ground, const OutlineSettings& settings)
      : grid_(grid), ground_(ground), settings_(settings) {}

  // Finishes with one block before it goes on to another, so that a vast patch does not need all of them at once.
  const Patch& patch_at(GridPoint seed) {
    code_ = grid_.at(seed).code;
    patch_ = {.class_index = static_cast<int32_t>(code_) - 1};
    corners_ = 0;
    int64_t confidence = 0;
    std::map<size_t, std::vector<GridPoint>> waiting;
    size_t block = grid_.block_of(seed);
    for (stack_ = {seed}; !stack_.empty();) {
      const GridPoint pixel = stack_.back();
      stack_.pop_back();
      if (grid_.at(pixel).is_visited == 0) confidence += visit(pixel, block, waiting);
      if (!stack_.empty() || waiting.empty()) continue;
      throw_if_interrupted();
      auto next = waiting.extract(waiting.begin());
      block = next.key();
      stack_ = std::move(next.mapped());
    }
    patch_.mean_confidence =
        static_cast<double>(confidence) / GridCell::kFullConfidence / static_cast<double>(patch_.pixels);
    return patch_;
  }

 private:
  // Gives the pixel's confidence.
  uint32_t visit(GridPoint pixel, size_t block, std::map<size_t, std::vector<GridPoint>>& waiting) {
    grid_.at(pixel).is_visited = 1;
    const GridCell cell = grid_.at(pixel);
    ++patch_.pixels;
    patch_.square_metres += ground_.of_pixel(pixel.row, pixel.column);
    for (size_t direction = 0; direction < kSteps.size(); ++direction) {
      const GridPoint next = pixel + kSteps[direction];
      const GridCell neighbour = grid_.get(next);
      if (neighbour.code != code_) {
        if (direction == kNorth && cell.has_traced_top == 0) trace_from(pixel);
      } else if (neighbour.is_visited == 0) {
        (grid_.block_of(next) == block ? stack_ : waiting[grid_.block_of(next)]).push_back(next);
      }
    }
    return cell.confidence;
  }

  bool is_own(GridPoint pixel) { return grid_.get(pixel).code == code_; }

  // Walks with the patch on its right, from a pixel's top side until it is back there. A ring may not touch itself, so
  // where the walk comes to a corner for the second time, the part between becomes a ring of its own.
  void trace_from(GridPoint start) {
    walk_.clear();
    crossings_.clear();
    GridPoint point = start;
    size_t direction = kEast;
    do {
      const int borders = grid_.borders_at(point);
      if (const auto earlier = crossings_.find(point); earlier != crossings_.end()) cut_off_ring(earlier->second);
      if (borders == 4) crossings_[point] = walk_.size();
      walk_.push_back({point, borders > 2});
      if (direction == kEast) grid_.at(point).has_traced_top = 1;
      point = point + kSteps[direction];
      if (!is_own(point + kToRight[direction])) {
        direction = right_of(direction);
      } else if (is_own(point + kToRight[left_of(direction)])) {
        direction = left_of(direction);
      }
    } while (point != start || direction != kEast);
    cut_off_ring(0);
  }

  void cut_off_ring(size_t first) {
    const std::span<Corner> ring = std::span(walk_).subspan(first);
    for (const Corner& corner : ring) {
      if (corner.is_junction) crossings_.erase(corner.point);
    }
    std::vector<GridPoint>& kept = is_clockwise(ring) ? patch_.shell : patch_.holes.emplace_back();
    keep_corners(ring, kept);
    walk_.resize(first);
    corners_ += std::ssize(kept);
    if (corners_ <= settings_.most_corners) return;
    throw UnwritablePolygon(
        fmt::format("the polygon at column {}, row {} has more than {} corners, which is too many to hold",
                    kept[0].column, kept[0].row, format_count(settings_.most_corners)),
        "remove its specks with --min-area, or map a smaller part with --aoi");
  }

  // Junctions are always kept, so that a neighbour's corner never lies in the middle of a side.
  void keep_corners(std::span<Corner> ring, std::vector<GridPoint>& kept) {
    auto first = std::ranges::find_if(ring, &Corner::is_junction);
    if (first == ring.end()) first = std::ranges::min_element(ring, {}, &Corner::point);
    std::rotate(ring.begin(), first, ring.end());
    border_ = {ring.front().point};
    for (size_t index = 1; index <= ring.size(); ++index) {
      const Corner& corner = ring[index % ring.size()];
      border_.push_back(corner.point);
      if (!corner.is_junction && index < ring.size()) continue;
      if (settings_.tolerance > 0 && has_class_on_left(border_[0], border_[1])) {
        simplify_border(grid_, border_, settings_.tolerance, kept);
      } else {
        keep_turns(border_, kept);
      }
      border_ = {corner.point};
    }
  }

  bool has_class_on_left(GridPoint from, GridPoint to) {
    size_t direction = 0;
    while (from + kSteps[direction] != to) ++direction;
    return grid_.get(from + kToRight[left_of(direction)]).code != 0;
  }

  ClassGrid& grid_;
  GroundAreas& ground_;
  OutlineSettings settings_;
  uint32_t code_ = 0;
  Patch patch_;
  int64_t corners_ = 0;
  std::vector<GridPoint> stack_;
  std::vector<Corner> walk_;
  std::map<GridPoint, size_t> crossings_;  // the corners of `walk_` where four borders meet
  std::vector<GridPoint> border_;
};

}  // namespace

void outline_patches(ClassGrid& grid, GroundAreas& ground, const OutlineSettings& settings,
                     const std::function<void(const Patch&)>& on_patch) {
  Outliner outliner(grid, ground, settings);
  grid.for_each_pixel("making polygons", [&](GridPoint pixel, GridCell cell) {
    if (cell.code != 0 && cell.is_visited == 0) on_patch(outliner.patch_at(pixel));
  });
}

}  // namespace delta::imagery
