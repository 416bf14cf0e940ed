#include "delta/backends/cpu/conv/geometry.h"

#include <algorithm>

#include "base/rounding.h"

namespace delta::cpu {

std::vector<ChannelBlock> channel_blocks(const std::vector<int64_t>& part_channels) {
  std::vector<ChannelBlock> blocks;
  int64_t start = 0;
  for (size_t part = 0; part < part_channels.size(); start += part_channels[part++]) {
    for (int64_t first = 0; first < part_channels[part]; first += kBlock) {
      blocks.push_back({std::ssize(blocks), part, first, start + first, std::min(kBlock, part_channels[part] - first)});
    }
  }
  return blocks;
}

Piece PieceGrid::at(int64_t index) const {
  const auto [down, across] = ceil_div(image, size);
  const Extent origin = Extent{index / across % down, index % across} * size;
  return {index / across / down, origin, min(size, image - origin)};
}

Stencil::Stencil(const Sliding& window, bool transposed) {
  (transposed ? output_step : input_step) = window.stride;
  const AxisMap rows = phase_map(window, Axis::rows, transposed);
  const AxisMap columns = phase_map(window, Axis::columns, transposed);
  const auto [top, bottom] = source_range(rows);
  const auto [left, right] = source_range(columns);
  origin = {top, left};
  reach = Extent{bottom, right} - origin;

  for (int64_t index = 0; index < output_step.area(); ++index) {
    Phase& phase = phases.emplace_back(Phase{{index / output_step.columns, index % output_step.columns}});
    for (const AxisTap row : rows[phase.first.rows]) {
      for (const AxisTap column : columns[phase.first.columns]) {
        phase.taps.push_back({row.tap * window.size.columns + column.tap, Extent{row.source, column.source} - origin});
      }
    }
    // Offsets ascend either way.
    if (transposed) std::ranges::reverse(phase.taps);
  }
}

}  // namespace delta::cpu
