#include "ml/prediction/tiling.h"

#include <gtest/gtest.h>

#include "base/rounding.h"
#include "delta/tensor/random.h"

namespace delta::ml {
namespace {

using imagery::Size;
using imagery::Window;

Footprint random_footprint(RandomStream& random) {
  Footprint footprint;
  for (const Axis axis : {Axis::rows, Axis::columns}) {
    const int64_t stride = footprint.stride[axis] = 1 + random.below(8);
    footprint.before[axis] = stride * random.below(4);
    footprint.after[axis] = stride * random.below(4);
    footprint.shrink[axis] = random.below(2) * 2 * random.below(footprint.after[axis] / 2 + 1);
  }
  return footprint;
}

// What footprint.h promises: a window serves the outputs that have their halo in it, or the scene's border.
void expect_piece_has_its_halo(const Tile& tile, Size scene, const Footprint& footprint) {
  const auto check = [&](Axis axis, int64_t side, int64_t start, int64_t end, int64_t first, int64_t last) {
    const int64_t stride = footprint.stride[axis];
    const int64_t margin = footprint.shrink[axis] / 2;
    const int64_t extended = round_up(side, stride);
    EXPECT_TRUE(start % stride == 0 && end % stride == 0 && start >= 0 && end <= extended);
    EXPECT_LE(start, std::max<int64_t>(0, round_down(first - margin, stride) - footprint.before[axis]));
    EXPECT_GE(end, std::min(extended, round_up(last - margin, stride) + footprint.after[axis]));
  };
  const auto& [input, output, piece] = tile;
  check(Axis::rows, scene.rows, input.row, input.end_row(), piece.row, piece.end_row());
  check(Axis::columns, scene.columns, input.column, input.end_column(), piece.column, piece.end_column());
  EXPECT_EQ(intersection(piece, output).area(), piece.area());
}

TEST(RandomTilings, CoverAllButTheMarginOnceWithWholeHalos) {
  for (uint64_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomStream random(seed, 0, 0, "tiling");
    const Footprint footprint = random_footprint(random);
    const Extent shrink = footprint.shrink;
    const Size scene{shrink.rows + 1 + random.below(90), shrink.columns + 1 + random.below(90)};
    const Window mapped = intersection(
        whole(scene), {shrink.rows / 2, shrink.columns / 2, round_up(scene.rows, footprint.stride.rows) - shrink.rows,
                       round_up(scene.columns, footprint.stride.columns) - shrink.columns});

    std::vector<int> visits(scene.area());
    const std::vector<Tile> tiles = cut_into_tiles(scene, footprint, {1 + random.below(50), 1 + random.below(50)});
    for (const Tile& tile : tiles) {
      EXPECT_EQ(tile.input.size(), tiles[0].input.size());
      ASSERT_EQ(intersection(tile.piece, mapped).area(), tile.piece.area());
      expect_piece_has_its_halo(tile, scene, footprint);
      for (int64_t row = tile.piece.row; row < tile.piece.end_row(); ++row) {
        for (int64_t column = tile.piece.column; column < tile.piece.end_column(); ++column)
          ++visits[row * scene.columns + column];
      }
    }
    EXPECT_EQ(std::ranges::count(visits, 1), mapped.area());

    const Window wanted = intersection(whole(scene), {random.below(scene.rows), random.below(scene.columns),
                                                      1 + random.below(30), 1 + random.below(30)});
    const Tile around = tile_around(wanted, scene, footprint);
    EXPECT_EQ(around.piece.area(), intersection(wanted, mapped).area());
    if (around.piece.area() > 0) expect_piece_has_its_halo(around, scene, footprint);
  }
}

}  // namespace
}  // namespace delta::ml
