// Decides which tile or chunk each sample of each step is, as a pure function of the seed.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "imagery/grids/geometry.h"
#include "ml/data/augmentation.h"
#include "ml/data/dataset.h"

namespace delta::ml {

struct ScenePixel {
  uint32_t scene;
  int32_t row;
  int32_t column;
};

struct RareClass {
  size_t index;                    // in the dataset's classes
  std::vector<ScenePixel> pixels;  // evenly spaced among all of its pixels
};

// The classes that a plain grid would seldom show: those with under 1% of the labelled pixels, but more than a speck.
// Reads the labels only if there are any.
std::vector<RareClass> find_rare_classes(const Dataset& dataset);

struct SamplingSettings {
  imagery::Size tile_size{128, 128};
  // The network's output for a tile, if it is smaller than the tile. It is centred on it.
  std::optional<imagery::Size> output_size;
  int batch_size = 8;
  imagery::Size tile_overlap{0, 0};
  // Between chunks, whose size is `tile_size`. Unset for tiles, which step by their output less the overlap.
  std::optional<imagery::Size> step;
  // The most that the grid moves from one epoch to the next. Unset for any amount, 0 for a fixed grid.
  std::optional<int64_t> max_tile_offset;
  Augmentations augmentations;
  uint64_t seed = 0;
  // If there are rare classes, this share of all samples is added to the grid, each on a pixel of one of them.
  double rare_share = 0;
  std::vector<RareClass> rare_classes;
  Masking masking;
  int64_t interleaved_blocks = 16;  // how much ground's chunks are mixed at a time

  imagery::Size label_size() const { return output_size.value_or(tile_size); }
};

struct Sample {
  size_t scene = 0;
  imagery::Window window;
  Orientation orientation;
  Distortion distortion;

  bool operator==(const Sample&) const = default;
};

// An epoch is a shuffled grid of the tiles that hold labelled pixels, moved by a random offset in each scene. Epochs
// have the length of the largest such grid, and a smaller one is filled up by going through it again.
//
// Chunks can be as many as pixels. So it is patches of the grid that are shuffled, and then the chunks of one group of
// patches at a time, which bounds both this list and the ground that the image cache must hold.
class Sampler {
 public:
  // Keeps a reference to `dataset`.
  Sampler(const Dataset& dataset, const SamplingSettings& settings);

  int64_t steps_per_epoch() const { return steps_per_epoch_; }

  // Steps count on through the epochs. Any order of calls gives the same answers; the order of steps is the fastest.
  Sample sample(int64_t step, int index_in_batch);

 private:
  struct Patch {
    ScenePixel corner;  // in steps of the grid
    int32_t tiles;
  };

  void lay_out(int64_t epoch);
  void find_patches(int64_t draw);
  void fill_group(int64_t group);
  int64_t rare_among_first(int64_t samples) const;
  ScenePixel on_grid(int64_t position);
  ScenePixel on_rare_class(int64_t step, int index_in_batch) const;

  const Dataset& dataset_;
  SamplingSettings settings_;
  int64_t steps_per_epoch_ = 0;
  int64_t patches_in_group_;

  int64_t epoch_ = -1;
  std::vector<imagery::Size> offsets_;  // of each scene's grid
  std::vector<Patch> patches_;
  std::vector<int64_t> group_ends_;  // as positions in the epoch

  int64_t group_ = -1;
  std::vector<ScenePixel> tiles_;  // their corners
};

}  // namespace delta::ml
