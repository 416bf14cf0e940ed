// Who maps which scene of a batch, and who computes which of its tiles: one process, a shard or a rank.
#pragma once

#include <filesystem>

#include "cluster/shards/map_work.h"

namespace delta::ml {

struct SceneShare {
  Shard shard;
  size_t whole = 0;  // So many scenes, from the first, are taken whole and in turn. The rest have their tiles shared.

  // Whether this process writes the scene's map, or may be the shard that does.
  bool has(size_t scene) const;
  // False if it is left to another shard to write the map.
  bool make_map(size_t scene, const MapWork& work) const;
};

// With fewer scenes than shards, they share each one's tiles, unless the maps go to a bucket.
SceneShare share_among_shards(Shard shard, size_t scenes, const std::filesystem::path& first_map);
// Ranks share the tiles of the scenes that do not go round, or of all if the leader must see every piece.
SceneShare share_among_ranks(size_t scenes, bool leader_sees_all);

}  // namespace delta::ml
