#include "delta/backends/cpu/conv/images.h"

namespace delta::cpu {
namespace {

// Calls `visit(first block, channels)` for each part that has some of the blocks.
template <class Visit>
void for_each_part(Blocks blocks, const Visit& visit) {
  for (auto first = blocks.begin(); first != blocks.end();) {
    const auto end = std::find_if(first, blocks.end(), [&](const ChannelBlock& b) { return b.part != first->part; });
    visit(*first, column_count({first, end}));
    first = end;
  }
}

// A group's products are for summed outputs or for others, never both.
std::vector<Blocks> runs_of_one_kind(Blocks blocks, const FusedConv& op) {
  std::vector<Blocks> runs;
  for (auto first = blocks.begin(); first != blocks.end(); first += std::ssize(runs.back())) {
    const auto differs = [&](const ChannelBlock& b) { return op.is_summed(b.part) != op.is_summed(first->part); };
    runs.emplace_back(first, std::find_if(first, blocks.end(), differs));
  }
  return runs;
}

}  // namespace

bool is_pointwise(const Sliding& window, const VirtualImage& image, const Types& inputs, size_t first_input) {
  for (const VirtualImage::Part& part : image.parts) {
    if (part.repeat != Extent{1, 1} || inputs[first_input].shape.extent() != image.extent) return false;
    first_input += input_count(part.prelude);
  }
  return window.size == Extent{1, 1} && window.stride == Extent{1, 1} && window.before == Extent{} &&
         window.after == Extent{};
}

ImageReader::ImageReader(const Request& request, const VirtualImage& image, size_t first_input, bool as_one_row)
    : simd_(request.context.conv),
      image_(image),
      is_one_row_(as_one_row),
      shape_(image.shape(request.inputs, first_input)),
      blocks_(channel_blocks(image.part_channels(request.inputs, first_input))) {
  if (as_one_row) shape_ = Shape::image(1, {1, shape_.pixels()}, shape_.channels());
  image_.extent = shape_.extent();
  for (const VirtualImage::Part& part : image.parts) {
    part_inputs_.push_back(first_input);
    first_input += input_count(part.prelude);
  }
}

BlockSource ImageReader::source(const KernelCall& call, const ChannelBlock& block, int64_t sample) const {
  const VirtualImage::Part& part = image_.parts[block.part];
  const size_t input = part_inputs_[block.part];
  const Shape& stored = call.inputs[input].shape();
  const int64_t row_pitch = stored[2] * stored[3];
  const int64_t sample_pitch = stored[1] * row_pitch;
  Normalization normalization = normalization_of(part.prelude, call, input);
  if (normalization.scale != nullptr) {
    normalization.scale += block.in_part;
    normalization.shift += block.in_part;
  }
  return {.pixels = call.in(input) + sample * sample_pitch + block.in_part,
          .end = call.in(input) + stored[0] * sample_pitch,
          .pixel_pitch = stored[3],
          .channels = block.channels,
          .row_pitch = row_pitch,
          .repeat = part.repeat,
          .offset = part.offset,
          .extent = image_.extent,
          .normalization = normalization};
}

void ImageReader::read(const KernelCall& call, const ChannelBlock& block, int64_t sample, Extent origin,
                       const Patch& patch, int64_t column_step) const {
  simd_.gather(source(call, block, sample), origin, column_step, patch);
}

Patch ImageReader::patch_of(const BlockSource& source, const Piece& piece, float* scratch) const {
  const auto is_inside = [&](Axis axis) {
    return piece.origin[axis] >= 0 && piece.origin[axis] + piece.extent[axis] <= source.extent[axis];
  };
  if (source.normalization.scale == nullptr && source.repeat == Extent{1, 1} && std::ranges::all_of(kAxes, is_inside)) {
    const float* first = source.pixels + (source.offset.rows + piece.origin.rows) * source.row_pitch +
                         (source.offset.columns + piece.origin.columns) * source.pixel_pitch;
    const float* last =
        first + (piece.extent.rows - 1) * source.row_pitch + (piece.extent.columns - 1) * source.pixel_pitch;
    if (source.end - last >= kBlock) {
      return {const_cast<float*>(first), piece.extent, source.row_pitch / source.pixel_pitch, source.pixel_pitch};
    }
  }
  const Patch copy{scratch, piece.extent, piece.extent.columns};
  simd_.gather(source, piece.origin, 1, copy);
  return copy;
}

Patch ImageReader::patch(const KernelCall& call, const ChannelBlock& block, const Piece& piece, float* scratch) const {
  return patch_of(source(call, block, piece.sample), piece, scratch);
}

Patch ImageReader::undoubled_patch(const KernelCall& call, const ChannelBlock& block, Piece piece,
                                   float* scratch) const {
  BlockSource stored = source(call, block, piece.sample);
  for (const Axis axis : kAxes) {
    const int64_t offset = stored.offset[axis];
    piece.origin[axis] = floor_div(offset + piece.origin[axis], 2) - offset / 2;
    piece.extent[axis] = piece.extent[axis] / 2 + 1;
    stored.extent[axis] = ceil_div(offset + stored.extent[axis], 2) - offset / 2;
    stored.offset[axis] = offset / 2;
    stored.repeat[axis] /= 2;
  }
  return patch_of(stored, piece, scratch);
}

void ImageReader::look_ahead(const KernelCall& call, Blocks blocks, const Piece& piece, Lookahead& ahead) const {
  for_each_part(blocks, [&](const ChannelBlock& block, int64_t channels) {
    const BlockSource from = source(call, block, piece.sample);
    Extent first;
    Extent pixels;
    for (const Axis axis : kAxes) {
      const int64_t end = std::min(piece.origin[axis] + piece.extent[axis], from.extent[axis]);
      first[axis] = (from.offset[axis] + std::max<int64_t>(piece.origin[axis], 0)) / from.repeat[axis];
      pixels[axis] = ceil_div(from.offset[axis] + end, from.repeat[axis]) - first[axis];
      if (pixels[axis] <= 0) return;
    }
    ahead.add(from.pixels + first.rows * from.row_pitch + first.columns * from.pixel_pitch, pixels, from.row_pitch,
              from.pixel_pitch, channels);
  });
}

ResultWriter::ResultWriter(const Request& request, const FusedConv& op, int64_t items, Workspace& workspace)
    : context_(request.context),
      op_(op),
      blocks_(channel_blocks(op.form.output_parts)),
      units_(summing_units(items)),
      tasks_(conv_tasks(units_, runs_of_one_kind(blocks_, op), context_.pool.size())) {
  if (op.moments) sums_ = ChannelSums(workspace, request.outputs.back().shape.channels(), units_.tasks(), &context_);
}

void ResultWriter::begin_item(const KernelCall& call, int64_t item, Blocks blocks) const {
  if (!op_.moments || item % units_.per_task != 0) return;
  for (const ChannelBlock& block : blocks) {
    std::fill_n(sums_.of_task(call, item / units_.per_task) + block.in_whole, block.channels, ChannelSums::Pair{});
  }
}

BlockTarget ResultWriter::target(const KernelCall& call, const ChannelBlock& block, int64_t sample,
                                 Extent origin) const {
  const Shape& shape = call.outputs[block.part].shape();
  const int64_t pixel = (sample * shape[1] + origin.rows) * shape[2] + origin.columns;
  return {.pixels = call.out(block.part) + pixel * shape[3] + block.in_part,
          .pixel_pitch = shape[3],
          .row_pitch = shape[2] * shape[3],
          .channels = block.channels,
          .bias = op_.bias ? call.in(call.inputs.size() - 1) + block.in_whole : nullptr,
          .relu = op_.relu};
}

void ResultWriter::write(const KernelCall& call, int64_t item, const ChannelBlock& block, int64_t sample, Extent origin,
                         Extent step, const Patch& patch) const {
  BlockTarget to = target(call, block, sample, origin);
  to.pixel_pitch *= step.columns;
  to.row_pitch *= step.rows;
  if (!op_.moments) return context_.conv.scatter(patch, to);

  BlockMoments moments;
  to.moments = &moments;
  context_.conv.scatter(patch, to);
  // Doubles have digits enough to do without the pivot.
  ChannelSums::Pair* sums = sums_.of_task(call, item / units_.per_task) + block.in_whole;
  const auto count = static_cast<double>(patch.extent.area());
  for (int64_t lane = 0; lane < block.channels; ++lane) {
    const double pivot = moments.pivot[lane];
    const double deviations = moments.sums[lane];
    sums[lane].first += deviations + count * pivot;
    sums[lane].second += moments.squares[lane] + (2 * deviations + count * pivot) * pivot;
  }
}

void ResultWriter::look_ahead(const KernelCall& call, Blocks blocks, const Piece& piece, Lookahead& ahead) const {
  for_each_part(blocks, [&](const ChannelBlock& block, int64_t channels) {
    const BlockTarget to = target(call, block, piece.sample, piece.origin);
    ahead.add(to.pixels, piece.extent, to.row_pitch, to.pixel_pitch, channels);
  });
}

void ResultWriter::finish(const KernelCall& call) const {
  if (!op_.moments) return;
  const size_t means = op_.form.output_parts.size();
  sums_.write_moments(call, call.outputs[0].shape().pixels(), nullptr, call.out(means), call.out(means + 1));
}

}  // namespace delta::cpu
