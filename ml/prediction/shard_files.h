// Where the shards of a job array leave their pieces of one scene's map, until the last of them joins them.
#pragma once

#include <filesystem>

#include "ml/prediction/shared_scene.h"

namespace delta::ml {

class ShardFiles {
 public:
  // `stamp` names all that the pieces depend on. The first shard's `tiles` hold for all, whatever their memory.
  ShardFiles(const std::filesystem::path& map, const std::string& stamp, Shard shard, const std::vector<Tile>& tiles);
  ~ShardFiles();
  ShardFiles(const ShardFiles&) = delete;
  ShardFiles& operator=(const ShardFiles&) = delete;

  const std::vector<Tile>& tiles() const { return tiles_; }

  // Unless this shard's pieces are there already, has `compute` hand them over in order.
  void write_own(const std::function<void(const PieceSink&)>& compute);
  // False, with a note about `image`, if some shards have yet to write theirs, or another is joining them.
  bool claim_to_join(const std::string& image);
  void read_all(int64_t channels, const PieceSink& on_piece) const;
  void remove() const;

 private:
  std::filesystem::path part(int index) const;
  int64_t missing() const;
  // All folders of pieces of this map, this one included.
  std::vector<std::filesystem::path> rivals() const;

  std::filesystem::path folder_;
  Shard shard_;
  std::vector<Tile> tiles_;
  int lock_ = -1;
};

}  // namespace delta::ml
