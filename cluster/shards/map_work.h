// One scene's map, as work that can be shared out or resumed, and its pieces as bytes.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>

#include "base/error.h"
#include "ml/prediction/map_piece.h"
#include "ml/prediction/work_share.h"

namespace delta::ml {

// How much of the network's outputs the map's files need.
enum class Detail { classes, winning_probability, all_outputs };

// Gives the sink the pieces of these tiles, in order. True if it has warned of the imagery.
using TileSource = std::function<bool(std::span<const Tile>, const PieceSink&)>;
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

std::string encode_piece(const MapPiece& piece);
// Throws Error unless the bytes are a piece of this window.
MapPiece decode_piece(std::string bytes, const imagery::Window& window, int64_t channels);

}  // namespace delta::ml
