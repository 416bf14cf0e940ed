// Cuts a scene into windows whose outputs join without a seam into what the network gives on the whole scene.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "delta/graph/footprint.h"
#include "imagery/grids/geometry.h"

namespace delta::ml {

struct Tile {
  imagery::Window input;   // with its halo; may reach past the scene to the next multiple of the stride
  imagery::Window output;  // where the network's output for `input` lies on the scene
  imagery::Window piece;   // the part of that which goes into the map
};

// What a tile gives of the map. Both vectors are empty if no pixel of the window is valid.
struct MapPiece {
  imagery::Window window;
  std::vector<float> probabilities;  // the outputs, as (row, column, channel); NaN where the image is invalid
  std::vector<int32_t> classes;      // class indices, or 0 without classes; kNoClass where the image is invalid
};

// The probability from which a class is given, in place of its being the likeliest.
struct ClassThreshold {
  int32_t index = 0;
  double probability = 0;
};

using PieceSink = std::function<void(const MapPiece&)>;

// The tiles, row by row. All inputs have one size, so that one program serves them all, and are as small as they can
// be without becoming more. Pieces are at most `largest_piece`, or one stride, except that those at the border also
// take what would have been halo. They leave out only the margin that unpadded convolutions lose.
std::vector<Tile> cut_into_tiles(imagery::Size scene, const Footprint& footprint, imagery::Size largest_piece);

// A tile for any piece of a scene, of a size that depends only on the piece's. Its own piece lacks what lies in the
// margin that unpadded convolutions lose, and so may be empty.
Tile tile_around(const imagery::Window& piece, imagery::Size scene, const Footprint& footprint);

// The largest piece whose input has about `pixels`, or more where the halo would otherwise be nearly all the work.
imagery::Size piece_within(int64_t pixels, imagery::Size scene, const Footprint& footprint);

// Reverses every other row of tiles. A row then starts where the last one ended, with the blocks that they share still
// in the cache.
std::vector<Tile> serpentine_order(std::vector<Tile> tiles);

double megapixels_of(std::span<const Tile> tiles);

}  // namespace delta::ml
