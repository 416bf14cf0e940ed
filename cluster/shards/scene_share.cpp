#include "cluster/shards/scene_share.h"

#include "base/files/places.h"
#include "cluster/ranks/cluster.h"
#include "cluster/shards/pieces.h"
#include "cluster/shards/rank_share.h"

namespace delta::ml {

std::vector<size_t> SceneShare::own_scenes() const {
  std::vector<size_t> own;
  for (size_t scene = 0; scene < scenes; ++scene) {
    if (scene < whole ? shard.has(scene) : !is_follower()) own.push_back(scene);
  }
  return own;
}

bool SceneShare::make_map(size_t scene, const MapWork& work) const {
  if (scene >= whole && !cluster()) return write_as_shard(work, shard);
  MapWork own = work;
  if (scene >= whole) own.compute = std::bind_front(compute_with_followers, scene, std::cref(work));
  write_resumably(own);
  return true;
}

SceneShare share_among_shards(Shard shard, size_t scenes, const std::filesystem::path& first_map) {
  return {shard, scenes, scenes < static_cast<size_t>(shard.count) && !is_bucket_url(first_map) ? 0 : scenes};
}

SceneShare share_among_ranks(size_t scenes, bool leader_sees_all) {
  const Shard rank = own_rank();
  return {rank, scenes, leader_sees_all ? 0 : scenes / rank.count * rank.count};
}

void remove_unfinished_work(const std::vector<std::filesystem::path>& maps) {
  for (const std::filesystem::path& map : maps) remove_tile_log(map);
  remove_idle_shard_files(maps);
}

}  // namespace delta::ml
