#include "imagery/polygons/class_grid.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/rounding.h"
#include "imagery/rasters/classes.h"

namespace delta::imagery {

ClassGrid::ClassGrid(Size size, std::filesystem::path output, size_t blocks_in_memory)
    : size_(size),
      blocks_across_(ceil_div(size.columns, int64_t{kBlockSide})),
      blocks_(blocks_across_ * ceil_div(size.rows, int64_t{kBlockSide})),
      most_in_memory_(blocks_in_memory),
      output_(std::move(output)) {}

void ClassGrid::write(const Window& window, std::span<const int32_t> classes, std::span<const float> confidences) {
  if (classes.empty()) return;
  // A column of blocks at a time, so that each is loaded once however wide the window is.
  for (int64_t left = window.column / kBlockSide * kBlockSide; left < window.end_column(); left += kBlockSide) {
    const Window part = intersection(window, {window.row, left, window.rows, kBlockSide});
    for (int64_t row = part.row; row < part.end_row(); ++row) {
      for (int64_t column = part.column; column < part.end_column(); ++column) {
        const int64_t pixel = window.index_of(row, column);
        if (classes[pixel] == kNoClass) continue;
        const float confidence = confidences.empty() ? 0 : std::clamp(confidences[pixel], 0.0F, 1.0F);
        GridCell& cell = at({static_cast<int32_t>(row), static_cast<int32_t>(column)});
        cell.code = classes[pixel] + 1;
        cell.confidence = std::lrint(confidence * GridCell::kFullConfidence);
        DELTA_ASSERT(cell.code == classes[pixel] + 1);
      }
    }
  }
}

void ClassGrid::read(const Window& window, std::vector<int32_t>& classes) {
  classes.clear();
  for (auto row = static_cast<int32_t>(window.row); row < window.end_row(); ++row) {
    for (auto column = static_cast<int32_t>(window.column); column < window.end_column(); ++column) {
      classes.push_back(static_cast<int32_t>(get({row, column}).code) - 1);
    }
  }
}

std::vector<Window> ClassGrid::occupied_blocks() const {
  std::vector<Window> windows;
  for (int64_t index = 0; index < std::ssize(blocks_); ++index) {
    if (blocks_[index].slot < 0) continue;
    const Window block{index / blocks_across_ * kBlockSide, index % blocks_across_ * kBlockSide, kBlockSide,
                       kBlockSide};
    windows.push_back(intersection(block, whole(size_)));
  }
  return windows;
}

int ClassGrid::borders_at(GridPoint corner) {
  const std::array<uint32_t, 4> around = {get(corner).code, get(corner + GridPoint{0, -1}).code,
                                          get(corner + GridPoint{-1, -1}).code, get(corner + GridPoint{-1, 0}).code};
  int borders = 0;
  for (size_t index = 0; index < 4; ++index) borders += around[index] != around[(index + 1) % 4] ? 1 : 0;
  return borders;
}

void ClassGrid::load(Block& block) {
  if (in_memory_.size() < most_in_memory_) {
    block.cells = std::make_unique<Cells>();
    in_memory_.push_back(&block);
  } else {
    Block*& oldest = *std::ranges::min_element(in_memory_, {}, &Block::last_use);
    write_out(*oldest);
    block.cells = std::move(oldest->cells);
    oldest = &block;
  }
  if (block.slot < 0) {
    block.slot = slots_++;
    block.cells->fill({});
    return;
  }
  file_.seekg(block.slot * std::streamoff{sizeof(Cells)});
  file_.read(reinterpret_cast<char*>(block.cells->data()), sizeof(Cells));
  check_file();
}

void ClassGrid::write_out(const Block& block) {
  if (!scratch_)
    file_.open(scratch_.emplace(output_).temporary_path(), std::ios::in | std::ios::out | std::ios::binary);
  file_.seekp(block.slot * std::streamoff{sizeof(Cells)});
  file_.write(reinterpret_cast<const char*>(block.cells->data()), sizeof(Cells)).flush();
  check_file();
}

void ClassGrid::check_file() const {
  if (file_.good()) return;
  throw Error(fmt::format("cannot write the scratch file for '{}': {}", output_.string(),
                          std::generic_category().message(errno)),
              "it takes 4 bytes for each valid pixel; free some space, or write to another disk");
}

}  // namespace delta::imagery
