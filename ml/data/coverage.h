// Which pixels of a scene are both labelled and valid.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "imagery/grids/geometry.h"

namespace delta::ml {

// Those of cut_into_windows() that are `wanted`, in the same order, found in few steps where most are not. An area
// must be wanted if a part of it is.
template <class Wanted>
std::vector<imagery::Window> windows_where(const imagery::Window& area, imagery::Size piece, Wanted wanted) {
  std::vector<imagery::Window> found;
  std::vector<imagery::Window> waiting{area};
  while (!waiting.empty()) {
    imagery::Window first = waiting.back();
    waiting.pop_back();
    if (first.empty() || !wanted(first)) continue;
    imagery::Window second = first;
    if (first.rows > piece.rows) {
      first.rows = ceil_div(first.rows, piece.rows) / 2 * piece.rows;
      second = {first.end_row(), first.column, second.rows - first.rows, first.columns};
    } else if (first.columns > piece.columns) {
      first.columns = ceil_div(first.columns, piece.columns) / 2 * piece.columns;
      second = {first.row, first.end_column(), first.rows, second.columns - first.columns};
    } else {
      found.push_back(first);
      continue;
    }
    waiting.insert(waiting.end(), {second, first});
  }
  return found;
}

// A bitmap in square cells, of which only those that are partly covered are stored.
class Coverage {
 public:
  static constexpr int64_t kCellSide = 64;

  explicit Coverage(imagery::Size size = {});

  // The window must consist of whole cells, as far as the scene goes.
  void record(const imagery::Window& window, std::span<const uint8_t> covered);

  // The covered pixels of `window`, which may reach outside the scene.
  int64_t count(const imagery::Window& window) const;
  bool any(const imagery::Window& window) const;
  int64_t count() const { return count(imagery::whole(size_)); }

  // Of `area` cut into windows of this size, those that have a covered pixel.
  std::vector<imagery::Window> windows(const imagery::Window& area, imagery::Size piece) const;

  // Sets the class indices of the window's pixels that are not covered to kNoClass.
  void mask(const imagery::Window& window, std::span<int32_t> classes) const;

  // For each pixel of the window, 1 if it is covered.
  std::vector<uint8_t> marks(const imagery::Window& window) const;

  // Moves the covered pixels of `window` to another coverage of the same scene.
  void move_to(Coverage& other, const imagery::Window& window);

  // Calls `use` with each of the plain values and vectors that make it up, so that it can be sent elsewhere.
  template <class Self, class Use>
  static void visit(Self& coverage, Use use) {
    use(coverage.size_);
    use(coverage.cells_);
    use(coverage.partial_);
  }

 private:
  using Bits = std::array<uint64_t, kCellSide>;  // a word for each row, its lowest bit the first column
  static constexpr int32_t kEmpty = -1;
  static constexpr int32_t kFull = -2;

  enum class Cells { all, covered };
  // Calls `visit(cell index, the part of the window in that cell)` until it returns false.
  template <class Visit>
  void for_each_cell(const imagery::Window& window, Cells cells, Visit visit) const;
  Bits bits_of(size_t cell) const;
  void set_bits(size_t cell, const Bits& bits);
  int64_t count_in_cell(size_t cell, const imagery::Window& part) const;

  imagery::Size size_;
  std::vector<int32_t> cells_;  // kEmpty, kFull or an index into partial_
  std::vector<Bits> partial_;
};

}  // namespace delta::ml
