// Decides which tile each sample of each step is, as a pure function of the seed.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "imagery/geometry.h"
#include "ml/data/dataset.h"

namespace delta::ml {

struct SamplingSettings {
  imagery::Size tile_size{128, 128};
  // The network's output for a tile, if it is smaller than the tile. It is centred on it.
  std::optional<imagery::Size> output_size;
  int batch_size = 8;
  imagery::Size tile_overlap{0, 0};
  // The most that the grid moves from one epoch to the next. Unset for any amount, 0 for a fixed grid.
  std::optional<int64_t> max_tile_offset;
  // Probabilities, 0 for never.
  double flip_left_right = 0.5;
  double flip_up_down = 0.5;
  double quarter_turn = 0.75;  // of turning by one, two or three quarters; oblong tiles turn only by two
  uint64_t seed = 0;

  imagery::Size label_size() const { return output_size.value_or(tile_size); }
};

// One of the eight symmetries of a square. Rows and columns are swapped first.
struct Orientation {
  bool transposed = false;
  bool flipped_left_right = false;
  bool flipped_up_down = false;

  bool operator==(const Orientation&) const = default;
};

struct Sample {
  size_t scene = 0;
  imagery::Window window;
  Orientation orientation;

  bool operator==(const Sample&) const = default;
};

// An epoch is a shuffled grid of the tiles that hold labelled pixels, moved by a random offset in each scene. Epochs
// have the length of the largest such grid, and a smaller one is filled up by going through it again.
class Sampler {
 public:
  // Keeps a reference to `dataset`.
  Sampler(const Dataset& dataset, const SamplingSettings& settings);

  int64_t steps_per_epoch() const { return steps_per_epoch_; }

  // Steps count on through the epochs. Any order of calls gives the same answers; the order of steps is the fastest.
  Sample sample(int64_t step, int index_in_batch);

 private:
  struct Tile {
    uint32_t scene;
    int32_t row;
    int32_t column;
  };

  int64_t most_tiles(const LabelledScene& scene) const;
  void lay_out(int64_t epoch);

  const Dataset& dataset_;
  SamplingSettings settings_;
  int64_t steps_per_epoch_ = 0;
  int64_t epoch_ = -1;
  std::vector<Tile> tiles_;  // of epoch_
};

}  // namespace delta::ml
