#include "delta/backends/cpu/conv/operations.h"

#include <numeric>

#include "base/rounding.h"
#include "delta/graph/ops/resampling.h"

namespace delta::cpu {
namespace {

constexpr std::array<std::string_view, 3> kAlgorithms = {"direct", "winograd", "fourier"};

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
  const Shape repeated = ops::UpSample{parts[0].repeat}.output_types({inputs[first]})[0].shape;
  return repeated.with_channels(total(part_channels(inputs, first)));
}

void VirtualImage::attributes(Attributes& field) {
  for (Part& part : parts) {
    field("part", part.prelude, kPreludes);
    if (part.repeat != Extent{1, 1}) field("repeat", part.repeat);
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
  return {{{blocks, taps, inputs[0].shape[form.transposed ? 3 : 2], kBlock}, inputs[0].dtype}};
}

void FusedConv::attributes(Attributes& field) {
  form.attributes(field);
  field("output", output);
  image.attributes(field);
  field("bias", bias);
  field("relu", relu);
  field("moments", moments);
}

Types FusedConv::output_types(const Types& inputs) const {
  Types types;
  for (const int64_t channels : form.output_parts) {
    types.push_back({Shape::image(inputs[1].shape.batch(), output, channels), inputs[1].dtype});
  }
  if (moments) types.insert(types.end(), 2, {{total(form.output_parts)}, inputs[1].dtype});
  return types;
}

// As a direct convolution would need, whichever algorithm is used.
double FusedConv::flops(const Types& inputs, const Types& outputs) const {
  const Shape input = image.shape(inputs, 1);
  const int64_t positions = (form.transposed ? input : outputs[0].shape).pixels();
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
