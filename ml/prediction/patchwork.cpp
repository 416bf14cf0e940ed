#include "ml/prediction/patchwork.h"

#include "base/collect.h"
#include "base/rounding.h"

namespace delta::ml {

using imagery::Window;

Patchwork::Line::Line(int64_t scene_length, int64_t patch_length, int64_t shrink, int64_t shared)
    : scene(scene_length),
      patch(patch_length),
      margin(shrink / 2),
      output(patch - shrink),
      overlap(std::min(shared, output - 1)),
      step(output - overlap),
      count(ceil_div(std::max<int64_t>(scene - patch, 0), step) + 1),
      total_weight(std::max(scene, patch)) {
  for (int64_t index = 0; index < count; ++index) {
    for (int64_t at = 0; at < output; ++at) total_weight[start(index) + margin + at] += weight(at);
  }
}

std::pair<int64_t, int64_t> Patchwork::Line::touching(int64_t from, int64_t to) const {
  const int64_t first = std::clamp<int64_t>(floor_div(from - margin - output, step) + 1, 0, count - 1);
  const int64_t end = start(count - 1) + margin < to ? count : ceil_div(to - margin, step);
  return {first, end};
}

// It falls off towards the edges, where a patch has seen the least of the surroundings.
float Patchwork::Line::weight(int64_t in_output) const {
  return static_cast<float>(std::min({in_output + 1, output - in_output, overlap + 1}));
}

Patchwork::Patchwork(imagery::Size scene, Extent patch, Extent shrink, Extent overlap)
    : axes_{Line(scene.rows, patch.rows, shrink.rows, overlap.rows),
            Line(scene.columns, patch.columns, shrink.columns, overlap.columns)} {}

Window Patchwork::covered() const {
  const auto& [down, across] = axes_;
  return imagery::intersection({down.margin, across.margin, down.start(down.count - 1) + down.output,
                                across.start(across.count - 1) + across.output},
                               {0, 0, down.scene, across.scene});
}

std::vector<Tile> Patchwork::tiles(int64_t side) const {
  const imagery::Size piece{round_up(side, axes_[0].step), round_up(side, axes_[1].step)};
  return collect(cut_into_windows(covered(), piece), [&](const Window& window) { return tile_around(window); });
}

Tile Patchwork::tile_around(const Window& wanted) const {
  const Window piece = intersection(wanted, covered());
  if (piece.empty()) return {};
  const auto& [down, across] = axes_;
  const auto [top, bottom] = down.touching(piece.row, piece.end_row());
  const auto [left, right] = across.touching(piece.column, piece.end_column());
  const Window input{down.start(top), across.start(left), down.start(bottom - 1) + down.patch - down.start(top),
                     across.start(right - 1) + across.patch - across.start(left)};
  return {input, piece, piece};
}

std::vector<Window> Patchwork::patches_for(const Window& piece) const {
  const auto [top, bottom] = axes_[0].touching(piece.row, piece.end_row());
  const auto [left, right] = axes_[1].touching(piece.column, piece.end_column());
  std::vector<Window> patches;
  for (int64_t row = top; row < bottom; ++row) {
    for (int64_t column = left; column < right; ++column) {
      patches.push_back({axes_[0].start(row), axes_[1].start(column), axes_[0].patch, axes_[1].patch});
    }
  }
  return patches;
}

void Patchwork::blend(const Window& patch, const float* output, int64_t channels, const Window& piece,
                      float* values) const {
  const auto& [down, across] = axes_;
  const Window given{patch.row + down.margin, patch.column + across.margin, down.output, across.output};
  const Window both = intersection(given, piece);
  for (int64_t row = both.row; row < both.end_row(); ++row) {
    const float row_share = down.weight(row - given.row) / down.total_weight[row];
    for (int64_t column = both.column; column < both.end_column(); ++column) {
      const float share = row_share * across.weight(column - given.column) / across.total_weight[column];
      const float* from = output + given.index_of(row, column) * channels;
      float* to = values + piece.index_of(row, column) * channels;
      for (int64_t channel = 0; channel < channels; ++channel) to[channel] += share * from[channel];
    }
  }
}

}  // namespace delta::ml
