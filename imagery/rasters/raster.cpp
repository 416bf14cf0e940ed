#include "imagery/rasters/raster.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/files/buckets.h"
#include "base/interrupt.h"
#include "base/rounding.h"
#include "base/shared_work.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/grids/window_index.h"
#include "imagery/rasters/as_displayed.h"
#include "imagery/rasters/gdal_reading.h"
#include "imagery/rasters/tiff_decoder.h"

namespace delta::imagery {
namespace {

constexpr int64_t kBlockSide = 256;
constexpr int64_t kUnitBytes = 8 << 20;
// A unit that the file makes larger than this is cut into blocks, and these go to disk when they leave the cache.
constexpr int64_t kLargeUnitBytes = 16 << 20;
constexpr int64_t kWidePixelBytes = 128;
constexpr int64_t kMostBytesAtOnce = 512 << 20;
// Each is in memory twice while it is cut into blocks. So many still decode some 150 megapixels a second.
constexpr size_t kMostStripesAtOnce = 8;

PixelType common_type(const RasterInfo& info, const std::vector<int>& bands) {
  if (bands.empty()) return PixelType::uint8;
  PixelType common = info.bands[bands[0]].type;
  for (const int band : bands) {
    const PixelType type = info.bands[band].type;
    if (type == common) continue;
    common = std::max(type, common) >= PixelType::complex64 ? PixelType::complex128 : PixelType::float64;
  }
  return common;
}

bool is_turned(const RasterInfo& info) { return info.orientation != OrientationTag(); }

bool is_striped(const RasterInfo& info) { return !is_turned(info) && info.stored_block.columns >= info.size.columns; }

int64_t bytes_of_pixel(const RasterInfo& info, const std::vector<int>& bands) {
  return std::max<int64_t>(1, std::ssize(bands)) * GDALGetDataTypeSizeBytes(gdal_type(common_type(info, bands)));
}

// Other drivers keep a whole image for each handle, or share the files behind their handles. In an archive, each
// handle would inflate all that comes before its block.
bool suits_several_handles(const RasterInfo& info, std::string_view driver) {
  return (driver == "GTiff" || driver == "JP2OpenJPEG" || driver == "ENVI" || driver == "HFA") && !info.sequential &&
         !gdal_name(info.source()).starts_with("/vsi");
}

// Whole stored blocks, since a part of one costs as much to decode as all of it.
Size choose_unit(const RasterInfo& info, int64_t pixel_bytes) {
  const Size stored = is_turned(info) ? Size{1, 1} : info.stored_block;
  if (is_striped(info)) {
    const int64_t rows = std::clamp<int64_t>(kUnitBytes / (info.size.columns * pixel_bytes), 1, kBlockSide);
    return {round_up(rows, stored.rows), info.size.columns};
  }
  int64_t side = kBlockSide;
  while (side * side * pixel_bytes > kUnitBytes) side /= 2;
  return {round_up(side, stored.rows), round_up(side, stored.columns)};
}

Size choose_block(Size unit, bool is_stripe, int64_t pixel_bytes) {
  if (unit.area() * pixel_bytes > kLargeUnitBytes) {
    const int64_t columns = std::min(unit.columns, kBlockSide);
    return {std::clamp<int64_t>(kUnitBytes / 8 / (columns * pixel_bytes), 1, unit.rows), columns};
  }
  // Stripes of few rows get wide blocks, so that the blocks do not become too many.
  return is_stripe ? Size{unit.rows, kBlockSide * std::max<int64_t>(1, kBlockSide / unit.rows)} : unit;
}

std::unique_ptr<const Raster> raster_as_stored(RasterInfo info, const std::vector<int>& bands,
                                               const std::shared_ptr<RasterCache>& cache) {
  info.size = as_stored(whole(info.size), info).size();
  info.orientation = {};
  return std::make_unique<const Raster>(std::make_shared<const RasterInfo>(std::move(info)), bands, cache);
}

}  // namespace

std::optional<long double> nodata_of(const BandInfo& band, const NodataValue& setting) {
  if (setting.source == NodataValue::Source::none) return std::nullopt;
  const std::optional<long double> wanted =
      setting.source == NodataValue::Source::given ? std::optional<long double>(setting.value) : band.nodata;
  if (!wanted || !std::isfinite(*wanted)) return std::nullopt;
  return with_pixel_type(band.type, [&](auto zero) -> std::optional<long double> {
    using Limits = std::numeric_limits<decltype(zero)>;
    if constexpr (std::is_integral_v<decltype(zero)>) {
      if (*wanted != std::trunc(*wanted) || *wanted < Limits::min() || *wanted > Limits::max()) return std::nullopt;
    } else if constexpr (std::is_same_v<decltype(zero), float>) {
      // The largest float is a usual nodata value, and is often written with too few digits.
      if (std::abs(*wanted) > Limits::max() * (1 - 1e-5)) return *wanted < 0 ? Limits::lowest() : Limits::max();
      return static_cast<float>(*wanted);
    }
    return wanted;
  });
}

std::optional<float> scaled_nodata(const BandInfo& band, const NodataValue& setting) {
  const std::optional<long double> raw = setting.source == NodataValue::Source::file && band.nodata_as_read
                                             ? std::optional<long double>(*band.nodata_as_read)
                                             : nodata_of(band, setting);
  return raw ? std::optional(static_cast<float>(*raw * band.scale + band.offset)) : std::nullopt;
}

bool is_also_a_value(const BandInfo& band, long double nodata) {
  return band.offset == 0 && (nodata == 0 || (band.type == PixelType::uint8 && nodata == UINT8_MAX));
}

Size decoding_unit(const RasterInfo& info, const std::vector<int>& bands) {
  if (info.composite) return {kBlockSide, kBlockSide};
  const Size unit = choose_unit(info, bytes_of_pixel(info, bands));
  return {unit.rows, is_striped(info) ? std::max(unit.columns, kBlockSide) : unit.columns};
}

// The right to use a handle for one part of the file. Whoever wants the same part waits, and so finds it decoded.
class Raster::DecodingLock {
 public:
  DecodingLock(const Raster& raster, const Window& part) : raster_(raster), part_(part) {
    std::vector<Window>& taken = raster.in_progress_;
    std::unique_lock lock(raster.decoding_mutex_);
    raster.decoding_ended_.wait(lock, [&] {
      if (!raster.allows_several_handles_) return taken.empty();
      const bool has_room = std::ssize(taken) * raster.unit_.area() * raster.pixel_bytes_ < kMostBytesAtOnce;
      return std::ranges::count(taken, part) == 0 && has_room &&
             (!raster.striped_ || taken.size() < kMostStripesAtOnce);
    });
    taken.push_back(part);
  }

