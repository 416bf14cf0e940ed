#include "ml/prediction/shared_scene.h"

#include <zlib.h>

#include "ml/cluster/message.h"

namespace delta::ml {

std::vector<Tile> tiles_of(Shard shard, std::span<const Tile> tiles, size_t before) {
  std::vector<Tile> own;
  for (size_t index = 0; index < tiles.size(); ++index) {
    if (shard.has(before + index)) own.push_back(tiles[index]);
  }
  return own;
}

// Classes shrink to a hundredth. Probabilities would hardly shrink at all.
std::string encode_piece(const MapPiece& piece) {
  const uLong bytes = piece.classes.size() * sizeof(int32_t);
  uLongf size = bytes == 0 ? 0 : compressBound(bytes);
  std::vector<Bytef> classes(size);
  DELTA_ASSERT(bytes == 0 || compress2(classes.data(), &size, reinterpret_cast<const Bytef*>(piece.classes.data()),
                                       bytes, Z_BEST_SPEED) == Z_OK);
  classes.resize(size);
  return std::move(Message().put(piece.window).put(classes).put(piece.probabilities).bytes());
}

MapPiece decode_piece(std::string bytes, const imagery::Window& window, int64_t channels) {
  Message message(std::move(bytes));
  MapPiece piece{message.take<imagery::Window>()};
  const auto classes = message.take<std::vector<Bytef>>();
  piece.probabilities = message.take<std::vector<float>>();
  piece.classes.resize(classes.empty() ? 0 : window.area());
  uLongf size = piece.classes.size() * sizeof(int32_t);
  const bool is_whole = piece.window == window &&
                        (piece.probabilities.empty() || std::ssize(piece.probabilities) == window.area() * channels) &&
                        (classes.empty() || uncompress(reinterpret_cast<Bytef*>(piece.classes.data()), &size,
                                                       classes.data(), classes.size()) == Z_OK);
  if (!is_whole) throw Error("a piece of the map is damaged");
  return piece;
}

}  // namespace delta::ml
