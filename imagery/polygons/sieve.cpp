#include "imagery/polygons/sieve.h"

#include <algorithm>
#include <utility>

namespace delta::imagery {
namespace {

// A pixel is marked as sieved once its patch is known to stay, so a later search ends as soon as it meets one.
class Sieve {
 public:
  Sieve(ClassGrid& grid, GroundAreas& ground, Measure least_area)
      : grid_(grid), ground_(ground), least_area_(least_area) {}

  void settle_patch_at(GridPoint seed) {
    uint32_t code = grid_.at(seed).code;
    patch_.clear();
    area_ = 0;
    take(seed);
    while (!grow_until_large(code) && !borders_.empty()) code = most_bordered_class();
    for (const GridPoint pixel : patch_) {
      GridCell& cell = grid_.at(pixel);
      cell.code = code;
      cell.is_visited = 0;
      cell.is_sieved = 1;
    }
  }

 private:
  struct Border {
    uint32_t code;
    int64_t length = 0;
    bool touches_sieved = false;
  };

  void take(GridPoint pixel) {
    grid_.at(pixel).is_visited = 1;
    patch_.push_back(pixel);
    area_ += least_area_.in_pixels ? 1 : ground_.of_pixel(pixel.row, pixel.column);
  }

  // Takes in the pixels of this class that join the patch. If it gives false, `borders_` describes what lies around.
  bool grow_until_large(uint32_t code) {
    borders_.clear();
    // NOLINTNEXTLINE(modernize-loop-convert): the patch grows
    for (size_t next = 0; next < patch_.size(); ++next) {
      if (area_ >= least_area_.amount || std::ssize(patch_) > kMostPixelsInUnit) return true;
      for (const GridPoint step : kSteps) {
        const GridPoint pixel = patch_[next] + step;
        const GridCell cell = grid_.get(pixel);
        if (cell.code == 0 || cell.is_visited != 0) continue;
        if (cell.code != code) {
          count_border(cell);
        } else if (cell.is_sieved != 0) {
          return true;
        } else {
          take(pixel);
        }
      }
    }
    return false;
  }

  void count_border(GridCell beyond) {
    const uint32_t code = beyond.code;
    auto border = std::ranges::find(borders_, code, &Border::code);
    if (border == borders_.end()) border = borders_.insert(border, {code});
    ++border->length;
    border->touches_sieved = border->touches_sieved || beyond.is_sieved != 0;
  }

  // Of two as long, joining a patch that stays changes fewer pixels.
  uint32_t most_bordered_class() const {
    return std::ranges::max(borders_, {},
                            [](const Border& border) { return std::pair(border.length, border.touches_sieved); })
        .code;
  }

  ClassGrid& grid_;
  GroundAreas& ground_;
  Measure least_area_;
  std::vector<GridPoint> patch_;
  double area_ = 0;
  std::vector<Border> borders_;
};

}  // namespace

void sieve(ClassGrid& grid, GroundAreas& ground, Measure least_area) {
  Sieve patches(grid, ground, least_area);
  grid.for_each_pixel("removing small patches", [&](GridPoint pixel, GridCell cell) {
    if (cell.code != 0 && cell.is_sieved == 0) patches.settle_patch_at(pixel);
  });
}

}  // namespace delta::imagery
