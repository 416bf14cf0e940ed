// Where the shards of a job array leave their pieces of one scene's map, until the last of them joins them.
#pragma once

#include <filesystem>
#include <memory>

#include "base/system/locked_file.h"
#include "cluster/shards/shared_scene.h"

namespace delta::ml {

class ShardFiles {
 public:
  // `stamp` names all that the pieces depend on. The first shard's `tiles` hold for all, whatever their memory.
  ShardFiles(const std::filesystem::path& map, const std::string& stamp, Shard shard, const std::vector<Tile>& tiles);

  // Asks `compute` for those of this shard's tiles that are not there yet.
  void write_own(const TileSource& compute);
  // False, with a note about `image`, if some shards have yet to write theirs, or another is joining them.
  // Throws if all have written theirs, but not from the same model, image and options.
  bool claim_to_join(const std::string& image);
  void read_all(int64_t channels, const PieceSink& on_piece) const;
  // Once the map is in place.
  void remove() const;

 private:
  std::filesystem::path part(int index) const;
  int64_t missing() const;
  void check_some_are_to_come(const std::string& image) const;

  std::filesystem::path map_;
  std::string key_;
  std::filesystem::path folder_;
  Shard shard_;
  std::vector<Tile> tiles_;
  std::unique_ptr<LockedFile> joining_;
};

// Removes the pieces of maps that have been written, unless a shard is at work on them.
void remove_idle_shard_files(const std::vector<std::filesystem::path>& maps);

}  // namespace delta::ml
