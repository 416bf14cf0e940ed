// How a convolution's work is cut up: channels into blocks, images into pieces, and the filter into taps.
#pragma once

#include <span>
#include <vector>

#include "delta/backends/cpu/simd/conv_routines.h"
#include "delta/graph/sliding.h"

namespace delta::cpu {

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
int64_t column_count(Blocks blocks);

// The size of equal parts, as few as possible, that cover `total` and are no larger than `most` rounded up.
int64_t even_size(int64_t total, int64_t most, int64_t multiple = 1);

// Runs of at most `most` blocks, about equally long.
std::vector<Blocks> in_groups(Blocks blocks, int64_t most);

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

  int64_t count() const;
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
