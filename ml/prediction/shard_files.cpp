#include "ml/prediction/shard_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <fstream>
#include <random>

#include "base/atomic_file.h"
#include "base/fingerprint.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "ml/cluster/message.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTilesFile = "tiles";

// Each record has its length and its fingerprint before it.
std::string framed(const std::string& bytes) {
  Message record;
  record.put(Fingerprint().add(bytes).text()).put(bytes);
  return std::move(Message().put(record.bytes()).bytes());
}

// Moves `place` past it.
std::string read_record(const fs::path& path, std::streamoff& place) {
  try {
    std::ifstream file(path, std::ios::binary);
    size_t length = 0;
    if (!file.seekg(place).read(reinterpret_cast<char*>(&length), sizeof(length))) throw Error("it is cut short");
    Message record(std::string(std::min<size_t>(length, fs::file_size(path)), '\0'));
    if (!file.read(record.bytes().data(), std::ssize(record.bytes()))) throw Error("it is cut short");
    place = file.tellg();
    const auto fingerprint = record.take<std::string>();
    auto bytes = record.take<std::string>();
    if (Fingerprint().add(bytes).text() != fingerprint) throw Error("its checksum does not match");
    return bytes;
  } catch (const Error& error) {
    throw Error(fmt::format("cannot read '{}': {}", path.string(), error.what()),
                fmt::format("delete '{}', and run the shards again", path.parent_path().string()));
  }
}

}  // namespace

ShardFiles::ShardFiles(const fs::path& map, const std::string& stamp, Shard shard, const std::vector<Tile>& tiles)
    : folder_(map.parent_path() / fmt::format(".{}.shards-{}", map.filename().string(),
                                              Fingerprint().add(stamp).add(std::to_string(shard.count)).text())),
      shard_(shard) {
  // A folder cannot be renamed onto one that holds files, so only one shard's offer is taken.
  const fs::path offer = fmt::format("{}.{:08x}", folder_.string(), std::random_device()());
  write_file(offer / kTilesFile, framed(Message().put(tiles).bytes()));
  std::error_code taken;
  fs::rename(offer, folder_, taken);
  fs::remove_all(offer, taken);
  std::streamoff start = 0;
  tiles_ = Message(read_record(folder_ / kTilesFile, start)).take<std::vector<Tile>>();
}

ShardFiles::~ShardFiles() {
  if (lock_ >= 0) close(lock_);
}

fs::path ShardFiles::part(int index) const { return folder_ / fmt::format("shard-{}", index); }

void ShardFiles::write_own(const std::function<void(const PieceSink&)>& compute) {
  if (fs::exists(part(shard_.index))) return;
  AtomicFile file(part(shard_.index));
  compute([&](const MapPiece& piece) { file.append(framed(encode_piece(piece))); });
  file.commit();
}

int64_t ShardFiles::missing() const {
  int64_t count = 0;
  for (int index = 0; index < shard_.count; ++index) count += fs::exists(part(index)) ? 0 : 1;
  return count;
}

std::vector<fs::path> ShardFiles::rivals() const {
  const std::string own = folder_.filename().string();
  std::vector<fs::path> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator(fs::absolute(folder_).parent_path())) {
    const std::string name = entry.path().filename().string();
    if (name.size() == own.size() && name.starts_with(own.substr(0, own.rfind('-') + 1)))
      folders.push_back(entry.path());
  }
  return folders;
}

bool ShardFiles::claim_to_join(const std::string& image) {
  if (const int64_t count = missing(); count > 0 && fs::exists(folder_)) {
    log::note(fmt::format("{}: this shard's tiles are done; the map is written by the last of {}", image,
                          count_of(count, "other shard")));
    if (rivals().size() > 1) {
      log::warning(fmt::format("other shards of '{}' had another model, image file, option or number of shards, and "
                               "will not be joined with this one",
                               image),
                   "unless they are left from an earlier try, run all shards again with one command and the same "
                   "files, not copies");
    }
    return false;
  }
  // On a file system without locks two may join the pieces at once, and they then write the same map.
  lock_ = open((folder_ / kTilesFile).c_str(), O_RDWR | O_CLOEXEC);
  if (lock_ >= 0 && (flock(lock_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) && missing() == 0) return true;
  log::note(fmt::format("{}: this shard's tiles are done, and another shard writes the map", image));
  return false;
}

void ShardFiles::read_all(int64_t channels, const PieceSink& on_piece) const {
  // One file is open at a time, since shards may be thousands.
  std::vector<std::streamoff> places(shard_.count);
  for (size_t index = 0; index < tiles_.size(); ++index) {
    throw_if_interrupted();
    const auto owner = static_cast<int>(index % shard_.count);
    on_piece(decode_piece(read_record(part(owner), places[owner]), tiles_[index].piece, channels));
  }
}

void ShardFiles::remove() const {
  std::error_code left;
  for (const fs::path& folder : rivals()) fs::remove_all(folder, left);
}

}  // namespace delta::ml
