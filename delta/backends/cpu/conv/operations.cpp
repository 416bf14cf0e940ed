#include "delta/backends/cpu/conv/operations.h"

#include <algorithm>
#include <numeric>

#include "base/rounding.h"

namespace delta::cpu {
namespace {

constexpr std::array<std::string_view, 4> kAlgorithms = {"direct", "winograd4", "winograd6", "fourier"};

int64_t total(const std::vector<int64_t>& parts) { return std::accumulate(parts.begin(), parts.end(), int64_t{0}); }

}  // namespace

size_t VirtualImage::input_count() const {
  size_t count = 0;
  for (const Part& part : parts) count += cpu::input_count(part.prelude);
  return count;
}

std::vector<int64_t> VirtualImage::part_channels(const Types& inputs, size_t first) const {
  std::vector<int64_t> channels;
  for (const Part& part : parts) {
    channels.push_back(inputs[first].shape.channels());
    first += cpu::input_count(part.prelude);
  }
  return channels;
}

Shape VirtualImage::shape(const Types& inputs, size_t first) const {
  return Shape::image(inputs[first].shape.batch(), extent, total(part_channels(inputs, first)));
}

void VirtualImage::attributes(Attributes& field) {
  field("image", extent);
  for (Part& part : parts) {
    field("part", part.prelude, kPreludes);
    if (part.repeat != Extent{1, 1}) field("repeat", part.repeat);
    if (part.offset != Extent{}) field("offset", part.offset);
  }
}

void ConvForm::attributes(Attributes& field) {
  field("algorithm", algorithm, kAlgorithms);
  field("transposed", transposed);
  window.attributes(field);
  field("channels", output_parts);
}

Types PackFilter::output_types(const Types& inputs) const {
  int64_t blocks = 0;
  for (const int64_t channels : form.output_parts) blocks += ceil_div(channels, kBlock);
  const int64_t taps = point_count(form.algorithm, form.window.size);
  // The extra line keeps the points, which a transform writes all at once, out of each other's cache sets.
  const int64_t lines = inputs[0].shape[form.transposed ? 3 : 2] + (form.algorithm == Algorithm::direct ? 0 : 1);
  return {{{blocks, taps, lines, kBlock}, inputs[0].dtype}};
}

void FusedConv::attributes(Attributes& field) {
  form.attributes(field);
  field("output", output);
  image.attributes(field);
  field("bias", bias);
  field("relu", relu);
  field("moments", moments);
  if (!summed_parts.empty()) field("summed", summed_parts);
}

bool FusedConv::is_summed(size_t part) const {
  return std::ranges::count(summed_parts, static_cast<int64_t>(part)) > 0;
}

Types FusedConv::output_types(const Types& inputs) const {
  Types types;
  for (size_t part = 0; part < form.output_parts.size(); ++part) {
    const Extent extent = is_summed(part) ? Extent{output.rows / 2, output.columns / 2} : output;
    types.push_back({Shape::image(inputs[1].shape.batch(), extent, form.output_parts[part]), inputs[1].dtype});
  }
  if (moments) types.insert(types.end(), 2, {{total(form.output_parts)}, inputs[1].dtype});
  return types;
}

// As a direct convolution would need, whichever algorithm is used.
double FusedConv::flops(const Types& inputs, const Types&) const {
  const Shape input = image.shape(inputs, 1);
  const int64_t positions = form.transposed ? input.pixels() : input.batch() * output.area();
  return 2 * static_cast<double>(positions) *
         static_cast<double>(form.window.size.area() * input.channels() * total(form.output_parts));
}

void FusedFilterGradient::attributes(Attributes& field) {
  field("algorithm", algorithm, kAlgorithms);
  window.attributes(field);
  image.attributes(field);
  incoming.attributes(field);
}

Types FusedFilterGradient::output_types(const Types& inputs) const {
  return {{{window.size.rows, window.size.columns, image.shape(inputs, 0).channels(),
            incoming.shape(inputs, image.input_count()).channels()},
           inputs[0].dtype}};
}

double FusedFilterGradient::flops(const Types& inputs, const Types& outputs) const {
  return 2 * static_cast<double>(incoming.shape(inputs, image.input_count()).pixels()) *
         static_cast<double>(outputs[0].shape.elements());
}

}  // namespace delta::cpu
