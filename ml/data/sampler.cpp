#include "ml/data/sampler.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/rounding.h"
#include "delta/tensor/random.h"

namespace delta::ml {
namespace {

using imagery::Size;

// The grid of tiles along one axis of one scene. Tiles that would overhang the scene are moved inside it.
class GridAxis {
 public:
  GridAxis(const SamplingSettings& settings, Size scene, int64_t Size::*axis)
      : output_(settings.label_size().*axis),
        margin_((settings.tile_size.*axis - output_) / 2),
        step_(output_ - settings.tile_overlap.*axis),
        last_(std::max<int64_t>(0, scene.*axis - settings.tile_size.*axis)),
        max_offset_(last_ == 0 ? 0 : std::min(step_ - 1, settings.max_tile_offset.value_or(step_))) {}

  int64_t max_offset() const { return max_offset_; }
  int64_t tiles(int64_t offset) const { return ceil_div(last_ + offset, step_) + 1; }
  int64_t start(int64_t tile, int64_t offset) const { return std::clamp<int64_t>(tile * step_ - offset, 0, last_); }
  int64_t output_start(int64_t tile, int64_t offset) const { return start(tile, offset) + margin_; }
  // The length that a tile's output sweeps as the offset goes from its largest to zero.
  int64_t sweep(int64_t tile) const { return start(tile, 0) - start(tile, max_offset_) + output_; }

 private:
  int64_t output_;
  int64_t margin_;
  int64_t step_;
  int64_t last_;
  int64_t max_offset_;
};

void check_settings(const SamplingSettings& settings) {
  const Size output = settings.label_size();
  DELTA_ASSERT(settings.batch_size > 0 && output.rows > 0 && output.columns > 0);
  DELTA_ASSERT(output.rows <= settings.tile_size.rows && output.columns <= settings.tile_size.columns);
  if (settings.tile_overlap.rows >= output.rows || settings.tile_overlap.columns >= output.columns) {
    throw Error(fmt::format("tiles cannot overlap by {}, as the network's output for a tile is only {}",
                            describe(settings.tile_overlap), describe(output)),
                "lower train.tile_overlap, or raise io.tile_size");
  }
}

Orientation draw_orientation(const SamplingSettings& settings, int64_t step, int index) {
  RandomStream turn(settings.seed, step, index, "turn");
  int64_t quarters = 0;
  if (turn.uniform() < settings.quarter_turn) {
    quarters = 1 + turn.below(3);
    if (settings.tile_size.rows != settings.tile_size.columns) quarters = 2;
  }
  RandomStream flip(settings.seed, step, index, "flip");
  const bool left_right = flip.uniform() < settings.flip_left_right;
  const bool up_down = flip.uniform() < settings.flip_up_down;
  // A quarter turn clockwise is a transposition and a left-right flip, and a half turn is both flips.
  return {.transposed = quarters % 2 == 1,
          .flipped_left_right = left_right != (quarters == 1 || quarters == 2),
          .flipped_up_down = up_down != (quarters >= 2)};
}

}  // namespace

Sampler::Sampler(const Dataset& dataset, const SamplingSettings& settings) : dataset_(dataset), settings_(settings) {
  check_settings(settings);
  int64_t tiles = 0;
  for (const LabelledScene& scene : dataset.scenes) tiles += most_tiles(scene);
  if (tiles == 0) {
    throw Error(fmt::format("every labelled pixel lies in the margin that the network cuts off: it makes {} from {}",
                            describe(settings.label_size()), describe(settings.tile_size)),
                "use larger scenes, or a network whose convolutions have padding: same");
  }
  steps_per_epoch_ = ceil_div(tiles, settings.batch_size);
}

int64_t Sampler::most_tiles(const LabelledScene& scene) const {
  const GridAxis down(settings_, scene.size, &Size::rows);
  const GridAxis across(settings_, scene.size, &Size::columns);
  int64_t tiles = 0;
  for (int64_t row = 0; row < down.tiles(down.max_offset()); ++row) {
    for (int64_t column = 0; column < across.tiles(across.max_offset()); ++column) {
      tiles +=
          scene.coverage.any({down.output_start(row, down.max_offset()),
                              across.output_start(column, across.max_offset()), down.sweep(row), across.sweep(column)});
    }
  }
  return tiles;
}

void Sampler::lay_out(int64_t epoch) {
  epoch_ = epoch;
  tiles_.clear();
  const Size output = settings_.label_size();
  for (uint32_t index = 0; index < dataset_.scenes.size(); ++index) {
    const LabelledScene& scene = dataset_.scenes[index];
    const GridAxis down(settings_, scene.size, &Size::rows);
    const GridAxis across(settings_, scene.size, &Size::columns);
    RandomStream random(settings_.seed, epoch, index, "offset");
    const int64_t up = random.below(down.max_offset() + 1);
    const int64_t left = random.below(across.max_offset() + 1);
    for (int64_t row = 0; row < down.tiles(up); ++row) {
      for (int64_t column = 0; column < across.tiles(left); ++column) {
        if (scene.coverage.any(
                {down.output_start(row, up), across.output_start(column, left), output.rows, output.columns})) {
          tiles_.push_back(
              {index, static_cast<int32_t>(down.start(row, up)), static_cast<int32_t>(across.start(column, left))});
        }
      }
    }
  }
  // Not std::shuffle, whose result differs between standard libraries.
  RandomStream random(settings_.seed, epoch, 0, "order");
  for (int64_t left = std::ssize(tiles_); left > 1; --left) std::swap(tiles_[random.below(left)], tiles_[left - 1]);
}

Sample Sampler::sample(int64_t step, int index_in_batch) {
  if (step / steps_per_epoch_ != epoch_) lay_out(step / steps_per_epoch_);
  const int64_t position = step % steps_per_epoch_ * settings_.batch_size + index_in_batch;
  const Tile& tile = tiles_[position % std::ssize(tiles_)];
  return {tile.scene,
          {tile.row, tile.column, settings_.tile_size.rows, settings_.tile_size.columns},
          draw_orientation(settings_, step, index_in_batch)};
}

}  // namespace delta::ml
