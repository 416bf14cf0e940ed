#include "delta/backends/cpu/conv/images.h"

namespace delta::cpu {

ImageReader::ImageReader(const Request& request, const VirtualImage& image, size_t first_input)
    : simd_(request.context.conv),
      image_(image),
      shape_(image.shape(request.inputs, first_input)),
      blocks_(channel_blocks(image.part_channels(request.inputs, first_input))) {
  for (const VirtualImage::Part& part : image.parts) {
    part_inputs_.push_back(first_input);
    first_input += input_count(part.prelude);
  }
}

void ImageReader::read(const KernelCall& call, const ChannelBlock& block, int64_t sample, Extent origin,
                       const Patch& patch, int64_t column_step) const {
  const VirtualImage::Part& part = image_.parts[block.part];
  const size_t input = part_inputs_[block.part];
  const Shape& stored = call.inputs[input].shape();
  const int64_t sample_size = stored.extent().area() * stored.channels();
  Normalization normalization = normalization_of(part.prelude, call, input);
  if (normalization.scale != nullptr) {
    normalization.scale += block.in_part;
    normalization.shift += block.in_part;
  }
  simd_.gather({call.in(input) + sample * sample_size + block.in_part, call.in(input) + stored.batch() * sample_size,
                stored.channels(), block.channels, stored.extent(), part.repeat, normalization},
               origin, column_step, patch);
}

ResultWriter::ResultWriter(const Request& request, const FusedConv& op, int64_t tasks, Workspace& workspace)
    : simd_(request.context.conv), op_(op), blocks_(channel_blocks(op.form.output_parts)) {
  if (op.moments) sums_ = ChannelSums(workspace, request.outputs.back().shape.channels(), tasks);
}

ResultWriter::Sums ResultWriter::begin_task(const KernelCall& call, int64_t task) const {
  return op_.moments ? sums_.begin_task(call, task) : nullptr;
}

void ResultWriter::write(const KernelCall& call, Sums sums, const ChannelBlock& block, int64_t sample, Extent origin,
                         Extent step, const Patch& patch) const {
  const int64_t channels = op_.form.output_parts[block.part];
  const int64_t pixel = (sample * op_.output.rows + origin.rows) * op_.output.columns + origin.columns;
  const float* bias = op_.bias ? call.in(call.inputs.size() - 1) + block.in_whole : nullptr;
  BlockMoments moments;
  simd_.scatter(patch, {call.out(block.part) + pixel * channels + block.in_part, step.columns * channels,
                        step.rows * op_.output.columns * channels, block.channels, bias, op_.relu,
                        op_.moments ? &moments : nullptr});
  if (!op_.moments) return;

  // Doubles have digits enough to do without the pivot.
  const auto count = static_cast<double>(patch.extent.area());
  for (int64_t lane = 0; lane < block.channels; ++lane) {
    const double pivot = moments.pivot[lane];
    const double deviations = moments.sums[lane];
    sums[block.in_whole + lane].first += deviations + count * pivot;
    sums[block.in_whole + lane].second += moments.squares[lane] + (2 * deviations + count * pivot) * pivot;
  }
}

void ResultWriter::finish(const KernelCall& call) const {
  const size_t mean = op_.form.output_parts.size();
  if (op_.moments)
    sums_.write_moments(call, call.outputs[0].shape().pixels(), nullptr, call.out(mean), call.out(mean + 1));
}

}  // namespace delta::cpu
