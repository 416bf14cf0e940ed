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

// Runs of at most `most` blocks, about equally long.
std::vector<Blocks> in_groups(Blocks blocks, int64_t most) {
  std::vector<Blocks> groups;
  // The widest register kernel takes two blocks.
  const auto size = static_cast<size_t>(even_size(std::ssize(blocks), most, most > 1 ? 2 : 1));
  for (size_t first = 0; first < blocks.size(); first += size) {
    groups.push_back(blocks.subspan(first, std::min(size, blocks.size() - first)));
  }
  return groups;
}

}  // namespace

std::vector<ConvTask> conv_tasks(const Partition& units, const std::vector<Blocks>& runs, int threads) {
  int64_t blocks = 0;
  for (const Blocks run : runs) blocks += std::ssize(run);
  const int64_t slices_wanted = std::min(blocks, ceil_div(threads, units.tasks()));
  std::vector<Blocks> groups;
  for (const Blocks run : runs) {
    for (const Blocks group : in_groups(run, std::min(kMostGroupBlocks, blocks / slices_wanted)))
      groups.push_back(group);
  }

  const int64_t slices = std::min(slices_wanted, std::ssize(groups));
  const auto slice_start = [&](int64_t slice) { return groups.begin() + slice * std::ssize(groups) / slices; };
  std::vector<ConvTask> tasks;
  for (int64_t first = 0; first < units.tasks();) {
    const int64_t end = first + ceil_div(units.tasks() - first, int64_t{3} * threads);
    for (int64_t slice = 0; slice < slices; ++slice) {
      tasks.push_back({units.first(first), units.end(end - 1), {slice_start(slice), slice_start(slice + 1)}});
    }
    first = end;
  }
  return tasks;
}

bool is_pointwise(const Sliding& window, const VirtualImage& image, const Types& inputs, size_t first_input) {
  for (const VirtualImage::Part& part : image.parts) {
    if (part.repeat != Extent{1, 1} || inputs[first_input].shape.extent() != image.extent) return false;
    first_input += input_count(part.prelude);
  }
  return window.size == Extent{1, 1} && window.stride == Extent{1, 1} && window.before == Extent{} &&
         window.after == Extent{};
}

bool is_doubled(const VirtualImage& image, size_t part, Extent shift, Extent output) {
  return std::ranges::all_of(kAxes, [&](Axis axis) {
    const int64_t offset = image.parts[part].offset[axis];
    // Padding must not take the place of just one of a pixel's copies.
    const bool starts_well = shift[axis] >= 0 || offset % 2 == 0;
    const bool ends_well =
        shift[axis] + output[axis] + 2 <= image.extent[axis] || (offset + image.extent[axis]) % 2 == 0;
    return image.parts[part].repeat[axis] % 2 == 0 && (offset + shift[axis]) % 2 != 0 && starts_well && ends_well;
  });
}

ImageReader::ImageReader(const Request& request, const VirtualImage& image, size_t first_input, bool as_one_row)
    : simd_(request.device.conv),
      image_(image),
      is_one_row_(as_one_row),
      shape_(image.shape(request.inputs, first_input)),
      part_inputs_(image.input_places(first_input)),
      blocks_(channel_blocks(image.part_channels(request.inputs, first_input))) {
  if (as_one_row) shape_ = Shape::image(1, {1, shape_.pixels()}, shape_.channels());
  image_.extent = shape_.extent();
}

BlockSource ImageReader::block_source(const KernelCall& call, const ChannelBlock& block, int64_t sample) const {
  const VirtualImage::Part& part = image_.parts[block.part];
  const size_t input = part_inputs_[block.part];
  const Shape& stored = call.inputs[input].shape();
  const int64_t row_pitch = stored[2] * stored[3];
  const int64_t sample_pitch = stored[1] * row_pitch;
  return {.pixels = call.in(input) + sample * sample_pitch + block.in_part,
          .end = call.in(input) + stored[0] * sample_pitch,
          .pixel_pitch = stored[3],
          .channels = block.channels,
          .row_pitch = row_pitch,
          .repeat = part.repeat,
          .offset = part.offset,
          .extent = image_.extent,
          .normalization = normalization_of(part.prelude, call, input + 1, block.in_part)};
}

Patch ImageReader::patch_of(const BlockSource& source, const Piece& piece, float* scratch) const {
  const bool is_inside = fits_in({}, piece.origin) && fits_in(piece.origin + piece.extent, source.extent);
  if (source.normalization.scale == nullptr && source.repeat == Extent{1, 1} && is_inside) {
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

Patch ImageReader::undoubled_patch(const KernelCall& call, const ChannelBlock& block, Piece piece,
                                   float* scratch) const {
  BlockSource stored = block_source(call, block, piece.sample);
  const Extent offset = stored.offset;
  stored.offset = offset / 2;
  stored.extent = (offset + stored.extent + 1) / 2 - stored.offset;
  stored.repeat = stored.repeat / 2;
  piece.origin = floor_div(offset + piece.origin, {2, 2}) - stored.offset;
  piece.extent = piece.extent / 2 + 1;
  return patch_of(stored, piece, scratch);
}

void ImageReader::look_ahead(const KernelCall& call, Blocks blocks, const Piece& piece, Lookahead& ahead) const {
  for_each_part(blocks, [&](const ChannelBlock& block, int64_t channels) {
    const BlockSource from = block_source(call, block, piece.sample);
    const Extent first = (from.offset + max(piece.origin, {})) / from.repeat;
    const Extent pixels = ceil_div(from.offset + min(piece.origin + piece.extent, from.extent), from.repeat) - first;
    if (!fits_in({1, 1}, pixels)) return;
    ahead.add(from.pixels + first.rows * from.row_pitch + first.columns * from.pixel_pitch, pixels, from.row_pitch,
              from.pixel_pitch, channels);
  });
}

ResultWriter::ResultWriter(Request& request, const FusedConv& op, int64_t items)
    : context_(request.device),
      op_(op),
      blocks_(channel_blocks(op.form.output_parts)),
      units_(summing_units(items)),
      tasks_(conv_tasks(units_, runs_of_one_kind(blocks_, op), context_.threads)) {
  if (op.moments) sums_ = ChannelSums(request, request.outputs.back().shape.channels(), units_.tasks());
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

}  // namespace delta::cpu
