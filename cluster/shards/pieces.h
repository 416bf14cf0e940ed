// The ways in which pieces of a map leave a process. For this folder's sources only.
#pragma once

#include "cluster/shards/scene_share.h"

namespace delta::ml {

std::string encode_piece(const MapPiece& piece);
// Throws Error unless the bytes are a piece of this window.
MapPiece decode_piece(std::string bytes, const imagery::Window& window, int64_t channels);

// Keeps the finished tiles in a log, where that can be written. After a kill they are handed over again in the same
// order, so every output comes out as if nothing had happened.
void write_resumably(const MapWork& work);
void remove_tile_log(const std::filesystem::path& map);

// Leaves this shard's pieces in a file, and joins all if it is the last; otherwise false, with a note. The first
// shard's tiles hold for all, whatever their memory.
bool write_as_shard(const MapWork& work, Shard shard);
void remove_idle_shard_files(const std::vector<std::filesystem::path>& maps);

// For the leader: has each rank compute its share of `tiles`, as a TileSource. After any rank's failure to read or
// compute, all are ready for the next scene.
void compute_with_followers(size_t scene, const MapWork& work, std::span<const Tile> tiles, const PieceSink& on_piece);

}  // namespace delta::ml
