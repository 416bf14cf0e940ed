#include "imagery/maps/cog_assembly.h"

#include <fmt/core.h>

#include <bit>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/files/places.h"
#include "base/interrupt.h"
#include "imagery/gdal/gdal_api.h"

namespace delta::imagery {
namespace {

// Not every reader copes with missing tiles, so they are left out only where writing them would take long.
constexpr int64_t kMostDensePixels = 1'000'000'000;
constexpr size_t kBytesInWrite = 4 << 20;

static_assert(std::endian::native == std::endian::little, "numbers are copied as they lie in memory");

// GDAL's callback, which gives 0 to stop the work.
int continue_unless_interrupted(double, const char*, void*) { return interrupt_requested() ? 0 : 1; }

void write_headers(const fs::path& blank, int levels, const AtomicFile& file) {
  const NoSidecars no_sidecars;
  const CPLConfigOptionSetter sparse("SPARSE_OK_OVERVIEW", "YES", false);
  const CPLConfigOptionSetter byte_order("GDAL_TIFF_ENDIANNESS", "LITTLE", false);
  const std::string side = std::to_string(TileStore::kSide);
  const CPLConfigOptionSetter overview_side("GDAL_TIFF_OVR_BLOCKSIZE", side.c_str(), false);
  // People set these for gdaladdo, and GDAL would describe our tiles by them.
  const CPLConfigOptionSetter fixed[] = {
      {"COMPRESS_OVERVIEW", "DEFLATE", false}, {"PREDICTOR_OVERVIEW", "1", false}, {"PHOTOMETRIC_OVERVIEW", "", false},
      {"INTERLEAVE_OVERVIEW", "", false},      {"USE_RRD", "NO", false},           {"TIFF_USE_OVR", "NO", false}};
  const GdalFailures failures;
  GdalDataset source(GDALOpenEx(blank.c_str(), GDAL_OF_RASTER | GDAL_OF_UPDATE, nullptr, nullptr, nullptr));
  failures.check_write(source != nullptr, file.target());
  std::vector<int> factors;
  for (int level = 1; level < levels; ++level) factors.push_back(1 << level);
  failures.check_write(factors.empty() || GDALBuildOverviews(source.get(), "NONE", levels - 1, factors.data(), 0,
                                                             nullptr, nullptr, nullptr) == CE_None,
                       file.target());
  const std::string columns = "BLOCKXSIZE=" + side;
  const std::string rows = "BLOCKYSIZE=" + side;
  // This is how the COG driver writes. That one first loads its tiling schemes, which takes a tenth of a short run.
  const char* const options[] = {
      "COPY_SRC_OVERVIEWS=YES", "TILED=YES",      columns.c_str(), rows.c_str(), "COMPRESS=DEFLATE",
      "BIGTIFF=IF_SAFER",       "SPARSE_OK=TRUE", "NUM_THREADS=1", nullptr};
  GdalDataset copy(GDALCreateCopy(GDALGetDriverByName("GTiff"), file.temporary_path().c_str(), source.get(), 0, options,
                                  continue_unless_interrupted, nullptr));
  const bool created = copy != nullptr;
  copy.reset();
  source.reset();
  throw_if_interrupted();
  failures.check_write(created, file.target());
}

// The directories of a TIFF 6.0 or BigTIFF file: one for each level, the map's first.
class Directories {
 public:
  explicit Directories(std::string bytes) : bytes_(std::move(bytes)), word_(number(2, 2) == kBigTiff ? 8 : 4) {
    const uint64_t count_bytes = word_ == 8 ? 8 : 2;
    const uint64_t entry_bytes = 4 + 2 * word_;
    for (uint64_t start = number(word_, word_); start != 0;) {
      const uint64_t end = start + count_bytes + number(start, count_bytes) * entry_bytes;
      Level& level = levels_.emplace_back();
      for (uint64_t entry = start + count_bytes; entry < end; entry += entry_bytes) {
        if (number(entry, 2) == kTileOffsets) level.offsets = array_of(entry);
        if (number(entry, 2) == kTileByteCounts) level.lengths = array_of(entry);
        const uint64_t short_value = number(entry + 4 + word_, 2);
        if (number(entry, 2) == kCompression) is_plain_deflate_ = is_plain_deflate_ && short_value == kDeflate;
        if (number(entry, 2) == kPredictor) is_plain_deflate_ = is_plain_deflate_ && short_value == 1;
      }
      start = number(end, word_);
    }
  }

