// How processes that work on the same scenes divide the tiles and pool their results.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ml/prediction/tiling.h"

namespace delta::ml {

// One of several workers that each take every Nth item.
struct Shard {
  int index = 0;
  int count = 1;

  bool has(size_t item) const { return item % count == static_cast<size_t>(index); }
};

// `before` counts the tiles of earlier scenes, so that scenes of one tile are shared out too.
inline std::vector<Tile> tiles_of(Shard shard, std::span<const Tile> tiles, size_t before = 0) {
  std::vector<Tile> own;
  for (size_t index = 0; index < tiles.size(); ++index) {
    if (shard.has(before + index)) own.push_back(tiles[index]);
  }
  return own;
}

using TilesByScene = std::vector<std::vector<Tile>>;

// This base is for a process that works alone. Processes that share work must all make the same calls.
class WorkShare {
 public:
  virtual ~WorkShare() = default;

  // Gives `work` this process's part of the tiles that `plan` cuts. If one process is interrupted, all are.
  virtual void divide(const std::function<TilesByScene()>& plan,
                      const std::function<void(const TilesByScene&)>& work) const {
    work(plan());
  }
  // Replaces each number by its sum over the processes, whose rows must have the same sizes.
  virtual void add_up(std::vector<std::vector<double>>& /*rows*/) const {}
};

inline const WorkShare kAlone{};

}  // namespace delta::ml
