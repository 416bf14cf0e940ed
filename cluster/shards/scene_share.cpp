#include "cluster/shards/scene_share.h"

#include "base/files/places.h"
#include "cluster/ranks/cluster.h"
#include "cluster/shards/rank_share.h"
#include "cluster/shards/shard_files.h"
#include "cluster/shards/tile_log.h"

namespace delta::ml {

bool SceneShare::has(size_t scene) const { return scene < whole ? shard.has(scene) : !is_follower(); }

bool SceneShare::make_map(size_t scene, const MapWork& work) const {
  if (scene >= whole && !cluster()) return write_as_shard(work, shard);
  MapWork own = work;
  if (scene >= whole) own.compute = with_followers(scene, work);
  write_resumably(own);
  return true;
}

SceneShare share_among_shards(Shard shard, size_t scenes, const std::filesystem::path& first_map) {
  return {shard, scenes < static_cast<size_t>(shard.count) && !is_bucket_url(first_map) ? 0 : scenes};
}

SceneShare share_among_ranks(size_t scenes, bool leader_sees_all) {
  const Shard rank = own_rank();
  return {rank, leader_sees_all ? 0 : scenes / rank.count * rank.count};
}

}  // namespace delta::ml