  const std::string& bytes() const { return bytes_; }

  bool match(const TileStore& store) const {
    for (int level = 0; level < std::ssize(levels_); ++level) {
      if (levels_[level].offsets.count != static_cast<uint64_t>(store.tiles_in(level).area())) return false;
    }
    return is_plain_deflate_ && std::ssize(levels_) == store.levels();
  }

  void enter_tile(int level, uint64_t index, uint64_t offset, uint64_t length) {
    set(levels_[level].offsets, index, offset);
    set(levels_[level].lengths, index, length);
  }

 private:
  static constexpr uint64_t kBigTiff = 43;
  static constexpr uint64_t kCompression = 259;
  static constexpr uint64_t kDeflate = 8;
  static constexpr uint64_t kPredictor = 317;
  static constexpr uint64_t kTileOffsets = 324;
  static constexpr uint64_t kTileByteCounts = 325;
  static constexpr uint64_t kShort = 3;
  static constexpr uint64_t kLong = 4;

  struct Array {
    uint64_t start = 0;
    uint64_t count = 0;
    uint64_t width = 0;
  };
  struct Level {
    Array offsets;
    Array lengths;
  };

  uint64_t number(uint64_t at, uint64_t width) const {
    DELTA_ASSERT(at + width <= bytes_.size());
    uint64_t value = 0;
    std::memcpy(&value, &bytes_[at], width);
    return value;
  }

  // An entry is a tag, a type, a count, and then the values if they fit a word, or else their place.
  Array array_of(uint64_t entry) const {
    const uint64_t type = number(entry + 2, 2);
    Array array{entry + 4 + word_, number(entry + 4, word_), type == kShort ? 2U : type == kLong ? 4U : 8U};
    if (array.count * array.width > word_) array.start = number(array.start, word_);
    DELTA_ASSERT(array.start > 0 && array.start + array.count * array.width <= bytes_.size());
    return array;
  }

  void set(const Array& array, uint64_t index, uint64_t value) {
    DELTA_ASSERT(index < array.count && (array.width == 8 || value >> 8 * array.width == 0));
    std::memcpy(&bytes_[array.start + index * array.width], &value, array.width);
  }

  std::string bytes_;
  bool is_plain_deflate_ = true;
  uint64_t word_;  // the bytes of an offset
  std::vector<Level> levels_;
};

// As the headers promise: the smallest level first, row by row, each tile led by its length and followed by its last
// four bytes again.
void append_tiles(const TileStore& store, Directories& directories, AtomicFile& file) {
  const std::string blank = store.size().area() > kMostDensePixels ? "" : TileStore::compress(store.blank_tile());
  uint64_t written = directories.bytes().size();
  std::string waiting;
  for (int level = store.levels() - 1; level >= 0; --level) {
    const Size tiles = store.tiles_in(level);
    for (int64_t index = 0; index < tiles.area(); ++index) {
      throw_if_interrupted();
      std::string tile = store.get_compressed({level, index / tiles.columns, index % tiles.columns});
      if (tile.empty()) tile = blank;
      if (tile.empty()) continue;
      const auto length = static_cast<uint32_t>(tile.size());
      waiting.append(reinterpret_cast<const char*>(&length), sizeof length);
      directories.enter_tile(level, index, written + waiting.size(), length);
      waiting.append(tile).append(tile, tile.size() - 4);
      if (waiting.size() < kBytesInWrite) continue;
      file.append(waiting);
      written += waiting.size();
      waiting.clear();
    }
  }
  file.append(waiting);
}

}  // namespace

void assemble_cog(const fs::path& blank, const TileStore& store, AtomicFile& file) {
  write_headers(blank, store.levels(), file);
  Directories directories(read_file(file.temporary_path()));
  DELTA_ASSERT(directories.match(store));
  append_tiles(store, directories, file);
  std::fstream start(file.temporary_path(), std::ios::binary | std::ios::in | std::ios::out);
  start.write(directories.bytes().data(), std::ssize(directories.bytes()));
  start.close();
  if (start) return;
  throw Error(fmt::format("cannot write '{}': its headers could not be completed", file.target().string()),
              "check that the disk has space, or write to another");
}

}  // namespace delta::imagery
