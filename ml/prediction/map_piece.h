// A map is made, shared and written in pieces, one for each tile.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "imagery/grids/geometry.h"

namespace delta::ml {

// Both vectors are empty if no pixel of the window is valid.
struct MapPiece {
  imagery::Window window;
  std::vector<float> probabilities;  // the outputs, as (row, column, channel); NaN where the image is invalid
  std::vector<int32_t> classes;      // class indices, or 0 without classes; kNoClass where the image is invalid
};

using PieceSink = std::function<void(const MapPiece&)>;

}  // namespace delta::ml
