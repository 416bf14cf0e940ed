// The vectorised loops of the convolutions. A matrix is stored block by block, each as [row][16], so that the register
// kernel's strides are constants.
#pragma once

#include <array>
#include <span>

#include "delta/backends/cpu/simd/routines.h"
#include "delta/tensor/shape.h"

namespace delta::cpu {

// Products round their rows up to a multiple of this at most, so buffers must allow for it.
inline constexpr int64_t kRowMultiple = 4;

// Winograd's F(4x4, 3x3): a tile of 4x4 outputs needs 6x6 inputs, and 36 products per pair of channels.
inline constexpr int64_t kWinogradTile = 4;
inline constexpr int64_t kWinogradPoints = 36;
// A Fourier tile of 16x16 inputs needs 384 products, whatever the filter's size.
inline constexpr int64_t kFourierSide = 16;
inline constexpr int64_t kFourierPoints = 384;

// Up to one block of one image's channels, seen with every pixel repeated, and with zeros all around.
struct BlockSource {
  const float* pixels;
  const float* end;  // of the tensor
  int64_t pixel_pitch;
  int64_t channels;
  Extent stored;
  Extent repeat;
  Normalization normalization;
};

// Pixels of one block each, at [row * pitch + column][16].
struct Patch {
  float* pixels;
  Extent extent;
  int64_t pitch;
};

struct BlockMoments {
  std::array<float, kBlock> pivot, sums, squares;
};

struct BlockTarget {
  float* pixels;
  int64_t pixel_pitch;
  int64_t row_pitch;
  int64_t channels;
  const float* bias;  // or null
  bool relu;
  BlockMoments* moments;  // of what is written; or null
};

// Consecutive tiles of one block, at [point * pitch][tile][16].
struct TilePlanes {
  float* values;
  int64_t pitch;
};

// A run of a product's inner dimension. `offset` is where it starts in the left matrix.
struct Segment {
  int32_t offset;
  int32_t depth;
};

struct Product {
  const float* left;
  std::span<const Segment> segments;
  const float* right;  // the rows of all segments, in order
  int64_t right_block_pitch;
  float* out;
  int64_t out_block_pitch;
  int64_t rows;
  int64_t columns;
  bool accumulate = false;
};

// Each does all the tiles of a patch, row by row. An input's patch includes its halo, and a filter's is its taps.
struct TileTransforms {
  using ToPoints = void (*)(const Patch&, int64_t channels, TilePlanes);
  using FromPoints = void (*)(TilePlanes, int64_t channels, const Patch&);

  ToPoints input;
  FromPoints output;
  ToPoints output_gradient;
  ToPoints filter;
  FromPoints filter_gradient;
};

struct ConvRoutines {
  // Fills the patch from `origin` on, taking every `column_step`th column.
  void (*gather)(const BlockSource&, Extent origin, int64_t column_step, const Patch&);
  void (*scatter)(const Patch&, const BlockTarget&);

  // Left is [row][inner], a block wide.
  void (*multiply)(const Product&);
  // Left is [inner][row], with at most a block of rows.
  void (*multiply_transposed)(const Product&);

  TileTransforms winograd;
  TileTransforms fourier;
};

ConvRoutines conv_routines(const InstructionSet&);

}  // namespace delta::cpu
