// A convolution's images as its kernels see them: read into patches, and written from patches, a block at a time.
#pragma once

#include "delta/backends/cpu/channel_sums.h"
#include "delta/backends/cpu/conv/geometry.h"
#include "delta/backends/cpu/conv/operations.h"

namespace delta::cpu {

class ImageReader {
 public:
  // The image's parts start at `first_input` among the request's inputs.
  ImageReader(const Request& request, const VirtualImage& image, size_t first_input);

  const Shape& shape() const { return shape_; }
  Blocks blocks() const { return blocks_; }

  // Pixels outside the image are zeros.
  void read(const KernelCall& call, const ChannelBlock& block, int64_t sample, Extent origin, const Patch& patch,
            int64_t column_step = 1) const;

 private:
  const ConvRoutines& simd_;
  VirtualImage image_;
  Shape shape_;
  std::vector<size_t> part_inputs_;
  std::vector<ChannelBlock> blocks_;
};

// Adds the bias, applies the ReLU and takes the statistics that a FusedConv asks for.
class ResultWriter {
 public:
  using Sums = ChannelSums::Pair*;

  ResultWriter(const Request& request, const FusedConv& op, int64_t tasks, Workspace& workspace);

  Blocks blocks() const { return blocks_; }

  Sums begin_task(const KernelCall& call, int64_t task) const;
  // Writes the patch's pixels `step` apart, from `origin` on.
  void write(const KernelCall& call, Sums sums, const ChannelBlock& block, int64_t sample, Extent origin, Extent step,
             const Patch& patch) const;
  void finish(const KernelCall& call) const;

 private:
  const ConvRoutines& simd_;
  FusedConv op_;
  std::vector<ChannelBlock> blocks_;
  ChannelSums sums_;
};

}  // namespace delta::cpu
