// Turns a network's outputs for a tile into its piece of the map.
#pragma once

#include <span>

#include "ml/prediction/predictor.h"

namespace delta::ml {

struct TileOutputs {
  imagery::Window window;         // holds the piece
  std::span<const float> values;  // (row, column, channel)
};

// Fills the piece, whose window is set, on the process's sharing threads. A pixel gets a class if it is valid in
// `input`, and marked in `inside` unless that is empty. Refuses NaN at such a pixel, in the name of `scene`.
void choose_classes(const imagery::Scene& scene, const OutputDescription& description, const TileOutputs& outputs,
                    const imagery::Pixels& input, std::span<const uint8_t> inside, bool keeps_probabilities,
                    MapPiece& piece);

}  // namespace delta::ml
