// The shards of a job array leave their pieces of one scene's map in files, and the last of them joins the pieces.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <system_error>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/fingerprint.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/system/file.h"
#include "base/wording.h"
#include "cluster/ranks/message.h"
#include "cluster/shards/pieces.h"
#include "cluster/shards/record_log.h"
#include "imagery/gdal/input_changes.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTilesFile = "tiles";
constexpr std::string_view kFolderMark = ".shards-";
constexpr const char* kUnfinished = ".tiles";

std::string part_name(int index) { return fmt::format("shard-{}", index); }

std::string next_record(RecordReader& reader) {
  std::optional<std::string> record = reader.next();
  if (record) return std::move(*record);
  throw Error(fmt::format("cannot read '{}': it is damaged or cut short", reader.path().string()),
              fmt::format("delete '{}', and run the shards again", reader.path().parent_path().string()));
}

[[noreturn]] void fail_to_keep(const fs::path& part) {
  throw Error(fmt::format("cannot write '{}': {}", part.string(), errno_text()),
              "check that the disk has space, or write to another");
}

std::string folder_prefix(const fs::path& map) {
  return map.parent_path() / fmt::format(".{}{}", map.filename().string(), kFolderMark);
}

// None if the folder is gone.
std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code gone;
  for (fs::directory_iterator entry(folder, gone), end; entry != end; entry.increment(gone))
    names.insert(entry->path().filename().string());
  return names;
}

// The folders of pieces of these maps, with one listing of each folder that they lie in.
std::vector<fs::path> folders_of_pieces(const std::vector<fs::path>& maps) {
  std::map<fs::path, std::set<std::string>> maps_by_folder;
  for (const fs::path& map : maps) {
    if (!is_bucket_url(map)) maps_by_folder[fs::absolute(map).parent_path()].insert("." + map.filename().string());
  }
  std::vector<fs::path> folders;
  for (const auto& [folder, own] : maps_by_folder) {
    for (const std::string& name : names_in(folder)) {
      const size_t mark = name.rfind(kFolderMark);
      if (mark != std::string::npos && own.contains(name.substr(0, mark))) folders.push_back(folder / name);
    }
  }
  return folders;
}

// Makes the folder, unless another shard has, and gives the tiles that it lists.
std::vector<Tile> agree_on_tiles(const fs::path& folder, const std::string& key, std::span<const Tile> own) {
  // A folder cannot be renamed onto one that holds files, so only one shard's offer is taken.
  const AtomicFile offer(folder);
  fs::remove(offer.temporary_path());
  write_file(offer.temporary_path() / kTilesFile,
             as_record(Message().put(std::vector(own.begin(), own.end())).bytes(), key));
  std::error_code taken;
  fs::rename(offer.temporary_path(), folder, taken);
  RecordReader reader(folder / kTilesFile, key);
  return Message(next_record(reader)).take<std::vector<Tile>>();
}

void write_part(const fs::path& part, const std::string& key, std::span<const Tile> tiles, const TileSource& compute) {
  const fs::path unfinished = part.string() + kUnfinished;
  // An earlier start of this shard may still be running.
  while (stays_held(unfinished)) throw_if_interrupted();
  if (fs::exists(part)) return;
  const std::unique_ptr<RecordLog> pieces = RecordLog::open(unfinished, key);
  if (!pieces) fail_to_keep(unfinished);
  size_t done = 0;
  while (done < tiles.size() && pieces->next()) ++done;
  if (done > 0)
    log::note(fmt::format("Going on after {} of this shard's {}", done, count_of(std::ssize(tiles), "tile")));
  try {
    compute(tiles.subspan(done), [&](const MapPiece& piece) {
      if (!pieces->append(encode_piece(piece))) fail_to_keep(unfinished);
    });
    imagery::check_inputs_unchanged();
  } catch (const imagery::InputChanged&) {
    pieces->file().remove();
    throw;
  }
  if (!pieces->file().sync()) fail_to_keep(unfinished);
  fs::rename(unfinished, part);
}

