// The vectorised loops of all kernels but the convolutions.
#pragma once

#include <span>

#include "delta/backends/cpu/simd/routines.h"
#include "delta/graph/axis_map.h"
#include "delta/graph/ops/activation.h"
#include "delta/graph/ops/arithmetic.h"
#include "delta/graph/ops/dropout.h"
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

ArrayRoutines array_routines(const InstructionSet&);

}  // namespace delta::cpu