  ~DecodingLock() {
    const std::lock_guard lock(raster_.decoding_mutex_);
    std::erase(raster_.in_progress_, part_);
    raster_.decoding_ended_.notify_all();
  }

  DecodingLock(const DecodingLock&) = delete;
  DecodingLock& operator=(const DecodingLock&) = delete;

 private:
  const Raster& raster_;
  Window part_;
};

Raster::Raster(std::shared_ptr<const RasterInfo> info, std::vector<int> bands, std::shared_ptr<RasterCache> cache)
    : info_(std::move(info)),
      bands_(std::move(bands)),
      cache_(std::move(cache)),
      id_(new_raster_id()),
      type_(common_type(*info_, bands_)),
      pixel_bytes_(bytes_of_pixel(*info_, bands_)),
      striped_(is_striped(*info_)),
      unit_(choose_unit(*info_, pixel_bytes_)),
      block_(choose_block(unit_, striped_, pixel_bytes_)),
      stored_(is_turned(*info_) ? raster_as_stored(*info_, bands_, cache_) : nullptr),
      stripe_decoded_(striped_ ? ceil_div(info_->size.rows, unit_.rows) : 0) {}

std::vector<Window> Raster::blocks_in(const Window& window) const {
  std::vector<Window> units = blocks_under(window, info_->size, unit_);
  if (block_ == unit_) return units;
  std::vector<Window> blocks;
  for (const Window& unit : units) {
    for (const Window& block : blocks_under(shifted(window, -unit.row, -unit.column), unit.size(), block_))
      blocks.push_back(shifted(block, unit.row, unit.column));
  }
  return blocks;
}

RasterHandle& Raster::opened(RasterCache::Loan& loan) const {
  RasterHandle& file = loan.file();
  if (file.dataset) return file;
  file.dataset = open_for_decoding(*info_, unit_);
  const std::string_view driver = driver_of(file.dataset.get());
  is_compressed_ =
      driver == "GTiff" ? !metadata_of(file.dataset.get(), "COMPRESSION", "IMAGE_STRUCTURE").empty() : driver != "ENVI";
  is_lossy_picture_ = type_ == PixelType::uint8 && bands_.size() > 1 && is_lossy(file.dataset.get());
  const bool is_independent = suits_several_handles(*info_, driver);
  if (!is_independent) expect_waiting_tasks();
  const bool is_large = unit_.area() * pixel_bytes_ > kLargeUnitBytes;
  const int stored_bands = GDALGetRasterCount(file.dataset.get());
  if (driver == "GTiff" && is_independent && (is_compressed_ || is_large) && stored_bands > 1 && !bands_.empty() &&
      !info_->is_expanded) {
    file.decoder = open_tiff_decoder(*info_, stored_bands, static_cast<int>(pixel_bytes_ / band_count()));
  }
  const std::lock_guard lock(decoding_mutex_);
  allows_several_handles_ = is_independent;
  decoding_ended_.notify_all();
  return file;
}

// Training visits blocks at random, so one that came back from disk would only push out another as likely to be wanted.
std::pair<Block, Window> Raster::fetch_rows(const Window& block, const Window& part) const {
  if (cache_->expects_revisits()) {
    const Window rows{part.row, block.column, part.rows, block.columns};
    const int64_t first_byte = block.index_of(rows.row, rows.column) * pixel_bytes_;
    if (Block found = cache_->read_spilled({id_, block.row, block.column}, first_byte, rows.area() * pixel_bytes_)) {
      return {std::move(found), rows};
    }
  }
  return {fetch(block), block};
}

Block Raster::fetch(const Window& block) const {
  const BlockKey key{id_, block.row, block.column};
  if (Block found = cache_->find(key)) return found;
  if (stored_) return turn_upright(block);
  const Window unit = blocks_under(block, info_->size, unit_).front();
  const DecodingLock lock(*this, unit);
  if (Block found = cache_->find(key)) return found;  // another thread may have been decoding it

  RasterCache::Loan loan(*cache_, id_);
  Block result;
  read_through_outages(info_->source(), [&, is_repeated = false]() mutable {
    if (std::exchange(is_repeated, true)) loan.file() = {};
    RasterHandle& file = opened(loan);
    // A sequential file has to pass over the rows above anyway, so they are kept as well.
    const int64_t resumed = file.next_row <= unit.row ? file.next_row : 0;
    for (int64_t row = resumed; striped_ && info_->sequential && row < unit.row; row += unit_.rows) {
      throw_if_interrupted();
      decode_unit(file, {row, 0, unit_.rows, unit.columns}, block);
    }
    result = decode_unit(file, unit, block);
  });
  return result;
}

Block Raster::turn_upright(const Window& block) const {
  const Window source = as_stored(block, *info_);
  std::vector<std::byte> stored(source.area() * pixel_bytes_);
  with_pixel_type(type_, [&](auto zero) {
    stored_->for_each_run<decltype(zero)>(source, [&](const auto* samples, int64_t first, int64_t count) {
      std::memcpy(&stored[first * pixel_bytes_], samples, count * pixel_bytes_);
    });
  });
  std::vector<std::byte> shown(stored.size());
  for (int64_t pixel = 0; pixel < block.area(); ++pixel) {
    const Window from =
        as_stored({block.row + pixel / block.columns, block.column + pixel % block.columns, 1, 1}, *info_);
    std::memcpy(&shown[pixel * pixel_bytes_], &stored[source.index_of(from.row, from.column) * pixel_bytes_],
                pixel_bytes_);
  }
  return cache_->insert({id_, block.row, block.column}, std::move(shown));
}

Block Raster::decode_unit(RasterHandle& file, const Window& unit, const Window& wanted) const {
  std::vector<std::byte> bytes = info_->is_expanded ? decode_palette(file, unit) : decode(file, unit);
  file.next_row = unit.end_row();
  // A second decoding shows that memory is too small for the way that this file is being read.
  const bool is_repeated = striped_ && std::exchange(stripe_decoded_[unit.row / unit_.rows], 1) != 0;
  // With many bands a tile outgrows the cache, and one thread would have to decode again what the next tile shares.
  const bool is_costly = is_compressed_ && !allows_several_handles_ && pixel_bytes_ > kWidePixelBytes;
  const bool is_wanted_again = is_repeated || (is_compressed_ && cache_->expects_revisits());
  const Eviction eviction =
      is_wanted_again || is_costly || std::ssize(bytes) > kLargeUnitBytes ? Eviction::spill : Eviction::drop;
  if (unit == wanted) return cache_->insert({id_, unit.row, unit.column}, std::move(bytes), eviction);

  Block result;
  for (const Window& area : cut_into_windows(unit, block_)) {
    std::vector<std::byte> own(area.area() * pixel_bytes_);
    copy_window(bytes.data(), unit, own.data(), area, pixel_bytes_);
    // To get one of the others back would take the whole unit again.
    const bool is_ahead = area != wanted && eviction == Eviction::drop;
    const Block block =
        cache_->insert({id_, area.row, area.column}, std::move(own), is_ahead ? Eviction::spill_if_unused : eviction);
    if (area == wanted) result = block;
  }
  return result;
}

std::vector<std::byte> Raster::decode_palette(RasterHandle& file, const Window& window) const {
  std::vector<uint16_t> indices(window.area());
  const GdalFailures failures;
  failures.check_read(read_band(GDALGetRasterBand(file.dataset.get(), 1), window, GDT_UInt16, indices.data()),
                      info_->path);
  std::vector<std::byte> bytes =
      bands_.empty() ? decode(file, window) : std::vector<std::byte>(window.area() * pixel_bytes_);
  bands_.empty() ? mask_clear_colors(*info_, indices, bytes.data())
                 : look_up_colors(*info_, indices, bands_, bytes.data());
  return bytes;
}

std::vector<std::byte> Raster::decode(RasterHandle& file, const Window& window) const {
  std::vector<std::byte> bytes(window.area() * pixel_bytes_);
  if (file.decoder && file.decoder(window, bands_, bytes.data())) return bytes;
  GDALDatasetH dataset = file.dataset.get();
  const CPLConfigOptionSetter search = find_sources_sidecars_by_name(dataset);
  const GdalFailures failures;
  failures.check_read(bands_.empty()
                          ? read_band(GDALGetMaskBand(GDALGetRasterBand(dataset, 1)), window, GDT_Byte, bytes.data())
                          : read_bands(dataset, bands_, window, gdal_type(type_), bytes.data()),
                      info_->path);
  return bytes;
}

bool Raster::stores_nothing_in(const Window& window) const {
  const Window inside = intersection(window, whole(info_->size));
  if (inside.empty()) return true;
  if (info_->sources) return !bands_.empty() && info_->sources->meeting(inside).empty();
  // In a bucket, an index that could not be read would look like one of empty blocks.
  if (info_->sequential || bands_.empty() || stored_ || info_->is_expanded || is_bucket_url(info_->source()))
    return false;
  const DecodingLock lock(*this, {});
  RasterCache::Loan loan(*cache_, id_);
  const RasterHandle& file = opened(loan);
  const GdalFailures failures;
  // Other drivers either cannot tell, or call a block empty when its source is missing.
  const bool empty =
      driver_of(file.dataset.get()) == "GTiff" && std::all_of(bands_.begin(), bands_.end(), [&](int band) {
        return GDALGetDataCoverageStatus(GDALGetRasterBand(file.dataset.get(), band + 1),
                                         static_cast<int>(inside.column), static_cast<int>(inside.row),
                                         static_cast<int>(inside.columns), static_cast<int>(inside.rows),
                                         GDAL_DATA_COVERAGE_STATUS_DATA, nullptr) == GDAL_DATA_COVERAGE_STATUS_EMPTY;
      });
  failures.check_read(true, info_->path);
  return empty;
}

}  // namespace delta::imagery
