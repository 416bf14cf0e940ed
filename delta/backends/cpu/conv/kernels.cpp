#include "delta/backends/cpu/conv/kernels.h"

#include <cstring>

namespace delta::cpu {
namespace {

class FilterPacker {
 public:
  FilterPacker(const PackFilter& op, const Request& request, Workspace&)
      : context_(request.context),
        form_(op.form),
        filter_(request.inputs[0].shape),
        packed_(request.outputs[0].shape),
        blocks_(channel_blocks(op.form.output_parts)) {
    for (const Stencil::Phase& phase : Stencil(form_.window, form_.transposed).phases) {
      for (const Stencil::Tap& tap : phase.taps) taps_.push_back(tap.in_filter);
    }
  }

  void run(const KernelCall& call) const {
    const int64_t depth = filter_[form_.transposed ? 3 : 2];
    const int64_t pitch = packed_[2] * kBlock;
    const Division division = divide_by_size(packed_[0] * depth, packed_[1] * kBlock);
    context_.for_each(division, [&](int64_t item, int) {
      const int64_t block = item / depth;
      const int64_t channel = item % depth;
      float* out = call.out() + block * packed_[1] * pitch + channel * kBlock;
      if (form_.algorithm == Algorithm::direct) return copy_taps(call.in(0), blocks_[block], channel, out, pitch);
      alignas(kAlignment) std::array<float, kFourierSide * kFourierSide * kBlock> taps;
      copy_taps(call.in(0), blocks_[block], channel, taps.data(), kBlock);
      const Extent size = form_.window.size;
      transforms_of(form_.algorithm, context_.conv).filter({taps.data(), size, size.columns}, kBlock, {out, pitch});
    });
  }

 private:
  // What one input channel gives to one block of outputs.
  void copy_taps(const float* filter, const ChannelBlock& block, int64_t channel, float* out, int64_t pitch) const {
    const int64_t input_pitch = form_.transposed ? 1 : filter_[3];
    const int64_t output_pitch = form_.transposed ? filter_[3] : 1;
    for (const int64_t tap : taps_) {
      const float* from =
          filter + tap * filter_[2] * filter_[3] + channel * input_pitch + block.in_whole * output_pitch;
      if (block.channels < kBlock) {
        for (int64_t lane = 0; lane < kBlock; ++lane) out[lane] = lane < block.channels ? from[lane * output_pitch] : 0;
      } else if (form_.transposed) {
        for (int64_t lane = 0; lane < kBlock; ++lane) out[lane] = from[lane * output_pitch];
      } else {
        std::memcpy(out, from, kBlock * sizeof(float));
      }
      out += pitch;
    }
  }

  Context& context_;
  ConvForm form_;
  Shape filter_;
  Shape packed_;
  std::vector<ChannelBlock> blocks_;
  std::vector<int64_t> taps_;
};

Kernel conv_kernel(const FusedConv& op, const Request& request) {
  return op.form.algorithm == Algorithm::direct ? direct_conv(op, request) : tiled_conv(op, request);
}

Kernel filter_gradient_kernel(const FusedFilterGradient& op, const Request& request) {
  return op.algorithm == Algorithm::direct ? direct_filter_gradient(op, request) : tiled_filter_gradient(op, request);
}

}  // namespace

void add_conv_kernels(KernelTable& table) {
  table.add(&kernel_of<FilterPacker, PackFilter>, conv_kernel, filter_gradient_kernel);
}

}  // namespace delta::cpu
