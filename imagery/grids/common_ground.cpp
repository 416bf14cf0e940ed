#include "imagery/grids/common_ground.h"

#include <cmath>

#include "base/error.h"
#include "base/log.h"

namespace delta::imagery {

CommonGround::CommonGround(std::vector<Grid> grids)
    : grids_(std::move(grids)), placements_(grids_.size()), neighbours_(grids_.size()) {
  Extents extents;
  for (size_t index = 0; index < grids_.size(); ++index) {
    if (!is_placed(grids_[index].georeference)) continue;
    placements_[index].emplace("", grids_[index]);
    extents.add(index, extent_of(grids_[index]), grids_[index].georeference.crs);
  }
  try {
    for (size_t index = 0; index < grids_.size(); ++index) {
      if (placements_[index]) neighbours_[index] = extents.near(grids_[index]);
      std::erase(neighbours_[index], index);
    }
  } catch (const Error& error) {
    log::warning(std::string("cannot tell which images show the same ground, as ") + error.what());
  }
}

std::vector<std::pair<size_t, Window>> CommonGround::elsewhere(size_t grid, const Window& window) const {
  std::vector<std::pair<size_t, Window>> found;
  if (neighbours_[grid].empty()) return found;
  const std::vector<Point> mesh = placements_[grid]->mesh_under(window, 2);
  for (const size_t other : neighbours_[grid]) {
    std::vector<Point> points = mesh;
    const auto reprojection = Reprojection::between(grids_[grid].georeference.crs, grids_[other].georeference.crs);
    if (reprojection) reprojection->forward(points);
    placements_[other]->to_pixels(points);
    Box box;
    for (const Point& point : points) box.add(point);
    if (box.empty()) continue;
    const int64_t row = std::llround(box.low.y);
    const int64_t column = std::llround(box.low.x);
    const Window inside = intersection({row, column, std::llround(box.high.y) - row, std::llround(box.high.x) - column},
                                       whole(grids_[other].size));
    if (!inside.empty()) found.emplace_back(other, inside);
  }
  return found;
}

}  // namespace delta::imagery
