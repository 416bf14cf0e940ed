// What ranks tell one another while they classify.
#pragma once

#include "cluster/shards/shared_scene.h"
#include "workflows/mapping/classify.h"

namespace delta::ml {

// This rank among all; the only one without a cluster.
Shard own_rank();

// Refuses ranks that have found other images or another model.
void check_ranks_agree(const std::vector<ClassifyJob>& jobs, const std::string& settings);

struct SceneOrder {
  size_t job = 0;
  bool needs_probabilities = false;
  std::vector<Tile> tiles;
};

// True if it has warned of the imagery.
using ComputeTiles = std::function<bool(std::span<const Tile>, const PieceSink&)>;

// For the leader: has each rank compute its share of the tiles, and gives `on_piece` all of them in order.
// After any rank's failure to read or compute, all are ready for the next scene.
void compute_with_followers(const SceneOrder& order, int64_t channels, const ComputeTiles& compute,
                            const PieceSink& on_piece);
void end_shared_scenes();
// For a follower, until the leader ends them.
void help_with_shared_scenes(const std::function<void(const SceneOrder&, const PieceSink&)>& compute);

// Leaves the leader with all ranks' outcomes, and a follower with none.
void gather_outcomes(std::vector<ImageOutcome>& images);

}  // namespace delta::ml
