#include "ml/data/coverage.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/rounding.h"
#include "imagery/rasters/classes.h"

namespace delta::ml {

using imagery::Window;

Coverage::Coverage(imagery::Size size)
    : size_(size), cells_(ceil_div(size.rows, kCellSide) * ceil_div(size.columns, kCellSide), kEmpty) {}

template <class Visit>
void Coverage::for_each_cell(const Window& window, Cells cells, Visit visit) const {
  const Window inside = intersection(window, whole(size_));
  const int64_t across = ceil_div(size_.columns, kCellSide);
  const int64_t end = ceil_div(inside.end_column(), kCellSide);
  for (int64_t top = round_down(inside.row, kCellSide); top < inside.end_row(); top += kCellSide) {
    const int64_t first = top / kCellSide * across;
    for (int64_t column = inside.column / kCellSide; column < end; ++column) {
      if (cells == Cells::covered && cells_[first + column] == kEmpty) continue;
      if (!visit(first + column, intersection({top, column * kCellSide, kCellSide, kCellSide}, inside))) return;
    }
  }
}

void Coverage::record(const Window& window, std::span<const uint8_t> covered) {
  DELTA_ASSERT(window.row % kCellSide == 0 && window.column % kCellSide == 0);
  for_each_cell(window, Cells::all, [&](size_t cell, const Window& part) {
    Bits bits{};
    int64_t total = 0;
    for (int64_t row = 0; row < part.rows; ++row) {
      const uint8_t* line = &covered[window.index_of(part.row + row, part.column)];
      uint64_t word = 0;
      for (int64_t column = 0; column < part.columns; ++column) word |= uint64_t{line[column] != 0} << column;
      bits[row] = word;
      total += std::popcount(word);
    }
    // A cell at the edge of the scene is full with fewer bits.
    if (total == part.area()) bits.fill(~uint64_t{0});
    set_bits(cell, bits);
    return true;
  });
}

int64_t Coverage::count_in_cell(size_t cell, const Window& part) const {
  if (cells_[cell] < 0) return cells_[cell] == kFull ? part.area() : 0;
  const uint64_t columns = ~uint64_t{0} >> (kCellSide - part.columns) << part.column % kCellSide;
  int64_t total = 0;
  for (int64_t row = part.row; row < part.end_row(); ++row) {
    total += std::popcount(partial_[cells_[cell]][row % kCellSide] & columns);
  }
  return total;
}

int64_t Coverage::count(const Window& window) const {
  int64_t total = 0;
  for_each_cell(window, Cells::covered, [&](size_t cell, const Window& part) {
    total += count_in_cell(cell, part);
    return true;
  });
  return total;
}

bool Coverage::any(const Window& window) const {
  bool found = false;
  for_each_cell(window, Cells::covered, [&](size_t cell, const Window& part) {
    found = count_in_cell(cell, part) > 0;
    return !found;
  });
  return found;
}

std::vector<Window> Coverage::windows(const Window& area, imagery::Size piece) const {
  return windows_where(area, piece, [&](const Window& window) { return any(window); });
}

void Coverage::mask(const Window& window, std::span<int32_t> classes) const {
  const auto clear = [&](int64_t row, int64_t from, int64_t to) {
    if (from < to) std::fill_n(&classes[window.index_of(row, from)], to - from, imagery::kNoClass);
  };
  for (int64_t row = window.row; row < window.end_row(); ++row) {
    const int64_t columns = row >= 0 && row < size_.rows ? size_.columns : 0;
    clear(row, window.column, std::min<int64_t>(0, window.end_column()));
    clear(row, std::max(columns, window.column), window.end_column());
  }
  for_each_cell(window, Cells::all, [&](size_t cell, const Window& part) {
    for (int64_t row = part.row; cells_[cell] != kFull && row < part.end_row(); ++row) {
      const uint64_t word = cells_[cell] == kEmpty ? 0 : partial_[cells_[cell]][row % kCellSide];
      for (int64_t column = part.column; column < part.end_column(); ++column) {
        if ((word >> column % kCellSide & 1) == 0) classes[window.index_of(row, column)] = imagery::kNoClass;
      }
    }
    return true;
  });
}

std::vector<uint8_t> Coverage::marks(const Window& window) const {
  std::vector<int32_t> covered(window.area(), 1);
  mask(window, covered);
  std::vector<uint8_t> marks(covered.size());
  std::ranges::transform(covered, marks.begin(), [](int32_t mark) { return mark == 1; });
  return marks;
}

Coverage::Bits Coverage::bits_of(size_t cell) const {
  if (cells_[cell] >= 0) return partial_[cells_[cell]];
  Bits bits;
  bits.fill(cells_[cell] == kFull ? ~uint64_t{0} : 0);
  return bits;
}

void Coverage::set_bits(size_t cell, const Bits& bits) {
  if (std::ranges::count(bits, bits[0]) == kCellSide && (bits[0] == 0 || ~bits[0] == 0)) {
    cells_[cell] = bits[0] == 0 ? kEmpty : kFull;
  } else if (cells_[cell] >= 0) {
    partial_[cells_[cell]] = bits;
  } else {
    cells_[cell] = static_cast<int32_t>(partial_.size());
    partial_.push_back(bits);
  }
}

void Coverage::move_to(Coverage& other, const Window& window) {
  DELTA_ASSERT(other.size_ == size_);
  for_each_cell(window, Cells::covered, [&](size_t cell, const Window& part) {
    Bits staying = bits_of(cell);
    Bits arrived = other.bits_of(cell);
    const uint64_t columns = ~uint64_t{0} >> (kCellSide - part.columns) << part.column % kCellSide;
    for (int64_t row = part.row; row < part.end_row(); ++row) {
      arrived[row % kCellSide] |= staying[row % kCellSide] & columns;
      staying[row % kCellSide] &= ~columns;
    }
    set_bits(cell, staying);
    other.set_bits(cell, arrived);
    return true;
  });
}

}  // namespace delta::ml
