#include "imagery/grids/shapes.h"

#include <cmath>

namespace delta::imagery {
namespace {

// Keeps the side of the line `axis == limit` that `sign` points to (Sutherland and Hodgman 1974).
Path clip_at(const Path& ring, double Point::*axis, double limit, double sign) {
  Path kept;
  for (size_t index = 0; index + 1 < ring.size(); ++index) {
    const Point& from = ring[index];
    const Point& to = ring[index + 1];
    const bool starts_inside = sign * (from.*axis - limit) >= 0;
    if (starts_inside) kept.push_back(from);
    if (starts_inside == (sign * (to.*axis - limit) >= 0)) continue;
    const double share = (limit - from.*axis) / (to.*axis - from.*axis);
    kept.push_back({from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)});
    kept.back().*axis = limit;
  }
  if (!kept.empty()) kept.push_back(kept.front());
  return kept;
}

}  // namespace

Path clip_ring(Path ring, const Box& box) {
  for (const auto axis : {&Point::x, &Point::y}) {
    ring = clip_at(clip_at(ring, axis, box.low.*axis, 1), axis, box.high.*axis, -1);
  }
  return ring;
}

Path densified(const Path& path, double longest) {
  Path dense;
  for (size_t index = 0; index + 1 < path.size(); ++index) {
    const Point step{path[index + 1].x - path[index].x, path[index + 1].y - path[index].y};
    const double pieces = std::max(std::ceil(std::hypot(step.x, step.y) / longest), 1.0);
    for (int piece = 0; piece < pieces; ++piece) {
      dense.push_back({path[index].x + step.x * piece / pieces, path[index].y + step.y * piece / pieces});
    }
  }
  if (!path.empty()) dense.push_back(path.back());
  return dense;
}

}  // namespace delta::imagery
