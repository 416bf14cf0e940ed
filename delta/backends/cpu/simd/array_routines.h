// The vectorised loops of all kernels but the convolutions.
#pragma once

#include <span>

#include "delta/backends/cpu/simd/routines.h"
#include "delta/graph/ops/dropout.h"
#include "delta/graph/ops/pointwise.h"
#include "delta/graph/sliding.h"

namespace delta::cpu {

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

// Pixels that are each a weighted sum of others.
struct Blending {
  struct Term {
    int64_t offset;
    float weight;
  };
  const Term* terms;
  // Each pixel's first term, and the end of the last pixel's.
  std::span<const int64_t> starts;
  int64_t channels;
  // For so many of the first pixels, a whole block may be read and written.
  int64_t roomy_pixels;
};

struct PixelCopy {
  const float* from;
  int64_t from_pitch;
  float* to;
  int64_t to_pitch;
  int64_t channels;
  int64_t pixels;
};

// Pixels that a depthwise convolution does at once: enough sums to hide the latency of two multiply-add units.
inline constexpr int64_t kDepthwisePixels = 8;

struct DepthwiseTap {
  // What it reads for the line's first pixel.
  const float* pixels;
  // Or the sums that will be their gradient.
  float* weights;
};

// Pixels along a row that all have the same taps. What those point to is padded to whole blocks, of channels and of
// pixels.
struct DepthwiseLine {
  std::span<const DepthwiseTap> taps;
  // Floats from what one pixel reads to what the next does.
  int64_t step;
  int64_t pixels;
  int64_t channels;
  // What the next line will read first.
  const float* upcoming;
};

// Loops over `count` floats. All arrays have that length, scales and shifts too, and an output may be an input.
struct ArrayRoutines {
  void (*binary)(ops::Binary::Kind, const float* left, const float* right, float* out, int64_t count);
  void (*unary)(Function, float parameter, const float* x, float* out, int64_t count, Upcoming);
  void (*unary_gradient)(Function, float parameter, const float* incoming, const float* known, float* out,
                         int64_t count, Upcoming);
  void (*normalize)(const float* x, Normalization, float* out, int64_t count);
  // out = gate(incoming) * scale + slope * x + offset, where a ReLU's gate is open if the normalised x is positive.
  void (*norm_gradient)(const float* incoming, const float* x, Normalization, const float* slope, const float* offset,
                        float* out, int64_t count, Upcoming);
  // products += gate(incoming) * x; sums += gate(incoming)
  void (*add_gated)(const float* incoming, const float* x, Normalization, float* products, float* sums, int64_t count,
                    Upcoming);
  // sums += x - pivot; squares += (x - pivot)^2
  void (*add_deviations)(const float* x, const float* pivot, float* sums, float* squares, int64_t count);
  void (*dropout)(const ops::DropoutMask&, float gain, uint32_t first, const float* x, float* out, int64_t count);
  void (*noise)(const ops::DropoutMask&, uint32_t first, float* out, int64_t count);
  void (*sgd)(float momentum, bool nesterov, float rate, const float* gradient, float* velocity, float* parameter,
              int64_t count);
  void (*adam)(const AdamStep&, const float* gradient, float* first, float* second, float* parameter, int64_t count);

  void (*to_planes)(const float* pixels, int64_t channels, float* planes, int64_t count);
  void (*from_planes)(const float* planes, int64_t channels, float* pixels, int64_t count);
  // These work in place on one plane of `count` pixels per channel. `spare` is room for another. Labels are as floats,
  // and weights and factors are by class.
  void (*softmax)(float* planes, int64_t channels, float* spare, int64_t count);
  void (*softmax_gradient)(float* incoming, const float* probabilities, int64_t channels, int64_t count);
  void (*cross_entropy)(float* planes, int64_t channels, const float* labels, const float* weights, float* losses,
                        float* spare, int64_t count);
  void (*cross_entropy_gradient)(float* planes, int64_t channels, const float* labels, const float* factors,
                                 float* spare, int64_t count);

  // Copies or adds `channels` floats for each of `count` pixels, which lie a pitch apart.
  void (*move_pixels)(const float* from, int64_t from_pitch, float* to, int64_t to_pitch, int64_t channels, bool add,
                      int64_t count);
  void (*max_pool)(const PoolRow&, float* out);
  // Adds to the floats from `first` to `end` of `gradient`, which is laid out like the row's image.
  void (*max_pool_gradient)(const PoolRow&, const float* incoming, float* gradient, int64_t first, int64_t end);
  void (*combine_pixels)(const Blending&, const float* from, float* to);
  // To a pitch of whole blocks, leaving anything in the gaps. The activation may be null.
  void (*spread_pixels)(const PixelCopy&, Normalization, const ops::Unary* activation, Upcoming);
  void (*depthwise)(const DepthwiseLine&, float* out, int64_t out_step);
  // Adds to the taps' sums. The incoming pixels are padded to whole blocks of channels.
  void (*depthwise_filter_gradient)(const DepthwiseLine&, const float* incoming, int64_t incoming_step);
};

ArrayRoutines array_routines(const InstructionSet&);

}  // namespace delta::cpu
