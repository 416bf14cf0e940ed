// A convolution's images as its kernels see them: read into patches, and written from patches, a block at a time.
#pragma once

#include <algorithm>
#include <array>

#include "base/rounding.h"
#include "delta/backends/cpu/conv/operations.h"
#include "delta/backends/cpu/kernels/channel_sums.h"
#include "delta/backends/cpu/simd/conv_routines.h"

namespace delta::cpu {

// Pixels that a kernel is about to read or write. A processor does not foresee the short rows of a patch, and would
// wait for each; handed to the products before, they arrive while it multiplies.
class Lookahead {
 public:
  // `channels` floats of each pixel.
  void add(const float* first, Extent pixels, int64_t row_pitch, int64_t pixel_pitch, int64_t channels) {
    const bool is_dense = channels > pixel_pitch - kStretch;
    const int64_t runs = is_dense ? 1 : pixels.columns;
    const int64_t length = is_dense ? (pixels.columns - 1) * pixel_pitch + channels : channels;
    size_t end = end_;
    for (int64_t row = 0; row < pixels.rows; ++row) {
      for (int64_t run = 0; run < runs; ++run) {
        const float* start = first + row * row_pitch + run * pixel_pitch;
        for (int64_t at = 0; at < length && end < stretches_.size(); at += kStretch) stretches_[end++] = start + at;
      }
    }
    end_ = end;
  }

  void spread_over(int64_t products) { share_ = static_cast<size_t>(ceil_div(static_cast<int64_t>(end_), products)); }

  std::span<const float* const> next_share() {
    const size_t first = next_;
    next_ = std::min(end_, next_ + share_);
    return {stretches_.data() + first, next_ - first};
  }

 private:
  // Half a megabyte. More would push the first of it out of the second cache again.
  std::array<const float*, 2048> stretches_;
  size_t end_ = 0;
  size_t next_ = 0;
  size_t share_ = 0;
};

// Whether each output pixel is made from the same pixel of every part. The whole batch can then be taken as one row,
// so that the size of its images does not matter.
bool is_pointwise(const Sliding& window, const VirtualImage& image, const Types& inputs, size_t first_input);

// Whether Winograd's tiles meet a part as DoubledInput needs. `shift` leads from an output to its first input.
bool is_doubled(const VirtualImage& image, size_t part, Extent shift, Extent output);

class ImageReader {
 public:
  // The image's parts start at `first_input` among the request's inputs.
  ImageReader(const Request& request, const VirtualImage& image, size_t first_input, bool as_one_row = false);

  const Shape& shape() const { return shape_; }
  const VirtualImage& source() const { return image_; }
  bool is_one_row() const { return is_one_row_; }
  Blocks blocks() const { return blocks_; }

  // Pixels outside the image are zeros.
  void read(const KernelCall& call, const ChannelBlock& block, int64_t sample, Extent origin, const Patch& patch,
            int64_t column_step = 1) const {
    simd_.gather(block_source(call, block, sample), origin, column_step, patch);
  }
  // The piece where it lies in its tensor, if it needs no padding or change; else a copy in `scratch`. Lanes beyond
  // the block's channels may hold anything.
  Patch patch(const KernelCall& call, const ChannelBlock& block, const Piece& piece, float* scratch) const {
    return patch_of(block_source(call, block, piece.sample), piece, scratch);
  }
  // The same for a part that is doubled, with each pair of rows and columns once.
  Patch undoubled_patch(const KernelCall& call, const ChannelBlock& block, Piece piece, float* scratch) const;
  void look_ahead(const KernelCall& call, Blocks blocks, const Piece& piece, Lookahead& ahead) const;

 private:
  BlockSource block_source(const KernelCall& call, const ChannelBlock& block, int64_t sample) const;
  Patch patch_of(const BlockSource& source, const Piece& piece, float* scratch) const;

  const ConvRoutines& simd_;
  VirtualImage image_;
  bool is_one_row_;
  Shape shape_;
  std::vector<size_t> part_inputs_;
  std::vector<ChannelBlock> blocks_;
};

// Output blocks that are computed before any is written.
inline constexpr int64_t kMostGroupBlocks = 4;

struct ConvTask {
  int64_t first_item;
  int64_t end_item;
  std::vector<Blocks> groups;
};

// The items whose statistics are added up together, which one task must do in order. It depends on shapes alone.
// 512 are enough for a large machine, and so few that adding them up takes no time.
inline Partition summing_units(int64_t items) { return {items, ceil_div(items, 512)}; }

// Tasks begin long, so that most items know their successor and can fetch it ahead, and end short, so that the threads
// finish together. With too few items, they take only some of the channels each. No group spans two of the `runs`.
std::vector<ConvTask> conv_tasks(const Partition& units, const std::vector<Blocks>& runs, int threads);

// Shares a convolution's output among the threads, as items, which are pieces or bundles of them, and as groups of
// channels. No way of sharing these changes the result, so it may follow the number of threads.
// It adds the bias, applies the ReLU and takes the statistics that a FusedConv asks for.
class ResultWriter {
 public:
  ResultWriter(Request& request, const FusedConv& op, int64_t items);

  // Calls `body(worker, task, item)` for every item of every task.
  template <class Body>
  void run(const KernelCall& call, const Body& body) const {
    context_.parallel(std::ssize(tasks_), [&](int64_t index, int worker) {
      const ConvTask& task = tasks_[index];
      for (int64_t item = task.first_item; item < task.end_item; ++item) body(worker, task, item);
    });
    if (op_.moments) sums_.write_moments(call, call.outputs[0].shape().pixels(), nullptr, call.outputs.last(2));
  }

  const std::vector<ConvTask>& tasks() const { return tasks_; }
  bool is_summed(const ChannelBlock& block) const { return op_.is_summed(block.part); }

  BlockTarget target(const KernelCall& call, const ChannelBlock& block, int64_t sample, Extent origin) const;

  void begin_item(const KernelCall& call, int64_t item, Blocks blocks) const;
  // Writes the patch's pixels `step` apart, from `origin` on. These are in the block's own output.
  void write(const KernelCall& call, int64_t item, const ChannelBlock& block, int64_t sample, Extent origin,
             Extent step, const Patch& patch) const;
  void look_ahead(const KernelCall& call, Blocks blocks, const Piece& piece, Lookahead& ahead) const;

 private:
  Context& context_;
  FusedConv op_;
  std::vector<ChannelBlock> blocks_;
  Partition units_;
  std::vector<ConvTask> tasks_;
  // Of the values and of their squares, by unit.
  ChannelSums sums_;
};

}  // namespace delta::cpu
