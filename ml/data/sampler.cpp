#include "ml/data/sampler.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/error.h"
#include "base/rounding.h"
#include "ml/data/shuffle.h"

namespace delta::ml {
namespace {

using imagery::Size;
using imagery::Window;

constexpr int64_t kPatchSide = 64;       // in pixels
constexpr int64_t kPatchesInBlock = 16;  // a block of io.interleave_blocks is 256 pixels square

constexpr double kRareBelowShare = 0.01;
// Fewer are more likely a slip of the mouse than a class, and a run would learn that one place by heart.
constexpr int64_t kFewestPixels = 50;
constexpr int64_t kMostPixelsKept = 16'384;

// The grid of tiles along one axis of one scene. Tiles that would overhang the scene are moved inside it.
class GridAxis {
 public:
  GridAxis(const SamplingSettings& settings, Size scene, int64_t Size::*axis)
      : output_(settings.label_size().*axis),
        margin_((settings.tile_size.*axis - output_) / 2),
        step_(settings.step ? (*settings.step).*axis : output_ - settings.tile_overlap.*axis),
        last_(std::max<int64_t>(0, scene.*axis - settings.tile_size.*axis)),
        max_offset_(last_ == 0 ? 0 : std::min(step_ - 1, settings.max_tile_offset.value_or(step_))),
        tiles_in_patch_(settings.step ? ceil_div(kPatchSide, step_) : 1) {}

  int64_t max_offset() const { return max_offset_; }
  int64_t tiles_in_patch() const { return tiles_in_patch_; }
  int64_t tiles(int64_t offset) const { return ceil_div(last_ + offset, step_) + 1; }
  int64_t start(int64_t tile, int64_t offset) const { return std::clamp<int64_t>(tile * step_ - offset, 0, last_); }
  int64_t start_around(int64_t pixel, RandomStream& random) const {
    return std::clamp<int64_t>(pixel - margin_ - random.below(output_), 0, last_);
  }
  int64_t output_start(int64_t tile, int64_t offset) const { return start(tile, offset) + margin_; }
  int64_t output_end(int64_t tile, int64_t offset) const { return output_start(tile, offset) + output_; }

 private:
  int64_t output_;
  int64_t margin_;
  int64_t step_;
  int64_t last_;
  int64_t max_offset_;
  int64_t tiles_in_patch_;
};

// A scene's tiles at one offset. Windows named `tiles` are in steps of the grid.
class Grid {
 public:
  // Without an offset, each tile stands for all the ground that it sweeps as the offset varies.
  Grid(const SamplingSettings& settings, const LabelledScene& scene, std::optional<Size> offset)
      : coverage_(scene.coverage),
        down_(settings, scene.size, &Size::rows),
        across_(settings, scene.size, &Size::columns),
        most_(offset.value_or(max_offset())),
        least_(offset.value_or(Size{})) {}

  Size max_offset() const { return {down_.max_offset(), across_.max_offset()}; }
  int64_t top_of(int64_t row) const { return down_.start(row, most_.rows); }
  int64_t left_of(int64_t column) const { return across_.start(column, most_.columns); }

  Window patch_at(int64_t row, int64_t column) const {
    return intersection({row, column, down_.tiles_in_patch(), across_.tiles_in_patch()}, all_tiles());
  }
  // Without most of those that have no label.
  std::vector<Window> patches() const {
    return windows_where(all_tiles(), {down_.tiles_in_patch(), across_.tiles_in_patch()},
                         [&](const Window& tiles) { return coverage_.any(outputs_of(tiles)); });
  }

  template <class Visit>
  void for_each_labelled(const Window& tiles, Visit visit) const {
    for (int64_t row = tiles.row; row < tiles.end_row(); ++row) {
      for (int64_t column = tiles.column; column < tiles.end_column(); ++column) {
        if (coverage_.any(outputs_of({row, column, 1, 1}))) visit(row, column);
      }
    }
  }

  int64_t count_labelled(const Window& tiles) const {
    if (tiles.area() > 1) {
      const int64_t covered = coverage_.count(outputs_of(tiles));
      if (covered == 0) return 0;
      if (covered == outputs_of(tiles).area()) return tiles.area();
    }
    int64_t count = 0;
    for_each_labelled(tiles, [&](int64_t, int64_t) { ++count; });
    return count;
  }

