// The tiles of a convolution in bundles of a few dozen, and their way from an image to their points.
#pragma once

#include "delta/backends/cpu/conv/images.h"

namespace delta::cpu {

// The output's tiles, row by row, in bundles. A bundle may span rows and images, so small ones lose nothing.
class Bundles {
 public:
  Bundles(const Tiling& tiling, int64_t samples, Extent output, int64_t tiles_wanted);

  const Tiling& tiling() const { return tiling_; }
  int64_t capacity() const { return division_.per_task; }
  int64_t count() const { return division_.tasks(); }
  int64_t pixels() const { return capacity() * tiling_.tile.area(); }
  int64_t patch_size() const {
    return (tiling_.tile * Extent{1, tiling_.longest_piece} + tiling_.halo).area() * kBlock;
  }

  // Transformed tiles lie at [point][block][tile][16]. The extra line keeps the points, which a transform touches all
  // at once, out of each other's cache sets.
  int64_t block_pitch() const { return capacity() * kBlock; }
  int64_t point_pitch(int64_t blocks) const { return blocks * block_pitch() + kBlock; }

  // Calls `visit(piece, offset of its first tile)` for runs of at most `longest` tiles, and gives the number of tiles.
  template <class Visit>
  int64_t for_each_piece(int64_t bundle, int64_t longest, const Visit& visit) const {
    const int64_t first = division_.first(bundle);
    const int64_t count = division_.count(bundle);
    const Extent tile = tiling_.tile;
    for (int64_t done = 0; done < count;) {
      Piece piece = tiles_.at(first + done);
      const int64_t columns_left = tiles_.image.columns - piece.origin.columns;
      const int64_t run = std::min({longest, count - done, ceil_div(columns_left, tile.columns)});
      piece.extent.columns = std::min(run * tile.columns, columns_left);
      visit(piece, done * kBlock);
      done += run;
    }
    return count;
  }

 private:
  Tiling tiling_;
  PieceGrid tiles_;
  Division division_;
};

// Whether Winograd's tiles meet a part as DoubledInput needs. `shift` leads from an output to its first input.
bool is_doubled(const VirtualImage& image, size_t part, Extent shift, Extent output);

// One way of getting an image's tiles to their points.
class TileReader {
 public:
  // For a convolution's input.
  TileReader(const ImageReader& image, const Bundles& bundles, const TileTransforms& transforms, Extent shift,
             Extent output);
  // For the gradient of its output.
  TileReader(const ImageReader& image, const Bundles& bundles, const TileTransforms& transforms);

  // Its spared points are then zero, and are not written.
  bool is_doubled(const ChannelBlock& block) const { return !doubled_.empty() && doubled_[block.part]; }
  // Gives the number of tiles.
  int64_t read(const KernelCall& call, int64_t bundle, Blocks blocks, float* scratch, TilePlanes planes) const;
  void look_ahead(const KernelCall& call, int64_t bundle, Blocks blocks, Lookahead& ahead) const;

 private:
  Piece input_of(const Piece& output) const {
    return {output.sample, output.origin + shift_, bundles_.tiling().whole_tiles(output.extent) + halo_};
  }

  const ImageReader& image_;
  const Bundles& bundles_;
  TileTransforms::ToPoints transform_;
  TileTransforms::ToPoints transform_doubled_ = nullptr;
  // Fourier's tiles are so tall that in a tensor their rows would fight for the same cache sets.
  bool reads_in_place_;
  Extent shift_;
  Extent halo_;
  // By part.
  std::vector<bool> doubled_;
};

}  // namespace delta::cpu
