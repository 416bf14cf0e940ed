// For networks that give no seamless map: a grid of small patches of one size, whose outputs are blended. Chunk
// networks are such, and so are those that need all of their input.
#pragma once

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "ml/prediction/tiling.h"

namespace delta::ml {

class Patchwork {
 public:
  // Outputs are smaller than patches by `shrink`, and share `overlap` with their neighbours.
  Patchwork(imagery::Size scene, Extent patch, Extent shrink, Extent overlap);

  imagery::Size scene_size() const { return {axes_[0].scene, axes_[1].scene}; }
  imagery::Size patch_size() const { return {axes_[0].patch, axes_[1].patch}; }
  imagery::Size output_size() const { return {axes_[0].output, axes_[1].output}; }
  int64_t patch_count() const { return axes_[0].count * axes_[1].count; }

  // Each tile's input holds all the patches that touch its piece, so the map does not depend on `side`.
  std::vector<Tile> tiles(int64_t side) const;
  // The same for any piece. Its own lacks what no patch gives, and so may be empty.
  Tile tile_around(const imagery::Window& piece) const;
  std::vector<imagery::Window> patches_for(const imagery::Window& piece) const;

  // Adds a patch's output, with its share of each pixel, to the values of `piece`.
  void blend(const imagery::Window& patch, const float* output, int64_t channels, const imagery::Window& piece,
             float* values) const;

 private:
  struct Line {
    Line(int64_t scene_length, int64_t patch_length, int64_t shrink, int64_t shared);

    // The last patch is moved back to end with the scene.
    int64_t start(int64_t index) const { return std::min(index * step, std::max<int64_t>(scene - patch, 0)); }
    // The first patch, and the one after the last, whose outputs meet the span.
    std::pair<int64_t, int64_t> touching(int64_t from, int64_t to) const;
    float weight(int64_t in_output) const;

    int64_t scene;
    int64_t patch;
    int64_t margin;
    int64_t output;
    int64_t overlap;
    int64_t step;
    int64_t count;
    std::vector<float> total_weight;  // by position on the scene
  };

  imagery::Window covered() const;

  std::array<Line, 2> axes_;
};

}  // namespace delta::ml
