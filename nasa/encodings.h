// NASA DELTA's ways to store a network's outputs. Each keeps a reference to the model.
#pragma once

#include <cstdint>
#include <vector>

#include "ml/model/model.h"
#include "ml/prediction/map_files.h"

namespace delta::ml::nasa {

// 1 + floor(254 output)
RasterEncoding output_bytes(const Model& model);
// The classes' colours, weighted by probability; or three bands of a reconstruction, times 100.
RasterEncoding blended_colors(const Model& model);
// Without classes, the outputs as they are.
RasterEncoding class_indices(const Model& model);
// For one output: 128 + 127 (output - target), or 1 + 254 |output - target|. `truth` must hold each piece's labels
// when the piece is encoded.
RasterEncoding output_errors(const Model& model, const std::vector<int32_t>& truth, bool is_absolute);

}  // namespace delta::ml::nasa
