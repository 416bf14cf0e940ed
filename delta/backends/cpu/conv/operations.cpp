#include "delta/backends/cpu/conv/operations.h"

#include <numeric>

#include "base/rounding.h"

namespace delta::cpu {
namespace {

int64_t total(const std::vector<int64_t>& parts) { return std::accumulate(parts.begin(), parts.end(), int64_t{0}); }

class FilterPacker {
 public:
  FilterPacker(const PackFilter& op, Request& request)
      : context_(request.device),
        form_(op.form),
        filter_(request.inputs[0].shape),
        packed_(request.outputs[0].shape),
        inputs_(channel_blocks({filter_[form_.transposed ? 3 : 2]})),
        outputs_(channel_blocks(op.form.output_parts)) {
    for (const Stencil::Phase& phase : Stencil(form_.window, form_.transposed).phases) {
      for (const Stencil::Tap& tap : phase.taps) taps_.push_back(tap.in_filter);
    }
    if (form_.algorithm != Algorithm::direct) {
      untransformed_ = per_worker(request, std::ssize(taps_) * kTapPitch);
    }
  }

  void run(const KernelCall& call) const {
    const int64_t pairs = std::ssize(outputs_) * std::ssize(inputs_);
    context_.for_each(divide_by_size(pairs, packed_[1] * kBlock * kBlock), [&](int64_t pair, int worker) {
      pack(call, inputs_[pair % inputs_.size()], outputs_[pair / inputs_.size()], worker);
    });
  }

 private:
  static constexpr int64_t kTapPitch = (kBlock + 1) * kBlock;

  void pack(const KernelCall& call, const ChannelBlock& input, const ChannelBlock& output, int worker) const {
    const int64_t pitch = packed_[2] * kBlock;
    float* out = call.out() + output.index * packed_[1] * pitch + input.in_whole * kBlock;
    if (form_.algorithm == Algorithm::direct) return copy_taps(call.in(0), input, output, out, pitch);
    float* taps = untransformed_(call, worker);
    copy_taps(call.in(0), input, output, taps, kTapPitch);
    const Extent size = form_.window.size;
    for (int64_t line = 0; line < input.channels * kBlock; line += kBlock) {
      transforms_of(form_.algorithm, context_.conv)
          .filter({taps + line, size, size.columns, kTapPitch}, kBlock, {out + line, pitch});
    }
  }

  // To [tap][input channel][16].
  void copy_taps(const float* filter, const ChannelBlock& input, const ChannelBlock& output, float* out,
                 int64_t pitch) const {
    const ChannelBlock& rows = form_.transposed ? output : input;
    const ChannelBlock& columns = form_.transposed ? input : output;
    for (const int64_t tap : taps_) {
      const float* from = filter + (tap * filter_[2] + rows.in_whole) * filter_[3] + columns.in_whole;
      if (output.channels < kBlock) std::fill_n(out, input.channels * kBlock, 0.0F);
      if (form_.transposed) {
        context_.conv.transpose(from, filter_[3], {rows.channels, columns.channels}, out);
      } else {
        context_.arrays.move_pixels(from, filter_[3], out, kBlock, columns.channels, false, rows.channels);
      }
      out += pitch;
    }
  }

  Context& context_;
  ConvForm form_;
  Shape filter_;
  Shape packed_;
  std::vector<ChannelBlock> inputs_;
  std::vector<ChannelBlock> outputs_;
  std::vector<int64_t> taps_;
  Scratch<float> untransformed_;
};

Launch conv_kernel(const FusedConv& op, Request& request) {
  return op.form.algorithm == Algorithm::direct ? direct_conv(op, request) : tiled_conv(op, request);
}

Launch filter_gradient_kernel(const FusedFilterGradient& op, Request& request) {
  return op.algorithm == Algorithm::direct ? direct_filter_gradient(op, request) : tiled_filter_gradient(op, request);
}

}  // namespace

std::vector<size_t> VirtualImage::input_places(size_t first) const {
  std::vector<size_t> places{first};
  for (const Part& part : parts) places.push_back(places.back() + cpu::input_count(part.prelude));
  return places;
}

std::vector<int64_t> VirtualImage::part_channels(const Types& inputs, size_t first) const {
  const std::vector<size_t> places = input_places(first);
  std::vector<int64_t> channels(parts.size());
  for (size_t part = 0; part < parts.size(); ++part) channels[part] = inputs[places[part]].shape.channels();
  return channels;
}

Attributes VirtualImage::attributes() const {
  Attributes all("image", extent);
  for (const Part& part : parts) {
    all += describe("part", part.prelude);
    if (part.repeat != Extent{1, 1}) all += {"repeat", part.repeat};
    if (part.offset != Extent{}) all += {"offset", part.offset};
  }
  return all;
}

Shape VirtualImage::shape(const Types& inputs, size_t first) const {
  return Shape::image(inputs[first].shape.batch(), extent, total(part_channels(inputs, first)));
}

Types PackFilter::output_types(const Types& inputs) const {
  int64_t blocks = 0;
  for (const int64_t channels : form.output_parts) blocks += ceil_div(channels, kBlock);
  const int64_t taps = point_count(form.algorithm, form.window.size);
  // The extra line keeps the points, which a transform writes all at once, out of each other's cache sets.
  const int64_t lines = inputs[0].shape[form.transposed ? 3 : 2] + (form.algorithm == Algorithm::direct ? 0 : 1);
  return {{{blocks, taps, lines, kBlock}, inputs[0].dtype}};
}

Attributes FusedConv::attributes() const {
  const Attributes summed = summed_parts.empty() ? Attributes{} : Attributes{"summed", summed_parts};
  return {form.attributes(),
          {"output", output},
          image.attributes(),
          {"bias", bias},
          {"relu", relu},
          {"moments", moments},
          summed};
}

Types FusedConv::output_types(const Types& inputs) const {
  Types types;
  for (size_t part = 0; part < form.output_parts.size(); ++part) {
    const Extent extent = is_summed(part) ? output / 2 : output;
    types.push_back({Shape::image(inputs[1].shape.batch(), extent, form.output_parts[part]), inputs[1].dtype});
  }
  if (moments) types.insert(types.end(), 2, {{total(form.output_parts)}, inputs[1].dtype});
  return types;
}

// As a direct convolution would need, whichever algorithm is used.
double FusedConv::flops(const Types& inputs, const Types&) const {
  const Shape input = image.shape(inputs, 1);
  const Shape filter{form.window.size.area(), input.channels(), total(form.output_parts)};
  return convolution_flops({form.transposed ? input : Shape::image(input.batch(), output, 1)}, {filter});
}

Types FusedFilterGradient::output_types(const Types& inputs) const {
  return {{{window.size.rows, window.size.columns, image.shape(inputs, 0).channels(),
            incoming.shape(inputs, image.input_count()).channels()},
           inputs[0].dtype}};
}

double FusedFilterGradient::flops(const Types& inputs, const Types& outputs) const {
  return convolution_flops({incoming.shape(inputs, image.input_count())}, outputs[0]);
}

void add_conv_kernels(Kernels& table) {
  table.add(&planned<FilterPacker, PackFilter, Request>, conv_kernel, filter_gradient_kernel);
}

}  // namespace delta::cpu