 private:
  Window all_tiles() const { return {0, 0, down_.tiles(most_.rows), across_.tiles(most_.columns)}; }

  Window outputs_of(const Window& tiles) const {
    const int64_t top = down_.output_start(tiles.row, most_.rows);
    const int64_t left = across_.output_start(tiles.column, most_.columns);
    return {top, left, down_.output_end(tiles.end_row() - 1, least_.rows) - top,
            across_.output_end(tiles.end_column() - 1, least_.columns) - left};
  }

  const Coverage& coverage_;
  GridAxis down_;
  GridAxis across_;
  Size most_;
  Size least_;
};

void check_settings(const SamplingSettings& settings) {
  const Size output = settings.label_size();
  DELTA_ASSERT(settings.batch_size > 0 && output.rows > 0 && output.columns > 0);
  DELTA_ASSERT(output.rows <= settings.tile_size.rows && output.columns <= settings.tile_size.columns);
  if (settings.step) return DELTA_ASSERT(settings.step->rows > 0 && settings.step->columns > 0);
  DELTA_ASSERT(settings.tile_overlap.rows < output.rows && settings.tile_overlap.columns < output.columns);
}

[[noreturn]] void fail_without_tiles(const SamplingSettings& settings) {
  throw Error(fmt::format("every labelled pixel lies {}in the margin that the network cuts off: it makes {} from {}",
                          settings.step ? "between the chunks or " : "", describe(settings.label_size()),
                          describe(settings.tile_size)),
              settings.step ? "lower train.stride, or use larger scenes"
                            : "use larger scenes, or a network whose convolutions have padding: same");
}

}  // namespace

std::vector<RareClass> find_rare_classes(const Dataset& dataset) {
  const double rare_below = kRareBelowShare * static_cast<double>(dataset.labelled_pixels());
  std::vector<RareClass> found;
  // By class, one pixel in so many is kept; 0 keeps none.
  std::vector<int64_t> spacings;
  for (size_t index = 0; index < dataset.classes.size(); ++index) {
    const int64_t pixels = dataset.class_pixels[index];
    const bool is_rare = pixels >= kFewestPixels && static_cast<double>(pixels) < rare_below;
    spacings.push_back(is_rare ? ceil_div(pixels, kMostPixelsKept) : 0);
    found.push_back({index, {}});
  }
  if (std::ranges::none_of(spacings, std::identity())) return {};

  std::vector<int64_t> seen(spacings.size());
  for (uint32_t index = 0; index < dataset.scenes.size(); ++index) {
    const LabelledScene& scene = dataset.scenes[index];
    scene.for_each_truth(whole(scene.size), [&](const imagery::Window& window, const std::vector<int32_t>& classes) {
      for (int64_t at = 0; at < window.area(); ++at) {
        const int32_t label = classes[at];
        if (label < 0 || spacings[label] == 0 || seen[label]++ % spacings[label] != 0) continue;
        found[label].pixels.push_back({index, static_cast<int32_t>(window.row + at / window.columns),
                                       static_cast<int32_t>(window.column + at % window.columns)});
      }
    });
  }
  std::erase_if(found, [](const RareClass& rare) { return rare.pixels.empty(); });
  return found;
}

Sampler::Sampler(const Dataset& dataset, const SamplingSettings& settings)
    : dataset_(dataset), settings_(settings), patches_in_group_(kPatchesInBlock * settings.interleaved_blocks) {
  check_settings(settings);
  int64_t most_tiles = 0;
  for (const LabelledScene& scene : dataset.scenes) {
    const Grid swept(settings, scene, std::nullopt);
    for (const Window& patch : swept.patches()) most_tiles += swept.count_labelled(patch);
  }
  if (most_tiles == 0) fail_without_tiles(settings);
  if (settings_.rare_classes.empty()) settings_.rare_share = 0;
  const double samples = std::ceil(static_cast<double>(most_tiles) / (1 - settings_.rare_share));
  steps_per_epoch_ = ceil_div(static_cast<int64_t>(samples), settings.batch_size);
}

void Sampler::find_patches(int64_t draw) {
  offsets_.clear();
  for (uint32_t index = 0; index < dataset_.scenes.size(); ++index) {
    const Size most = Grid(settings_, dataset_.scenes[index], std::nullopt).max_offset();
    RandomStream random(settings_.seed + draw, epoch_, index, "offset");
    offsets_.push_back({random.below(most.rows + 1), random.below(most.columns + 1)});
    const Grid grid(settings_, dataset_.scenes[index], offsets_.back());
    for (const Window& patch : grid.patches()) {
      const auto tiles = static_cast<int32_t>(grid.count_labelled(patch));
      if (tiles == 0) continue;
      patches_.push_back({{index, static_cast<int32_t>(patch.row), static_cast<int32_t>(patch.column)}, tiles});
    }
  }
}

void Sampler::lay_out(int64_t epoch) {
  // Chunks that leave gaps can miss sparse labels altogether at some offsets.
  constexpr int64_t kMostDraws = 1000;
  epoch_ = epoch;
  group_ = -1;
  patches_.clear();
  for (int64_t draw = 0; patches_.empty(); ++draw) {
    if (draw == kMostDraws) fail_without_tiles(settings_);
    find_patches(draw);
  }
  shuffle(patches_, RandomStream(settings_.seed, epoch, 0, "order"));
  group_ends_.clear();
  for (int64_t index = 0; index < std::ssize(patches_); ++index) {
    if (index % patches_in_group_ == 0) group_ends_.push_back(index == 0 ? 0 : group_ends_.back());
    group_ends_.back() += patches_[index].tiles;
  }
}

void Sampler::fill_group(int64_t group) {
  group_ = group;
  tiles_.clear();
  const int64_t end = std::min<int64_t>((group + 1) * patches_in_group_, std::ssize(patches_));
  for (int64_t index = group * patches_in_group_; index < end; ++index) {
    const ScenePixel& corner = patches_[index].corner;
    const Grid grid(settings_, dataset_.scenes[corner.scene], offsets_[corner.scene]);
    grid.for_each_labelled(grid.patch_at(corner.row, corner.column), [&](int64_t row, int64_t column) {
      tiles_.push_back(
          {corner.scene, static_cast<int32_t>(grid.top_of(row)), static_cast<int32_t>(grid.left_of(column))});
    });
  }
  // A tile is a patch by itself, and so is shuffled already.
  if (settings_.step) shuffle(tiles_, RandomStream(settings_.seed, epoch_, group, "chunk order"));
}

int64_t Sampler::rare_among_first(int64_t samples) const {
  return static_cast<int64_t>(static_cast<double>(samples) * settings_.rare_share);
}

ScenePixel Sampler::on_grid(int64_t position) {
  position %= group_ends_.back();
  const int64_t group = std::upper_bound(group_ends_.begin(), group_ends_.end(), position) - group_ends_.begin();
  if (group != group_) fill_group(group);
  return tiles_[position - (group == 0 ? 0 : group_ends_[group - 1])];
}

ScenePixel Sampler::on_rare_class(int64_t step, int index_in_batch) const {
  RandomStream random(settings_.seed, step, index_in_batch, "rare class");
  const std::vector<ScenePixel>& pixels =
      settings_.rare_classes[random.below(std::ssize(settings_.rare_classes))].pixels;
  const ScenePixel& pixel = pixels[random.below(std::ssize(pixels))];
  const Size scene = dataset_.scenes[pixel.scene].size;
  const int64_t row = GridAxis(settings_, scene, &Size::rows).start_around(pixel.row, random);
  const int64_t column = GridAxis(settings_, scene, &Size::columns).start_around(pixel.column, random);
  return {pixel.scene, static_cast<int32_t>(row), static_cast<int32_t>(column)};
}

Sample Sampler::sample(int64_t step, int index_in_batch) {
  if (step / steps_per_epoch_ != epoch_) lay_out(step / steps_per_epoch_);
  const int64_t position = step % steps_per_epoch_ * settings_.batch_size + index_in_batch;
  const int64_t rare_before = rare_among_first(position);
  const ScenePixel tile = rare_among_first(position + 1) > rare_before ? on_rare_class(step, index_in_batch)
                                                                       : on_grid(position - rare_before);
  const SampleKey key{settings_.seed, step, index_in_batch};
  return {tile.scene,
          {tile.row, tile.column, settings_.tile_size.rows, settings_.tile_size.columns},
          draw_orientation(settings_.augmentations, settings_.tile_size, key),
          draw_distortion(settings_.augmentations, settings_.tile_size, key)};
}

}  // namespace delta::ml
