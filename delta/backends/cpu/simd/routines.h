// The vectorised loops of one instruction set, behind plain function pointers. Everything outside this folder plans
// and divides work in ordinary C++, and never sees a vector type.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "delta/graph/axis_map.h"
#include "delta/graph/ops/activation.h"
#include "delta/graph/ops/arithmetic.h"
#include "delta/graph/ops/dropout.h"
#include "delta/graph/sliding.h"

namespace delta::cpu {

// A scale and shift per channel, and perhaps a ReLU, applied to values as they are read. None if `scale` is null.
struct Normalization {
  const float* scale = nullptr;
  const float* shift = nullptr;
  bool relu = false;
};

struct AdamStep {
  float beta1, beta2, complement1, complement2, epsilon, rate, decay;
};

// One row of a pooling's output.
struct PoolRow {
  const float* image;  // the first row under the window
  int64_t rows;        // how many rows of the image are under it
  int64_t columns;
  int64_t channels;
  int64_t output_columns;
  const Sliding& window;
  Normalization normalization;
};

// One row of a depthwise convolution's output.
struct DepthwiseRow {
  const float* image;
  std::span<const AxisTap> rows;
  std::span<const std::vector<AxisTap>> columns;
  int64_t channels;
  int64_t line_size;
  int64_t filter_line_size;
};

// Loops over `count` floats. All arrays have that length, scales and shifts too, and an output may be an input.
struct ArrayRoutines {
  void (*binary)(ops::Binary::Kind, const float* left, const float* right, float* out, int64_t count);
  void (*unary)(Function, float parameter, const float* x, float* out, int64_t count);
  void (*unary_gradient)(Function, float parameter, const float* incoming, const float* known, float* out,
                         int64_t count);
  void (*normalize)(const float* x, Normalization, float* out, int64_t count);
  // out = gate(incoming) * scale + slope * x + offset, where a ReLU's gate is open if the normalised x is positive.
  void (*norm_gradient)(const float* incoming, const float* x, Normalization, const float* slope, const float* offset,
                        float* out, int64_t count);
  // products += gate(incoming) * x; sums += gate(incoming)
  void (*add_gated)(const float* incoming, const float* x, Normalization, float* products, float* sums, int64_t count);
  // sums += x - pivot; squares += (x - pivot)^2
  void (*add_deviations)(const float* x, const float* pivot, float* sums, float* squares, int64_t count);
  void (*dropout)(const ops::DropoutMask&, float gain, uint32_t first, const float* x, float* out, int64_t count);
  void (*noise)(const ops::DropoutMask&, uint32_t first, float* out, int64_t count);
  void (*sgd)(float momentum, bool nesterov, float rate, const float* gradient, float* velocity, float* parameter,
              int64_t count);
  void (*adam)(const AdamStep&, const float* gradient, float* first, float* second, float* parameter, int64_t count);

  // These work in place on one plane of `count` pixels per channel.
  void (*softmax)(float* planes, int64_t channels, float* log_sums, int64_t count);
  void (*softmax_gradient)(float* incoming, const float* probabilities, int64_t channels, int64_t count);

  // Copies or adds `channels` floats for each of `count` pixels, which lie a pitch apart.
  void (*move_pixels)(const float* from, int64_t from_pitch, float* to, int64_t to_pitch, int64_t channels, bool add,
                      int64_t count);
  void (*max_pool)(const PoolRow&, float* out);
  // Adds to `gradient`, which is laid out like the row's image.
  void (*max_pool_gradient)(const PoolRow&, const float* incoming, float* gradient);
  // Writes a pixel for each entry of the map.
  void (*combine_pixels)(std::span<const std::vector<AxisTap>> map, const float* from, int64_t channels, float* to);
  void (*depthwise)(const DepthwiseRow&, const float* filter, float* out);
  // Adds to `sums`, which is laid out like the filter.
  void (*depthwise_filter_gradient)(const DepthwiseRow&, const float* incoming, float* sums);
};

// Convolutions work on blocks of 16 channels: a cache line, and a whole number of vectors on every instruction set.
// A matrix is stored block by block, each as [row][16], so that the register kernel's strides are constants.
inline constexpr int64_t kBlock = 16;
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

// A Highway target.
struct InstructionSet {
  int64_t bit;
  std::string name;
};

// The best first.
std::vector<InstructionSet> instruction_sets();
ArrayRoutines array_routines(const InstructionSet&);
ConvRoutines conv_routines(const InstructionSet&);

}  // namespace delta::cpu
