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
// They are fastest on multiples of this.
inline constexpr int64_t kRowsAtOnce = 12;

// Winograd's transforms evaluate at this point third. There a doubled image, one that is up-sampled by 2, is zero, and
// sums of 2x2 outputs do not depend on it. So its row and its column of a tile's products can be left out.
inline constexpr int64_t kMinusOne = 2;
// What is fetched ahead at once: four cache lines.
inline constexpr int64_t kStretch = 4 * kBlock;
// A Fourier tile of 16x16 inputs needs 384 products, whatever the filter's size.
inline constexpr int64_t kFourierSide = 16;
inline constexpr int64_t kFourierPoints = 384;

// Up to one block of one image's channels, seen with every pixel repeated, cut to `extent` from `offset` on, and with
// zeros all around.
struct BlockSource {
  const float* pixels;
  const float* end;  // of the tensor
  int64_t pixel_pitch;
  int64_t channels;
  int64_t row_pitch;
  Extent repeat;
  Extent offset;
  Extent extent;
  Normalization normalization;
};

// Pixels of one block each, at [row * pitch + column][16]. Transforms also take a part of a tensor, whose pixels
// lie further apart, except as Fourier's output.
struct Patch {
  float* pixels;
  Extent extent;
  int64_t pitch;
  int64_t pixel_pitch = kBlock;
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
  int32_t skipped = 0;  // rows of the right matrix that lie before it unused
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
  // Stretches of memory that are needed soon. Fetching them meanwhile costs next to nothing.
  std::span<const float* const> ahead;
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
  // The rest are Winograd's alone. This one adds a bias, which may be null, and perhaps applies a ReLU.
  void (*finished_output)(TilePlanes, const float* bias, bool relu, const Patch&) = nullptr;
  // Their patches are at half the resolution.
  ToPoints doubled_input = nullptr;
  FromPoints summed_output = nullptr;
};

struct ConvRoutines {
  // Fills the patch from `origin` on, taking every `column_step`th column.
  void (*gather)(const BlockSource&, Extent origin, int64_t column_step, const Patch&);
  void (*scatter)(const Patch&, const BlockTarget&);
  // Of at most a block of rows and of columns. `to` is a block wide.
  void (*transpose)(const float* from, int64_t row_pitch, Extent extent, float* to);

  // Left is [row][inner], a block wide.
  void (*multiply)(const Product&);
  // Left is [inner][row], with at most a block of rows.
  void (*multiply_transposed)(const Product&);

  TileTransforms winograd4;
  TileTransforms winograd6;
  TileTransforms fourier;
};

ConvRoutines conv_routines(const InstructionSet&);

}  // namespace delta::cpu
