// Finds the same ground in other images: of another date, say, or overlapping tiles.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "imagery/grids/reprojection.h"

namespace delta::imagery {

class CommonGround {
 public:
  // Grids that are not placed share no ground.
  explicit CommonGround(std::vector<Grid> grids);

  // The other grids that reach a window of this one, each with the rectangle of its own that holds that ground.
  std::vector<std::pair<size_t, Window>> elsewhere(size_t grid, const Window& window) const;

 private:
  std::vector<Grid> grids_;
  std::vector<std::optional<CrsOnGrid>> placements_;  // each in its own CRS
  std::vector<std::vector<size_t>> neighbours_;
};

}  // namespace delta::imagery
