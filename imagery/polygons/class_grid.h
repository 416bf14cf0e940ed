// A whole class map that can be read and changed in any order, in fixed memory. What does not fit waits on disk.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/files/atomic_file.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "imagery/grids/geometry.h"

namespace delta::imagery {

// A pixel, or the corner at its top left.
struct GridPoint {
  int32_t row = 0;
  int32_t column = 0;

  GridPoint operator+(GridPoint step) const { return {row + step.row, column + step.column}; }
  auto operator<=>(const GridPoint&) const = default;
};

// East, south, west and north, so that each is a right turn from the one before.
inline constexpr std::array<GridPoint, 4> kSteps{{{0, 1}, {1, 0}, {0, -1}, {-1, 0}}};

struct GridCell {
  static constexpr float kFullConfidence = (1 << 15) - 1;

  uint32_t code : 14 = 0;  // the class index + 1, and 0 for nodata
  uint32_t confidence : 15 = 0;
  uint32_t is_sieved : 1 = 0;
  uint32_t is_visited : 1 = 0;
  uint32_t has_traced_top : 1 = 0;
};

class ClassGrid {
 public:
  static constexpr int kBlockShift = 8;
  static constexpr int32_t kBlockSide = 1 << kBlockShift;

  // The scratch file goes beside `output`, which errors name. The default is 64 MB of blocks.
  ClassGrid(Size size, std::filesystem::path output, size_t blocks_in_memory = 256);

  // Class indices or kNoClass, with confidences from 0 to 1 or none. What is never written is nodata.
  void write(const Window& window, std::span<const int32_t> classes, std::span<const float> confidences);
  void read(const Window& window, std::vector<int32_t>& classes);
  // The blocks that hold a valid pixel, row by row.
  std::vector<Window> occupied_blocks() const;
  // Visits the pixels of those, and shows the progress of this `work`.
  template <class Visit>
  void for_each_pixel(const char* work, Visit visit) {
    const std::vector<Window> blocks = occupied_blocks();
    Progress progress(work, static_cast<double>(blocks.size()), "blocks");
    for (const Window& block : blocks) {
      for (auto row = static_cast<int32_t>(block.row); row < block.end_row(); ++row) {
        throw_if_interrupted();
        for (auto column = static_cast<int32_t>(block.column); column < block.end_column(); ++column)
          visit(GridPoint{row, column}, at({row, column}));
      }
      progress.advance(1);
    }
  }

  size_t block_of(GridPoint pixel) const {
    return (pixel.row >> kBlockShift) * blocks_across_ + (pixel.column >> kBlockShift);
  }
  // Anywhere: outside the map is nodata.
  GridCell get(GridPoint pixel) {
    const bool inside = pixel.row >= 0 && pixel.column >= 0 && pixel.row < size_.rows && pixel.column < size_.columns;
    return inside && blocks_[block_of(pixel)].slot >= 0 ? at(pixel) : GridCell{};
  }
  // Inside the map. The reference lasts until the next call.
  GridCell& at(GridPoint pixel) {
    Block& block = blocks_[block_of(pixel)];
    if (!block.cells) load(block);
    block.last_use = ++clock_;
    return (*block.cells)[(pixel.row & (kBlockSide - 1)) << kBlockShift | (pixel.column & (kBlockSide - 1))];
  }
  // How many borders between classes, nodata among them, end at this corner: 0, 2, 3 or 4.
  int borders_at(GridPoint corner);

 private:
  using Cells = std::array<GridCell, size_t{kBlockSide} * kBlockSide>;
  struct Block {
    std::unique_ptr<Cells> cells;  // null unless it is in memory
    int64_t slot = -1;             // its place in the file, once it has a valid pixel
    uint64_t last_use = 0;
  };

  void load(Block& block);
  void write_out(const Block& block);
  void check_file() const;

  Size size_;
  int64_t blocks_across_;
  std::vector<Block> blocks_;
  std::vector<Block*> in_memory_;
  size_t most_in_memory_;
  int64_t slots_ = 0;
  uint64_t clock_ = 0;
  std::filesystem::path output_;
  std::optional<AtomicFile> scratch_;
  std::fstream file_;
};

}  // namespace delta::imagery
