// Goes on from the tiles that a killed run has finished.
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
#include "cluster/shards/pieces.h"
#include "cluster/shards/record_log.h"
#include "imagery/gdal/input_changes.h"
#include "imagery/rasters/classes.h"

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
  const uintmax_t free_bytes = fs::space(log.path(), unknown).available;
  return unknown || free_bytes > static_cast<uintmax_t>(log.bytes() + 3 * more_bytes);
}

// Gives the sink the pieces that the log holds, and says how many they are.
size_t replay(RecordLog& log, const MapWork& work, const PieceSink& sink) {
  const bool is_brief = work.detail == Detail::winning_probability;
  size_t done = 0;
  while (done < work.tiles.size()) {
    throw_if_interrupted();
    std::optional<std::string> record = log.next();
    if (!record) break;
    MapPiece piece = decode_piece(std::move(*record), work.tiles[done++].piece, is_brief ? 1 : work.channels);
    if (is_brief) spread_winners(piece, work.channels);
    sink(piece);
  }
  if (done > 0) {
    log::note(fmt::format("{}: going on after {} of {}, which an earlier run finished", work.image,
                          format_count(static_cast<int64_t>(done)), count_of(std::ssize(work.tiles), "tile")));
  }
  return done;
}

bool append(RecordLog& log, const MapWork& work, const MapPiece& piece) {
  const std::string record = work.detail == Detail::winning_probability
                                 ? encode_piece(with_winners_only(piece, work.channels))
                                 : encode_piece(piece);
  if (leaves_room(log, std::ssize(record)) && log.append(record)) return true;
  log::note("The disk has no room to keep the finished tiles, so this image would start again after an interrupt");
  return false;
}

}  // namespace

void write_resumably(const MapWork& work) {
  std::unique_ptr<RecordLog> kept;
  if (work.tiles.size() != 1 || work.keeps_tiles) {
    kept = RecordLog::open(log_beside(work.map, kEnding),
                           Fingerprint().add(work.resume_key).add(work.tiles).add(std::array{work.detail}).text());
  }
  const auto discard = [&] {
    if (kept) std::exchange(kept, nullptr)->file().remove();
  };
  const auto is_blank = [&] { return kept && size_of_file(kept->path()) == 0; };
  try {
    work.write([&](const PieceSink& sink) {
      const size_t done = kept ? replay(*kept, work, sink) : 0;
      if (done == work.tiles.size()) return;
      work.compute(work.tiles.subspan(done), [&](const MapPiece& piece) {
        if (kept && !append(*kept, work, piece)) discard();
        sink(piece);
      });
    });
  } catch (const imagery::InputChanged&) {
    discard();
    throw;
  } catch (const Error&) {
    if (kept && kept->bytes_read() == 0) discard();
    throw;
  } catch (const Interrupted&) {
    if (kept && kept->bytes() > 0) log::note("The finished tiles are kept, and the same command goes on from them.");
    if (is_blank()) discard();
    throw;
  } catch (...) {
    if (is_blank()) discard();
    throw;
  }
  if (!work.keeps_tiles || is_blank()) discard();
}

void remove_tile_log(const fs::path& map) { remove_idle_log(log_beside(map, kEnding)); }

}  // namespace delta::ml
