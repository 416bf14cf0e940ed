#include "cluster/shards/pieces.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "cluster/ranks/message.h"
#include "imagery/rasters/classes.h"

namespace delta::ml {
namespace {

// Seven bits to a byte, the lowest first. The high bit says that more follow.
void put_number(uint64_t number, std::string& bytes) {
  for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
  bytes += static_cast<char>(number);
}

uint64_t take_number(std::string_view& bytes) {
  uint64_t number = 0;
  for (int shift = 0; !bytes.empty() && shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= static_cast<uint64_t>(byte & 127) << shift;
    if (byte < 128) break;
  }
  return number;
}

// Each run of one class as its index and its length. Every tile goes through this, and DEFLATE would take as long as a
// small network.
std::string encode_runs(const std::vector<int32_t>& classes) {
  std::string bytes;
  for (auto start = classes.begin(); start != classes.end();) {
    const auto end = std::find_if(start, classes.end(), [first = *start](int32_t index) { return index != first; });
    put_number(*start - imagery::kNoClass, bytes);
    put_number(end - start, bytes);
    start = end;
  }
  return bytes;
}

std::vector<int32_t> decode_runs(std::string_view bytes, size_t most_pixels) {
  std::vector<int32_t> classes;
  classes.reserve(bytes.empty() ? 0 : most_pixels);
  while (!bytes.empty()) {
    const auto index = static_cast<int32_t>(take_number(bytes) + imagery::kNoClass);
    classes.insert(classes.end(), std::min<size_t>(take_number(bytes), most_pixels - classes.size()), index);
  }
  return classes;
}

}  // namespace

std::string encode_piece(const MapPiece& piece) {
  return std::move(Message().put(piece.window).put(encode_runs(piece.classes)).put(piece.probabilities).bytes());
}

MapPiece decode_piece(std::string bytes, const imagery::Window& window, int64_t channels) {
  Message message(std::move(bytes));
  MapPiece piece{message.take<imagery::Window>()};
  piece.classes = decode_runs(message.take<std::string>(), window.area());
  piece.probabilities = message.take<std::vector<float>>();
  const bool is_whole = piece.window == window &&
                        (piece.probabilities.empty() || std::ssize(piece.probabilities) == window.area() * channels) &&
                        (piece.classes.empty() || std::ssize(piece.classes) == window.area());
  if (!is_whole) throw Error("a piece of the map is damaged");
  return piece;
}

}  // namespace delta::ml