// Other folders hold pieces that were made with other settings. They are from an earlier try if one of their shards has
// started again. Otherwise they are this array's, and if they complete the number, no shard is left to write the map.
void check_some_are_to_come(const MapWork& work, const fs::path& own_folder, int shards) {
  const std::set<std::string> own = names_in(own_folder);
  const auto has_started = [&](const std::string& name) {
    return (own.contains(name) && !name.ends_with(kUnfinished)) || own.contains(name + kUnfinished);
  };
  std::set<std::string> unlike;
  for (const fs::path& folder : folders_of_pieces({work.map})) {
    if (folder.filename() == own_folder.filename()) continue;
    std::set<std::string> names = names_in(folder);
    names.erase(kTilesFile);
    if (std::ranges::none_of(names, has_started)) unlike.merge(names);
  }
  int64_t count = 0;
  for (int index = 0; index < shards; ++index) {
    if (!own.contains(part_name(index)) && !unlike.contains(part_name(index))) return;
    count += own.contains(part_name(index)) ? 0 : 1;
  }
  if (count == 0) return;
  throw Error(
      fmt::format("'{}' gets no map, since {} had another model, image file, option or number of shards", work.image,
                  count_of(count, "other shard")),
      fmt::format("delete '{}*', and run all shards again with one command, on the same files and not on copies",
                  folder_prefix(work.map)));
}

// Null, with a note, if some shards have yet to write their parts, or another is joining them.
std::unique_ptr<LockedFile> claim_to_join(const MapWork& work, const fs::path& folder, int shards) {
  const auto missing = [&] {
    int64_t count = 0;
    for (int index = 0; index < shards; ++index) count += fs::exists(folder / part_name(index)) ? 0 : 1;
    return count;
  };
  if (const int64_t count = missing(); count > 0 && fs::exists(folder)) {
    check_some_are_to_come(work, folder, shards);
    log::note(fmt::format("{}: this shard's tiles are done; the map is written by the last of {}", work.image,
                          count_of(count, "other shard")));
    return nullptr;
  }
  // On a file system without locks two may join the pieces at once, and they then write the same map.
  std::unique_ptr<LockedFile> claim = LockedFile::take(folder / kTilesFile);
  if (claim && missing() == 0) return claim;
  log::note(fmt::format("{}: this shard's tiles are done, and another shard writes the map", work.image));
  return nullptr;
}

}  // namespace

bool write_as_shard(const MapWork& work, Shard shard) {
  const std::string key = Fingerprint().add(work.shards_key).add(std::array{shard.count}).text();
  const fs::path folder = folder_prefix(work.map) + key;
  const std::vector<Tile> tiles = agree_on_tiles(folder, key, work.tiles);
  write_part(folder / part_name(shard.index), key, tiles_of(shard, tiles), work.compute);
  const std::unique_ptr<LockedFile> claim = claim_to_join(work, folder, shard.count);
  if (!claim) return false;
  work.write([&](const PieceSink& sink) {
    // One file is open at a time, since shards may be thousands.
    std::vector<RecordReader> parts;
    for (int index = 0; index < shard.count; ++index) parts.emplace_back(folder / part_name(index), key);
    for (size_t index = 0; index < tiles.size(); ++index) {
      throw_if_interrupted();
      sink(decode_piece(next_record(parts[index % shard.count]), tiles[index].piece, work.channels));
    }
  });
  std::error_code left;
  fs::remove_all(folder, left);
  return true;
}

void remove_idle_shard_files(const std::vector<fs::path>& maps) {
  for (const fs::path& folder : folders_of_pieces(maps)) {
    std::error_code left;
    if (std::ranges::none_of(entries_in(folder), is_held, &FolderEntry::path)) fs::remove_all(folder, left);
  }
}

}  // namespace delta::ml
