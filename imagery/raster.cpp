#include "imagery/raster.h"

#include <gdal.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "base/rounding.h"

namespace delta::imagery {
namespace {

constexpr int64_t kBlockSide = 256;
constexpr int64_t kStripeBytes = 8 << 20;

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

Size choose_block(const RasterInfo& info, bool striped, int64_t pixel_bytes) {
  const Size stored = info.stored_block;
  if (!striped) return {round_up(kBlockSide, stored.rows), round_up(kBlockSide, stored.columns)};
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

Raster::Raster(std::shared_ptr<const RasterInfo> info, std::vector<int> bands, std::shared_ptr<RasterCache> cache)
    : info_(std::move(info)),
      bands_(std::move(bands)),
      cache_(std::move(cache)),
      id_(new_raster_id()),
      type_(common_type(*info_, bands_)),
      pixel_bytes_(band_count() * GDALGetDataTypeSizeBytes(gdal_type(type_))),
      striped_(info_->stored_block.columns >= info_->size.columns),
      block_(choose_block(*info_, striped_, pixel_bytes_)),
      stripe_decoded_(striped_ ? ceil_div(info_->size.rows, block_.rows) : 0) {}

OpenFile Raster::take_file() const {
  OpenFile file = cache_->take_file(id_);
  if (!file.dataset) file.dataset = open_raster(info_->source());
  return file;
}

Block Raster::fetch(const Window& block) const {
  const BlockKey key{id_, block.row, block.column};
  if (Block found = cache_->find(key)) return found;
  const std::lock_guard lock(file_mutex_);
  if (Block found = cache_->find(key)) return found;  // another thread may have been decoding it

  OpenFile file = take_file();
  Block result;
  if (striped_) {
    // A sequential file has to pass over the rows above anyway, so they are kept as well.
    const int64_t resumed = file.next_row <= block.row ? file.next_row : 0;
    for (int64_t row = info_->sequential ? resumed : block.row; row <= block.row; row += block_.rows) {
      result = decode_stripe(file, row, block);
    }
  } else {
    result = std::make_shared<const std::vector<std::byte>>(decode(file, block));
    cache_->insert(key, result, false);
  }
  cache_->return_file(std::move(file));
  return result;
}

Block Raster::decode_stripe(OpenFile& file, int64_t row, const Window& wanted) const {
  const Window stripe = intersection({row, 0, block_.rows, info_->size.columns}, whole(info_->size));
  const std::vector<std::byte> bytes = decode(file, stripe);
  file.next_row = stripe.end_row();
  // A second decoding shows that memory is too small for the way that this file is being read.
  const bool costly = stripe_decoded_[row / block_.rows];
  stripe_decoded_[row / block_.rows] = true;

  Block result;
  for (const Window& area : cut_into_windows(stripe, block_)) {
    auto block = std::make_shared<std::vector<std::byte>>(area.area() * pixel_bytes_);
    for (int64_t line = area.row; line < area.end_row(); ++line) {
      std::memcpy(&(*block)[area.index_of(line, area.column) * pixel_bytes_],
                  &bytes[stripe.index_of(line, area.column) * pixel_bytes_], area.columns * pixel_bytes_);
    }
    if (area == wanted) result = block;
    cache_->insert({id_, area.row, area.column}, std::move(block), costly);
  }
  return result;
}

std::vector<std::byte> Raster::decode(OpenFile& file, const Window& window) const {
  std::vector<std::byte> bytes(window.area() * pixel_bytes_);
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
  if (info_->sequential || bands_.empty()) return false;
  const std::lock_guard lock(file_mutex_);
  OpenFile file = take_file();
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
  cache_->return_file(std::move(file));
  return empty;
}

}  // namespace delta::imagery
