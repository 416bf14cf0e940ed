// Reads and preprocesses the input of one tile of a map.
#pragma once

#include <vector>

#include "imagery/scenes/scene.h"
#include "imagery/vectors/area.h"
#include "ml/data/inputs.h"
#include "ml/prediction/tiling.h"

namespace delta::ml {

struct TileInput {
  const Tile* tile = nullptr;
  bool has_valid_pixels = false;  // in its piece
  imagery::Pixels pixels;
  std::vector<uint8_t> inside;  // the piece's pixels in the area of interest; empty without one
};

bool any_valid(const imagery::Pixels& pixels, const imagery::Window& part);

// For `input.tile`, whose buffers it reuses. It reads nothing if the piece is known to have no valid pixel.
void read_input(const imagery::Scene& scene, const InputDescription& description, TileInput& input,
                const imagery::AreaOnGrid* area = nullptr);

}  // namespace delta::ml
