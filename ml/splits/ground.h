// Which scenes of a dataset show the same ground: other dates on one grid, and neighbours on others.
#pragma once

#include <vector>

#include "imagery/grids/reprojection.h"
#include "ml/data/dataset.h"

namespace delta::ml {

// Chips are often given one made-up transform, but then no CRS.
bool is_on_earth(const LabelledScene& scene);

// Of its size and its first rows that are not blank, so renaming the file or editing its labels changes nothing.
uint64_t digest_of_picture(const LabelledScene& scene);
// Of its transform, or else the same.
uint64_t digest_of_grid(const LabelledScene& scene);

// A place is a grid, with all the scenes that lie on it. Places are numbered in the order in which they first occur.
class Ground {
 public:
  // Windows may reach up to `reach` pixels outside their place.
  explicit Ground(const Dataset& dataset, int64_t reach = 0);

  size_t places() const { return scenes_.size(); }
  size_t first_scene(size_t place) const { return scenes_[place][0]; }
  imagery::Size size_of(size_t place) const { return sizes_[place]; }

  // The window in the place's own scenes, and in those of other places.
  std::vector<Piece> here(size_t place, const imagery::Window& window) const;
  std::vector<Piece> elsewhere(size_t place, const imagery::Window& window) const;

 private:
  std::vector<imagery::Grid> widened_grids(const Dataset& dataset);

  int64_t reach_;
  std::vector<std::vector<size_t>> scenes_;
  std::vector<imagery::Size> sizes_;
  std::vector<int64_t> margins_;
  imagery::CommonGround common_;
};

}  // namespace delta::ml
