#include "delta/backends/cpu/conv/geometry.h"

#include <algorithm>
#include <limits>

#include "base/rounding.h"

namespace delta::cpu {
namespace {

struct AxisTap {
  int64_t index;
  int64_t position;
};
using AxisPhases = std::vector<std::vector<AxisTap>>;

AxisPhases phases_along(const Sliding& window, bool transposed, Axis axis) {
  const int64_t stride = window.stride[axis];
  AxisPhases phases(transposed ? stride : 1);
  for (int64_t i = 0; i < window.size[axis]; ++i) {
    // Positions ascend either way.
    const int64_t index = transposed ? window.size[axis] - 1 - i : i;
    const int64_t position = window.position(axis, 0, index);
    if (transposed) {
      phases[position - round_down(position, stride)].push_back({index, -floor_div(position, stride)});
    } else {
      phases[0].push_back({index, position});
    }
  }
  return phases;
}

}  // namespace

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

int64_t column_count(Blocks blocks) { return (std::ssize(blocks) - 1) * kBlock + blocks.back().channels; }

int64_t even_size(int64_t total, int64_t most, int64_t multiple) {
  return round_up(ceil_div(total, ceil_div(total, std::max<int64_t>(most, 1))), multiple);
}

std::vector<Blocks> in_groups(Blocks blocks, int64_t most) {
  std::vector<Blocks> groups;
  // The widest register kernel takes two blocks.
  const auto size = static_cast<size_t>(even_size(std::ssize(blocks), most, most > 1 ? 2 : 1));
  for (size_t first = 0; first < blocks.size(); first += size) {
    groups.push_back(blocks.subspan(first, std::min(size, blocks.size() - first)));
  }
  return groups;
}

int64_t PieceGrid::count() const {
  return samples * ceil_div(image.rows, size.rows) * ceil_div(image.columns, size.columns);
}

Piece PieceGrid::at(int64_t index) const {
  const int64_t across = ceil_div(image.columns, size.columns);
  const int64_t down = ceil_div(image.rows, size.rows);
  const Extent origin{index / across % down * size.rows, index % across * size.columns};
  return {index / across / down,
          origin,
          {std::min(size.rows, image.rows - origin.rows), std::min(size.columns, image.columns - origin.columns)}};
}

Stencil::Stencil(const Sliding& window, bool transposed) {
  (transposed ? output_step : input_step) = window.stride;
  const AxisPhases rows = phases_along(window, transposed, Axis::rows);
  const AxisPhases columns = phases_along(window, transposed, Axis::columns);
  for (const Axis axis : kAxes) {
    origin[axis] = std::numeric_limits<int64_t>::max();
    int64_t last = std::numeric_limits<int64_t>::min();
    for (const auto& taps : axis == Axis::rows ? rows : columns) {
      if (taps.empty()) continue;
      origin[axis] = std::min(origin[axis], taps.front().position);
      last = std::max(last, taps.back().position);
    }
    reach[axis] = last - origin[axis];
  }

  for (int64_t index = 0; index < output_step.area(); ++index) {
    Phase& phase = phases.emplace_back(Phase{{index / output_step.columns, index % output_step.columns}});
    for (const AxisTap row : rows[phase.first.rows]) {
      for (const AxisTap column : columns[phase.first.columns]) {
        phase.taps.push_back({row.index * window.size.columns + column.index,
                              {row.position - origin.rows, column.position - origin.columns}});
      }
    }
  }
}

}  // namespace delta::cpu
