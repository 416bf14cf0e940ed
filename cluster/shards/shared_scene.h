// One scene's tiles, shared among ranks or shards. Each computes every Nth, and one of them writes the map.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cluster/shards/shard.h"
#include "ml/prediction/predictor.h"

namespace delta::ml {

// `before` counts the tiles of earlier scenes, so that scenes of one tile are shared out too.
std::vector<Tile> tiles_of(Shard shard, std::span<const Tile> tiles, size_t before = 0);

using PieceSink = std::function<void(const MapPiece&)>;
// Gives the sink the pieces of these tiles, in order.
using TileSource = std::function<void(std::span<const Tile>, const PieceSink&)>;

std::string encode_piece(const MapPiece& piece);
// Throws Error unless the bytes are a piece of this window.
MapPiece decode_piece(std::string bytes, const imagery::Window& window, int64_t channels);

}  // namespace delta::ml
