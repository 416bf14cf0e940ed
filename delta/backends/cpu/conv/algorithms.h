// The ways of convolving, how each cuts an image into tiles, and which suits a given shape.
#pragma once

#include "delta/backends/cpu/simd/conv_routines.h"
#include "delta/graph/sliding.h"

namespace delta::cpu {

enum class Algorithm { direct, winograd4, winograd6, fourier };

inline Attributes describe(Algorithm algorithm) {
  return {"algorithm", algorithm, {"direct", "winograd4", "winograd6", "fourier"}};
}
inline bool is_winograd(Algorithm algorithm) {
  return algorithm == Algorithm::winograd4 || algorithm == Algorithm::winograd6;
}

struct ConvSize {
  Sliding window;
  int64_t samples;
  Extent output;
  int64_t input_channels;
  int64_t output_channels;
};

Algorithm choose_algorithm(const ConvSize& size);

// The products for each pair of channels: a direct filter's taps, or the points of a transformed tile.
int64_t point_count(Algorithm algorithm, Extent filter);

// For an algorithm that is not direct.
struct Tiling {
  Tiling(Algorithm algorithm, Extent filter);

  Extent tile;            // of the output
  Extent halo;            // the further inputs that it needs
  int64_t points;         // of a transformed tile
  int64_t longest_piece;  // the tiles of a row that are gathered at once

  // Whether doubled inputs and summed outputs do without this point.
  bool is_spared(int64_t point) const;
  Extent whole_tiles(Extent pixels) const { return ceil_div(pixels, tile) * tile; }
  int64_t tile_count(Extent pixels) const { return ceil_div(pixels, tile).area(); }
};

const TileTransforms& transforms_of(Algorithm algorithm, const ConvRoutines& routines);

}  // namespace delta::cpu
