#include "imagery/labels/jpeg_traces.h"

#include <algorithm>
#include <bitset>
#include <numeric>

namespace delta::imagery {
namespace {

constexpr int64_t kCellSide = 4;

struct Cell {
  std::bitset<256> values;
  int low = 255;
  int high = 0;
  bool is_whole = true;
};

// Of the 2 x 2 cells that start at `first`. Negative if a pixel is missing.
int spread_from(const Cell* first, int64_t columns) {
  int low = 255;
  int high = 0;
  for (const Cell* cell : {first, first + 1, first + columns, first + columns + 1}) {
    if (!cell->is_whole) return -1;
    low = std::min(low, cell->low);
    high = std::max(high, cell->high);
  }
  return high - low;
}

}  // namespace

JpegTraces::JpegTraces(LabelEncoding encoding, const std::vector<LabelCode>& trusted)
    : are_colours_(encoding == LabelEncoding::color) {
  for (const LabelCode code : trusted) {
    if (byte_of(code) >= 0) counts_[byte_of(code)].is_trusted = true;
  }
}

int JpegTraces::byte_of(LabelCode code) const {
  const bool is_byte = code >= 0 && (are_colours_ ? is_grey(code) : code <= 255);
  return is_byte ? static_cast<int>(code & 0xff) : -1;
}

void JpegTraces::add(std::span<const LabelCode> codes, int64_t columns) {
  const int64_t down = std::ssize(codes) / columns / kCellSide;
  const int64_t across = columns / kCellSide;
  std::vector<Cell> cells(down * across);
  for (int64_t row = 0; row < down * kCellSide; ++row) {
    for (int64_t column = 0; column < across * kCellSide; ++column) {
      Cell& cell = cells[row / kCellSide * across + column / kCellSide];
      const int value = byte_of(codes[row * columns + column]);
      cell.is_whole = cell.is_whole && value >= 0;
      if (value < 0) continue;
      cell.values[value] = true;
      cell.low = std::min(cell.low, value);
      cell.high = std::max(cell.high, value);
    }
  }
  for (int64_t row = 1; row + 1 < down; ++row) {
    for (int64_t column = 1; column + 1 < across; ++column) {
      const Cell* cell = &cells[row * across + column];
      const int block = spread_from(cell - row % 2 * across - column % 2, across);
      const int square = spread_from(cell - (1 - row % 2) * across - (1 - column % 2), across);
      if (block < 0 || square < 0) continue;
      for (int value = cell->low; value <= cell->high; ++value) {
        if (!cell->values[value]) continue;
        Count& count = counts_[value];
        ++count.cells;
        count.filled += cell->low == cell->high ? 1 : 0;
        // A ripple lies beside the next value.
        if (!(value > 0 && cell->values[value - 1]) && !(value < 255 && cell->values[value + 1])) continue;
        count.edge_in_block[row % 2 * 2 + column % 2] += block >= 2 * square ? 1 : 0;
        count.edge_in_square += square >= 2 * block ? 1 : 0;
      }
    }
  }
}

bool JpegTraces::Count::follows_blocks(int64_t fewest, int64_t ratio) const {
  const int64_t in_block = std::accumulate(edge_in_block.begin(), edge_in_block.end(), int64_t{0});
  return !is_trusted && 20 * filled < cells && in_block >= fewest + ratio * edge_in_square;
}

// By chance, 16 cells fall on one side once in 65,000 times. A straight road can do so, but in two quarters only.
bool JpegTraces::are_found() const {
  return std::ranges::any_of(counts_, [](Count count) {
    std::ranges::sort(count.edge_in_block);
    return count.follows_blocks(16, 4) && 10 * count.edge_in_block[1] >= count.edge_in_block[3];
  });
}

bool JpegTraces::are_suspected() const {
  return std::ranges::any_of(counts_, [](const Count& count) { return count.follows_blocks(1, 3); });
}

}  // namespace delta::imagery
