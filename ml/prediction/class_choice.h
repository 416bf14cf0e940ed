// Turns a network's outputs for a tile into its piece of the map.
#pragma once

#include <span>

#include "ml/model/model.h"
#include "ml/prediction/map_piece.h"
#include "ml/prediction/tile_input.h"

namespace delta::ml {

// Fills `piece` from the outputs for `input`, which are empty if it has no valid pixel. A pixel gets a class if it is
// valid and in the area of interest. Refuses NaN at such a pixel, in the name of `scene`.
void choose_classes(const imagery::Scene& scene, const OutputDescription& description, const TileInput& input,
                    std::span<const float> outputs, bool keeps_probabilities, MapPiece& piece);

}  // namespace delta::ml
