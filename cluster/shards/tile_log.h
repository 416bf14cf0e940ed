// Keeps one scene's finished tiles on disk. After a kill they are handed over again in the same order, so every output
// comes out as if nothing had happened.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "cluster/shards/record_log.h"
#include "cluster/shards/shared_scene.h"

namespace delta::ml {

// How much of the network's outputs a job needs.
enum class Detail { classes, winning_probability, all_outputs };

// The work does not depend on it: where it cannot be written, or the disk fills up, it is given up.
class TileLog {
 public:
  // `key` names all else that the pieces depend on.
  TileLog(const std::filesystem::path& map, const std::string& key, std::span<const Tile> tiles, Detail detail,
          int64_t channels);
  // The file stays, unless it holds nothing.
  ~TileLog();
  TileLog(const TileLog&) = delete;
  TileLog& operator=(const TileLog&) = delete;

  // Gives `on_piece` all pieces in order: those that an earlier run has finished, and then the rest from `source`.
  void hand_over(const std::filesystem::path& image, const TileSource& source, const PieceSink& on_piece);
  bool has_earlier_work() const { return replayed_ > 0; }
  bool is_empty() const { return !log_ || log_->bytes() == 0; }
  void remove();

 private:
  void replay(const PieceSink& on_piece);
  void add(const MapPiece& piece);

  std::unique_ptr<RecordLog> log_;
  std::span<const Tile> tiles_;
  Detail detail_;
  int64_t channels_;
  size_t replayed_ = 0;
};

// Unless a live run holds it.
void remove_tile_log(const std::filesystem::path& map);

}  // namespace delta::ml
