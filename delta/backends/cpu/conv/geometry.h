// Which way of convolving suits a shape, and how the work is cut up: channels into blocks, images into tiles or pieces,
// and the filter into taps.
#pragma once

#include <span>
#include <vector>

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

Algorithm choose_algorithm(const Sliding& window, const Shape& input, const Shape& output);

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
  bool is_skippable(int64_t point) const;
  Extent whole_tiles(Extent pixels) const { return ceil_div(pixels, tile) * tile; }
  int64_t tile_count(Extent pixels) const { return ceil_div(pixels, tile).area(); }
};

const TileTransforms& transforms_of(Algorithm algorithm, const ConvRoutines& routines);

// Up to 16 channels of one part of an image. No block spans two parts.
struct ChannelBlock {
  int64_t index;
  size_t part;
  int64_t in_part;
  int64_t in_whole;
  int64_t channels;
};
using Blocks = std::span<const ChannelBlock>;

std::vector<ChannelBlock> channel_blocks(const std::vector<int64_t>& part_channels);
// The columns of a matrix that holds these blocks, up to the last real channel.
inline int64_t column_count(Blocks blocks) { return (std::ssize(blocks) - 1) * kBlock + blocks.back().channels; }

struct Piece {
  int64_t sample;
  Extent origin;
  Extent extent;
};

// Pieces of one size that cover a batch of images, row by row. Those at the far edges are cut off.
struct PieceGrid {
  int64_t samples = 0;
  Extent image;
  Extent size;

  int64_t count() const { return samples * ceil_div(image, size).area(); }
  Piece at(int64_t index) const;
};

// A convolution of either direction as plain ones that differ in where they read and write. Output position p of a
// phase goes to pixel p * output_step + phase.first, and its taps read pixels p * input_step + origin + tap.offset.
// A transposed convolution has one phase per pixel of its stride; an ordinary one has just one.
struct Stencil {
  struct Tap {
    int64_t in_filter;
    Extent offset;
  };
  struct Phase {
    Extent first;
    // By row, then column, of their offsets.
    std::vector<Tap> taps;
  };

  Stencil(const Sliding& window, bool transposed);

  Extent input_step{1, 1};
  Extent output_step{1, 1};
  Extent origin;
  // The largest offset.
  Extent reach;
  std::vector<Phase> phases;
};

}  // namespace delta::cpu
