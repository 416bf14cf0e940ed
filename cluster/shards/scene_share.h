// Who maps which scene of a batch, and who computes which of its tiles: one process, a shard, a rank, or the run that
// follows a killed one.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "ml/prediction/work_share.h"

namespace delta::ml {

// How much of the network's outputs the map's files need.
enum class Detail { classes, winning_probability, all_outputs };

// Gives the sink the pieces of these tiles, in order.
using TileSource = std::function<void(std::span<const Tile>, const PieceSink&)>;
// Gives the sink all pieces of a map, in order.
using MapSource = std::function<void(const PieceSink&)>;

struct MapWork {
  std::string image;          // its name in messages
  std::filesystem::path map;  // unfinished work is kept beside it
  std::span<const Tile> tiles;
  int64_t channels = 0;
  Detail detail = Detail::all_outputs;
  // Each names all that the pieces depend on: the first among shards, and the second from a killed run to the next.
  std::string shards_key;
  std::string resume_key;
  bool keeps_tiles = false;  // even once the map is written, as its pieces would be needed again after a kill
  TileSource compute;
  std::function<void(const MapSource&)> write;  // makes all of the map's files
};

// An output could not be written, which would happen to the next image's too.
class WriteFailure : public Error {
 public:
  explicit WriteFailure(const Error& cause) : Error(cause) {}
};

struct SceneShare {
  Shard shard;
  size_t scenes = 0;
  size_t whole = 0;  // So many scenes, from the first, are taken whole and in turn. The rest have their tiles shared.

  // Those whose maps this process writes, or may be the shard that does.
  std::vector<size_t> own_scenes() const;
  // False if it is left to another shard to write the map.
  bool make_map(size_t scene, const MapWork& work) const;
};

// With fewer scenes than shards, they share each one's tiles, unless the maps go to a bucket.
SceneShare share_among_shards(Shard shard, size_t scenes, const std::filesystem::path& first_map);
// Ranks share the tiles of the scenes that do not go round, or of all if the leader must see every piece.
SceneShare share_among_ranks(size_t scenes, bool leader_sees_all);

// Removes what killed runs and shards have left beside maps that are now written, unless a live run holds it.
void remove_unfinished_work(const std::vector<std::filesystem::path>& maps);

}  // namespace delta::ml
