// The shards of a job array leave their pieces of one scene's map in files, and the last of them joins the pieces.
#pragma once

#include <filesystem>
#include <vector>

#include "cluster/shards/map_work.h"

namespace delta::ml {

// Computes those of this shard's tiles that are not there yet. False, with a note, if another shard writes the map.
// The first shard's tiles hold for all, whatever their memory.
bool write_as_shard(const MapWork& work, Shard shard);

// Removes the pieces of maps that have been written, unless a shard is at work on them.
void remove_idle_shard_files(const std::vector<std::filesystem::path>& maps);

}  // namespace delta::ml
