#include "delta/backends/cpu/conv/operations.h"

#include <numeric>

#include "base/rounding.h"

namespace delta::cpu {
namespace {

int64_t total(const std::vector<int64_t>& parts) { return std::accumulate(parts.begin(), parts.end(), int64_t{0}); }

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
  const int64_t positions = form.transposed ? input.pixels() : input.batch() * output.area();
  return 2 * static_cast<double>(positions) *
         static_cast<double>(form.window.size.area() * input.channels() * total(form.output_parts));
}

Types FusedFilterGradient::output_types(const Types& inputs) const {
  return {{{window.size.rows, window.size.columns, image.shape(inputs, 0).channels(),
            incoming.shape(inputs, image.input_count()).channels()},
           inputs[0].dtype}};
}

double FusedFilterGradient::flops(const Types& inputs, const Types& outputs) const {
  return convolution_flops({incoming.shape(inputs, image.input_count())}, outputs[0]);
}

}  // namespace delta::cpu
