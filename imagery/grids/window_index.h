// Finds the windows that meet another, without looking at all of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "imagery/grids/geometry.h"

namespace delta::imagery {

class WindowIndex {
 public:
  explicit WindowIndex(std::vector<Window> windows) : windows_(std::move(windows)) {
    for (const Window& window : windows_) side_ = std::max({side_, window.rows, window.columns});
    for (size_t index = 0; index < windows_.size(); ++index)
      by_corner_[{windows_[index].row / side_, windows_[index].column / side_}].push_back(index);
  }

  const Window& operator[](size_t index) const { return windows_[index]; }

  // The last first.
  std::vector<size_t> meeting(const Window& window) const {
    std::vector<size_t> found;
    for (int64_t row = window.row / side_ - 1; row <= window.end_row() / side_; ++row) {
      const auto end = by_corner_.upper_bound({row, window.end_column() / side_});
      for (auto cell = by_corner_.lower_bound({row, window.column / side_ - 1}); cell != end; ++cell) {
        std::ranges::copy_if(cell->second, std::back_inserter(found),
                             [&](size_t index) { return !intersection(windows_[index], window).empty(); });
      }
    }
    std::ranges::sort(found, std::greater());
    return found;
  }

 private:
  std::vector<Window> windows_;
  int64_t side_ = 1;  // of a cell, which no window exceeds
  std::map<std::pair<int64_t, int64_t>, std::vector<size_t>> by_corner_;
};

}  // namespace delta::imagery
