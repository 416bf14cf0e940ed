// Reads and preprocesses the input of one tile of a map.
#pragma once

#include <vector>

#include "ml/prediction/predictor.h"

namespace delta::ml {

struct TileInput {
  const Tile* tile = nullptr;
  bool has_valid_pixels = false;  // in its piece
  imagery::Pixels pixels;
  imagery::Pixels sample;
  std::vector<uint8_t> inside;  // the piece's pixels in the area of interest; empty without one
};

bool any_valid(const imagery::Pixels& pixels, const imagery::Window& part);

// For `input.tile`, whose buffers it reuses. It reads nothing if the piece is known to have no valid pixel.
void read_input(const imagery::Scene& scene, const InputDescription& description, const PredictionSinks& sinks,
                const imagery::AreaOnGrid* area, TileInput& input);

}  // namespace delta::ml
