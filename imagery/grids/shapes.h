// Polygons, lines and points as plain coordinates, which is how features are kept between reading and burning.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace delta::imagery {

// East before north, and column before row, whatever order the CRS defines.
struct Point {
  double x = 0;
  double y = 0;
};

// The place, and those one unit from it along x and along y.
inline std::array<Point, 3> unit_steps_from(Point place) {
  return {place, {place.x + 1, place.y}, {place.x, place.y + 1}};
}

struct Box {
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Point low{kInfinity, kInfinity};
  Point high{-kInfinity, -kInfinity};

  bool empty() const { return low.x > high.x; }
  double width() const { return high.x - low.x; }
  double height() const { return high.y - low.y; }
  Point centre() const { return {(low.x + high.x) / 2, (low.y + high.y) / 2}; }
  // A point of NaNs changes nothing.
  void add(Point point) {
    low = {std::min(low.x, point.x), std::min(low.y, point.y)};
    high = {std::max(high.x, point.x), std::max(high.y, point.y)};
  }
  void add(const Box& other) {
    if (other.empty()) return;
    add(other.low);
    add(other.high);
  }
  Box shifted(double east) const { return {{low.x + east, low.y}, {high.x + east, high.y}}; }
  bool meets(const Box& other) const {
    return low.x <= other.high.x && other.low.x <= high.x && low.y <= other.high.y && other.low.y <= high.y;
  }
  bool holds(const Box& other) const {
    return low.x <= other.low.x && other.high.x <= high.x && low.y <= other.low.y && other.high.y <= high.y;
  }
};

inline Box box_around(std::span<const Point> points) {
  Box box;
  for (const Point& point : points) box.add(point);
  return box;
}

using Path = std::vector<Point>;

// One part of a feature.
struct Shape {
  enum class Kind { point, line, polygon };
  static constexpr int32_t kNoValue = -1;

  Kind kind = Kind::polygon;
  std::vector<Path> paths;  // a polygon's outline and then its holes, all closed
  Box box;
  int64_t feature = 0;  // its place in the file, from 0
  int32_t value = 0;    // an index into the values of the class field
};

}  // namespace delta::imagery
