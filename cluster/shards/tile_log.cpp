#include "cluster/shards/tile_log.h"

#include <fmt/core.h>

#include <array>
#include <limits>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "base/files/places.h"
#include "base/fingerprint.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr const char* kEnding = ".tiles";

MapPiece with_winners_only(const MapPiece& piece, int64_t channels) {
  MapPiece brief{piece.window, std::vector<float>(piece.classes.size()), piece.classes};
  for (size_t pixel = 0; pixel < piece.classes.size(); ++pixel) {
    if (piece.classes[pixel] == imagery::kNoClass) continue;
    brief.probabilities[pixel] = piece.probabilities[pixel * channels + piece.classes[pixel]];
  }
  return brief;
}

void spread_winners(MapPiece& piece, int64_t channels) {
  std::vector<float> outputs(piece.classes.size() * channels, std::numeric_limits<float>::quiet_NaN());
  for (size_t pixel = 0; pixel < piece.classes.size(); ++pixel) {
    if (piece.classes[pixel] == imagery::kNoClass) continue;
    outputs[pixel * channels + piece.classes[pixel]] = piece.probabilities[pixel];
  }
  piece.probabilities = std::move(outputs);
}

// The outputs may yet need about as much again.
bool leaves_room(RecordLog& log, int64_t more_bytes) {
  std::error_code unknown;
  const uintmax_t free_bytes = fs::space(log.file().path(), unknown).available;
  return unknown || free_bytes > static_cast<uintmax_t>(log.bytes() + 3 * more_bytes);
}

}  // namespace

TileLog::TileLog(const fs::path& map, const std::string& key, std::span<const Tile> tiles, Detail detail,
                 int64_t channels)
    : log_(RecordLog::open(log_beside(map, kEnding), Fingerprint().add(key).add(tiles).add(std::array{detail}).text())),
      tiles_(tiles),
      detail_(detail),
      channels_(channels) {}

TileLog::~TileLog() {
  if (log_ && size_of_file(log_->file().path()) == 0) remove();
}

void TileLog::hand_over(const fs::path& image, const TileSource& source, const PieceSink& on_piece) {
  replay(on_piece);
  if (has_earlier_work()) {
    log::note(fmt::format("{}: going on after {} of {}, which an earlier run finished", image.filename().string(),
                          format_count(static_cast<int64_t>(replayed_)), count_of(std::ssize(tiles_), "tile")));
  }
  if (replayed_ == tiles_.size()) return;
  source(tiles_.subspan(replayed_), [&](const MapPiece& piece) {
    add(piece);
    on_piece(piece);
  });
}

void TileLog::replay(const PieceSink& on_piece) {
  const bool is_brief = detail_ == Detail::winning_probability;
  while (log_ && replayed_ < tiles_.size()) {
    throw_if_interrupted();
    std::optional<std::string> record = log_->next();
    if (!record) return;
    MapPiece piece = decode_piece(std::move(*record), tiles_[replayed_++].piece, is_brief ? 1 : channels_);
    if (is_brief) spread_winners(piece, channels_);
    on_piece(piece);
  }
}

void TileLog::add(const MapPiece& piece) {
  if (!log_) return;
  const std::string record =
      detail_ == Detail::winning_probability ? encode_piece(with_winners_only(piece, channels_)) : encode_piece(piece);
  if (leaves_room(*log_, std::ssize(record)) && log_->append(record)) return;
  log::note("The disk has no room to keep the finished tiles, so this image would start again after an interrupt");
  remove();
}

void TileLog::remove() {
  if (log_) log_->file().remove();
  log_.reset();
}

void remove_tile_log(const fs::path& map) { remove_idle_log(log_beside(map, kEnding)); }

}  // namespace delta::ml
