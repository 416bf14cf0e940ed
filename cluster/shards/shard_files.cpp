#include "cluster/shards/shard_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <optional>
#include <set>
#include <system_error>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/fingerprint.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "cluster/ranks/message.h"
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
  throw Error(fmt::format("cannot write '{}': {}", part.string(), std::generic_category().message(errno)),
              "check that the disk has space, or write to another");
}

// The folders of pieces of these maps, with one listing of each folder that they lie in.
std::vector<fs::path> folders_of_pieces(const std::vector<fs::path>& maps) {
  std::map<fs::path, std::set<std::string>> names_by_folder;
  for (const fs::path& map : maps) {
    if (!is_bucket_url(map)) names_by_folder[fs::absolute(map).parent_path()].insert("." + map.filename().string());
  }
  std::vector<fs::path> folders;
  for (const auto& [folder, names] : names_by_folder) {
    std::error_code unreachable;
    for (fs::directory_iterator entry(folder, unreachable), end; entry != end; entry.increment(unreachable)) {
      const std::string name = entry->path().filename().string();
      const size_t mark = name.rfind(kFolderMark);
      if (mark != std::string::npos && names.contains(name.substr(0, mark))) folders.push_back(entry->path());
    }
  }
  return folders;
}

}  // namespace

ShardFiles::ShardFiles(const fs::path& map, const std::string& stamp, Shard shard, const std::vector<Tile>& tiles)
    : map_(map),
      key_(Fingerprint().add(stamp).add(std::array{shard.count}).text()),
      folder_(map.parent_path() / fmt::format(".{}{}{}", map.filename().string(), kFolderMark, key_)),
      shard_(shard) {
  // A folder cannot be renamed onto one that holds files, so only one shard's offer is taken.
  const AtomicFile offer(folder_);
  fs::remove(offer.temporary_path());
  write_file(offer.temporary_path() / kTilesFile, as_record(Message().put(tiles).bytes(), key_));
  std::error_code taken;
  fs::rename(offer.temporary_path(), folder_, taken);
  RecordReader reader(folder_ / kTilesFile, key_);
  tiles_ = Message(next_record(reader)).take<std::vector<Tile>>();
}

fs::path ShardFiles::part(int index) const { return folder_ / part_name(index); }

void ShardFiles::write_own(const TileSource& compute) {
  const fs::path finished = part(shard_.index);
  const fs::path unfinished = finished.string() + kUnfinished;
  // An earlier start of this shard may still be running.
  while (stays_held(unfinished)) throw_if_interrupted();
  if (fs::exists(finished)) return;
  const std::unique_ptr<RecordLog> pieces = RecordLog::open(unfinished, key_);
  if (!pieces) fail_to_keep(unfinished);
  const std::vector<Tile> own = tiles_of(shard_, tiles_);
  size_t done = 0;
  while (done < own.size() && pieces->next()) ++done;
  if (done > 0) log::note(fmt::format("Going on after {} of this shard's {}", done, count_of(std::ssize(own), "tile")));
  try {
    compute(std::span(own).subspan(done), [&](const MapPiece& piece) {
      if (!pieces->append(encode_piece(piece))) fail_to_keep(unfinished);
    });
  } catch (const imagery::InputChanged&) {
    pieces->file().remove();
    throw;
  }
  if (!pieces->file().sync()) fail_to_keep(unfinished);
  fs::rename(unfinished, finished);
}

int64_t ShardFiles::missing() const {
  int64_t count = 0;
  for (int index = 0; index < shard_.count; ++index) count += fs::exists(part(index)) ? 0 : 1;
  return count;
}

// Pieces that are unlike this shard's are from an earlier try if one of their shards has started again. Otherwise they
// are this array's, and if they make up the number, no shard is left to write the map.
void ShardFiles::check_some_are_to_come(const std::string& image) const {
  const auto names_in = [](const fs::path& folder) {
    std::set<std::string> names;
    std::error_code gone;
    for (fs::directory_iterator entry(folder, gone), end; entry != end; entry.increment(gone))
      names.insert(entry->path().filename().string());
    names.erase(kTilesFile);
    return names;
  };
  const std::set<std::string> own = names_in(folder_);
  const auto has_started = [&](const std::string& name) {
    return (own.contains(name) && !name.ends_with(kUnfinished)) || own.contains(name + kUnfinished);
  };
  std::set<std::string> unlike;
  for (const fs::path& folder : folders_of_pieces({map_})) {
    if (folder.filename() == folder_.filename()) continue;
    std::set<std::string> names = names_in(folder);
    if (std::ranges::none_of(names, has_started)) unlike.merge(names);
  }
  int64_t count = 0;
  for (int index = 0; index < shard_.count; ++index) {
    if (!own.contains(part_name(index)) && !unlike.contains(part_name(index))) return;
    count += own.contains(part_name(index)) ? 0 : 1;
  }
  if (count == 0) return;
  throw Error(
      fmt::format("'{}' gets no map, since {} had another model, image file, option or number of shards", image,
                  count_of(count, "other shard")),
      fmt::format("delete '{}*', and run all shards again with one command, on the same files and not on copies",
                  (map_.parent_path() / fmt::format(".{}{}", map_.filename().string(), kFolderMark)).string()));
}

bool ShardFiles::claim_to_join(const std::string& image) {
  if (const int64_t count = missing(); count > 0 && fs::exists(folder_)) {
    check_some_are_to_come(image);
    log::note(fmt::format("{}: this shard's tiles are done; the map is written by the last of {}", image,
                          count_of(count, "other shard")));
    return false;
  }
  // On a file system without locks two may join the pieces at once, and they then write the same map.
  joining_ = LockedFile::take(folder_ / kTilesFile);
  if (joining_ && missing() == 0) return true;
  log::note(fmt::format("{}: this shard's tiles are done, and another shard writes the map", image));
  return false;
}

void ShardFiles::read_all(int64_t channels, const PieceSink& on_piece) const {
  // One file is open at a time, since shards may be thousands.
  std::vector<RecordReader> parts;
  for (int index = 0; index < shard_.count; ++index) parts.emplace_back(part(index), key_);
  for (size_t index = 0; index < tiles_.size(); ++index) {
    throw_if_interrupted();
    on_piece(decode_piece(next_record(parts[index % shard_.count]), tiles_[index].piece, channels));
  }
}

void ShardFiles::remove() const {
  std::error_code left;
  fs::remove_all(folder_, left);
}

void remove_idle_shard_files(const std::vector<fs::path>& maps) {
  for (const fs::path& folder : folders_of_pieces(maps)) {
    std::error_code left;
    if (std::ranges::none_of(entries_in(folder), is_held, &FolderEntry::path)) fs::remove_all(folder, left);
  }
}

}  // namespace delta::ml
