// How ranks share the tiles of scenes that they score or map together.
#pragma once

#include <string>
#include <vector>

#include "cluster/shards/scene_share.h"

namespace delta::ml {

// This rank among all; the only one without a cluster.
Shard own_rank();
// Without a cluster, that of a process that works alone.
const WorkShare& rank_share();

// Refuses ranks whose `fingerprint` of the images and the model is not the leader's.
void check_ranks_agree(const std::string& fingerprint);

struct SceneOrder {
  size_t scene = 0;  // its place in the batch
  bool needs_probabilities = false;
  std::vector<Tile> tiles;
};

// For all ranks, after their own scenes: a follower computes what the leader orders, until the leader calls this too.
void finish_shared_scenes(const std::function<void(const SceneOrder&, const PieceSink&)>& compute);

}  // namespace delta::ml
