#include "imagery/raster.h"

#include <gdal.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/buckets.h"
#include "base/rounding.h"
#include "imagery/tiff_decoder.h"

namespace delta::imagery {
namespace {

constexpr int64_t kBlockSide = 256;
constexpr int64_t kStripeBytes = 8 << 20;
// Each is in memory twice while it is cut into blocks. So many still decode some 150 megapixels a second.
constexpr size_t kMostStripesAtOnce = 8;

GDALDataType gdal_type(PixelType type) {
#if GDAL_VERSION_NUM >= GDAL_COMPUTE_VERSION(3, 7, 0)
  constexpr GDALDataType kSignedByte = GDT_Int8;
#else
  constexpr GDALDataType kSignedByte = GDT_Byte;
#endif
  constexpr GDALDataType kTypes[] = {GDT_Byte,   kSignedByte, GDT_UInt16,  GDT_Int16,   GDT_UInt32,   GDT_Int32,
                                     GDT_UInt64, GDT_Int64,   GDT_Float32, GDT_Float64, GDT_CFloat32, GDT_CFloat64};
  return kTypes[static_cast<int>(type)];
}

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

bool is_striped(const RasterInfo& info) { return info.stored_block.columns >= info.size.columns; }

int64_t bytes_of_pixel(const RasterInfo& info, const std::vector<int>& bands) {
  return std::max<int64_t>(1, std::ssize(bands)) * GDALGetDataTypeSizeBytes(gdal_type(common_type(info, bands)));
}

// Other drivers keep a whole image for each handle, or share the files behind their handles. In an archive, each
// handle would inflate all that comes before its block.
bool suits_several_handles(const RasterInfo& info, std::string_view driver) {
  return (driver == "GTiff" || driver == "JP2OpenJPEG" || driver == "ENVI" || driver == "HFA") && !info.sequential &&
         !gdal_name(info.source()).starts_with("/vsi");
}

Size choose_block(const RasterInfo& info, int64_t pixel_bytes) {
  const Size stored = info.stored_block;
  if (!is_striped(info)) return {round_up(kBlockSide, stored.rows), round_up(kBlockSide, stored.columns)};
  const int64_t rows = std::clamp<int64_t>(kStripeBytes / (info.size.columns * pixel_bytes), 1, kBlockSide);
  // Stripes of few rows get wide blocks, so that the blocks do not become too many.
  return {round_up(rows, stored.rows), kBlockSide * (kBlockSide / rows)};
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

Size decoding_unit(const RasterInfo& info, const std::vector<int>& bands) {
  if (info.composite) return {kBlockSide, kBlockSide};
  const Size block = choose_block(info, bytes_of_pixel(info, bands));
  return {block.rows, is_striped(info) ? std::max(info.size.columns, kBlockSide) : block.columns};
}

// The right to use a handle for one part of the file. Whoever wants the same part waits, and so finds it decoded.
class Raster::Turn {
 public:
  Turn(const Raster& raster, const Window& part) : raster_(raster), part_(part) {
    std::vector<Window>& taken = raster.in_progress_;
    std::unique_lock lock(raster.turn_mutex_);
    raster.turn_ended_.wait(lock, [&] {
      if (!raster.allows_several_handles_) return taken.empty();
      return std::ranges::count(taken, part) == 0 && (!raster.striped_ || taken.size() < kMostStripesAtOnce);
    });
    taken.push_back(part);
  }

  ~Turn() {
    const std::lock_guard lock(raster_.turn_mutex_);
    std::erase(raster_.in_progress_, part_);
    raster_.turn_ended_.notify_all();
  }

  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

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
      block_(choose_block(*info_, pixel_bytes_)),
      stripe_decoded_(striped_ ? ceil_div(info_->size.rows, block_.rows) : 0) {}

OpenFile& Raster::opened(RasterCache::Loan& loan) const {
  OpenFile& file = loan.file();
  if (file.dataset) return file;
  file.dataset = open_raster(info_->source());
  const std::string_view driver = GDALGetDriverShortName(GDALGetDatasetDriver(file.dataset.get()));
  is_compressed_ = driver == "GTiff"
                       ? GDALGetMetadataItem(file.dataset.get(), "COMPRESSION", "IMAGE_STRUCTURE") != nullptr
                       : driver != "ENVI";
  const bool is_independent = suits_several_handles(*info_, driver);
  const int stored_bands = GDALGetRasterCount(file.dataset.get());
  if (driver == "GTiff" && is_independent && is_compressed_ && stored_bands > 1 && !bands_.empty()) {
    file.decoder = TiffDecoder::open(*info_, stored_bands, static_cast<int>(pixel_bytes_ / band_count()));
  }
  const std::lock_guard lock(turn_mutex_);
  allows_several_handles_ = is_independent;
  turn_ended_.notify_all();
  return file;
}

Eviction Raster::usual_eviction() const {
  return is_compressed_ && cache_->expects_revisits() ? Eviction::spill : Eviction::drop;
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
  const Turn turn(*this, striped_ ? Window{block.row, 0, block.rows, info_->size.columns} : block);
  if (Block found = cache_->find(key)) return found;  // another thread may have been decoding it

  RasterCache::Loan loan(*cache_, id_);
  Block result;
  read_through_outages(info_->source(), [&, is_again = false]() mutable {
    if (std::exchange(is_again, true)) loan.file() = {};
    OpenFile& file = opened(loan);
    if (striped_) {
      // A sequential file has to pass over the rows above anyway, so they are kept as well.
      const int64_t resumed = file.next_row <= block.row ? file.next_row : 0;
      for (int64_t row = info_->sequential ? resumed : block.row; row <= block.row; row += block_.rows) {
        result = decode_stripe(file, row, block);
      }
    } else {
      result = std::make_shared<const std::vector<std::byte>>(decode(file, block));
      cache_->insert(key, result, usual_eviction());
    }
  });
  return result;
}

Block Raster::decode_stripe(OpenFile& file, int64_t row, const Window& wanted) const {
  const Window stripe = intersection({row, 0, block_.rows, info_->size.columns}, whole(info_->size));
  const std::vector<std::byte> bytes = decode(file, stripe);
  file.next_row = stripe.end_row();
  // A second decoding shows that memory is too small for the way that this file is being read.
  const Eviction eviction =
      std::exchange(stripe_decoded_[row / block_.rows], 1) != 0 ? Eviction::spill : usual_eviction();

  Block result;
  for (const Window& area : cut_into_windows(stripe, block_)) {
    auto block = std::make_shared<std::vector<std::byte>>(area.area() * pixel_bytes_);
    for (int64_t line = area.row; line < area.end_row(); ++line) {
      std::memcpy(&(*block)[area.index_of(line, area.column) * pixel_bytes_],
                  &bytes[stripe.index_of(line, area.column) * pixel_bytes_], area.columns * pixel_bytes_);
    }
    if (area == wanted) result = block;
    // To get one of the others back would take the whole stripe again.
    const bool is_ahead = area != wanted && eviction == Eviction::drop;
    cache_->insert({id_, area.row, area.column}, std::move(block), is_ahead ? Eviction::spill_if_unused : eviction);
  }
  return result;
}

std::vector<std::byte> Raster::decode(OpenFile& file, const Window& window) const {
  std::vector<std::byte> bytes(window.area() * pixel_bytes_);
  if (file.decoder && file.decoder->decode(window, bands_, bytes.data())) return bytes;
  const auto row = static_cast<int>(window.row);
  const auto column = static_cast<int>(window.column);
  const auto rows = static_cast<int>(window.rows);
  const auto columns = static_cast<int>(window.columns);
  std::vector<int> numbers = bands_;
  for (int& number : numbers) ++number;

  const GdalFailures failures;
  const CPLErr status =
      bands_.empty()
          ? GDALRasterIO(GDALGetMaskBand(GDALGetRasterBand(file.dataset.get(), 1)), GF_Read, column, row, columns, rows,
                         bytes.data(), columns, rows, GDT_Byte, 0, 0)
          : GDALDatasetRasterIOEx(file.dataset.get(), GF_Read, column, row, columns, rows, bytes.data(), columns, rows,
                                  gdal_type(type_), static_cast<int>(numbers.size()), numbers.data(), pixel_bytes_,
                                  pixel_bytes_ * columns, pixel_bytes_ / band_count(), nullptr);
  failures.check_read(status == CE_None, info_->path);
  return bytes;
}

bool Raster::stores_nothing_in(const Window& window) const {
  const Window inside = intersection(window, whole(info_->size));
  if (inside.empty()) return true;
  // In a bucket, an index that could not be read would look like one of empty blocks.
  if (info_->sequential || bands_.empty() || is_bucket_url(info_->source())) return false;
  const Turn turn(*this, {});
  RasterCache::Loan loan(*cache_, id_);
  const OpenFile& file = opened(loan);
  const GdalFailures failures;
  // Other drivers either cannot tell, or call a block empty when its source is missing.
  const bool empty =
      std::strcmp(GDALGetDriverShortName(GDALGetDatasetDriver(file.dataset.get())), "GTiff") == 0 &&
      std::all_of(bands_.begin(), bands_.end(), [&](int band) {
        return GDALGetDataCoverageStatus(GDALGetRasterBand(file.dataset.get(), band + 1),
                                         static_cast<int>(inside.column), static_cast<int>(inside.row),
                                         static_cast<int>(inside.columns), static_cast<int>(inside.rows),
                                         GDAL_DATA_COVERAGE_STATUS_DATA, nullptr) == GDAL_DATA_COVERAGE_STATUS_EMPTY;
      });
  failures.check_read(true, info_->path);
  return empty;
}

}  // namespace delta::imagery
