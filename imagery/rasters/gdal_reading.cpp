#include "imagery/rasters/gdal_reading.h"

#include <hdf5.h>
#include <netcdf.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "base/collect.h"

namespace delta::imagery {
namespace {

#if GDAL_VERSION_NUM >= GDAL_COMPUTE_VERSION(3, 7, 0)
constexpr GDALDataType kSignedByte = GDT_Int8;
#else
constexpr GDALDataType kSignedByte = GDT_Byte;
#endif
// In the order of PixelType.
constexpr std::array kTypes = {GDT_Byte,   kSignedByte, GDT_UInt16,  GDT_Int16,   GDT_UInt32,   GDT_Int32,
                               GDT_UInt64, GDT_Int64,   GDT_Float32, GDT_Float64, GDT_CFloat32, GDT_CFloat64};

constexpr int64_t kCacheLine = 64;
// Of planes that are read at a time.
constexpr int64_t kPlaneBytes = 16 << 20;

bool read_spaced(GDALDatasetH dataset, std::span<int> numbers, const Window& window, GDALDataType type, std::byte* to,
                 int64_t pixel_spacing, int64_t band_spacing) {
  const auto rows = static_cast<int>(window.rows);
  const auto columns = static_cast<int>(window.columns);
  return GDALDatasetRasterIOEx(dataset, GF_Read, static_cast<int>(window.column), static_cast<int>(window.row), columns,
                               rows, to, columns, rows, type, static_cast<int>(numbers.size()), numbers.data(),
                               pixel_spacing, pixel_spacing * columns, band_spacing, nullptr) == CE_None;
}

template <size_t kBytes>
void interleave(const std::byte* planes, int64_t bands, int64_t count, int64_t pixel_bytes, std::byte* pixels) {
  // Planes whose size is a power of two would all fall into one set of the cache, were they read pixel by pixel.
  constexpr int64_t kRun = 64;
  for (int64_t first = 0; first < count; first += kRun) {
    const int64_t end = std::min(first + kRun, count);
    for (int64_t band = 0; band < bands; ++band) {
      for (int64_t pixel = first; pixel < end; ++pixel)
        std::memcpy(pixels + pixel * pixel_bytes + band * kBytes, planes + (band * count + pixel) * kBytes, kBytes);
    }
  }
}

// Of a netCDF variable: how many bands each chunk holds. The raster interface does not say.
int64_t bands_in_chunk(GDALDatasetH raster) {
  const GdalFailures silenced;
  const CPLStringList files(GDALGetFileList(raster));
  const std::string name = metadata_of(GDALGetRasterBand(raster, 1), "NETCDF_VARNAME");
  const GdalDataset file(!files.empty() ? GDALOpenEx(files[0], GDAL_OF_MULTIDIM_RASTER, nullptr, nullptr, nullptr)
                                        : nullptr);
  if (!file) return 1;
  const Owned<GDALGroupRelease, GDALGroupHS> root(GDALDatasetGetRootGroup(file.get()));
  const Owned<GDALMDArrayRelease, GDALMDArrayHS> array(
      root ? GDALGroupResolveMDArray(root.get(), name.c_str(), "/", nullptr) : nullptr);
  size_t dimensions = 0;
  const Owned<VSIFree, GUInt64[]> sides(array ? GDALMDArrayGetBlockSize(array.get(), &dimensions) : nullptr);
  int64_t bands = 1;
  for (size_t index = 0; index + 2 < dimensions; ++index)
    bands *= std::max<int64_t>(1, static_cast<int64_t>(sides[index]));
  return bands;
}

// Both hold for the files that are opened afterwards, and give false if there was room enough.
bool grow_netcdf_cache(size_t bytes) {
  size_t size = 0;
  size_t slots = 0;
  float preemption = 0;
  nc_get_chunk_cache(&size, &slots, &preemption);
  return bytes > size && nc_set_chunk_cache(bytes, slots, preemption) == NC_NOERR;
}

bool grow_hdf5_cache(size_t bytes) {
  constexpr size_t kSlots = 10'007;
  constexpr double kPreemption = 0.75;
  const GdalFailures silenced;
  size_t size = 0;
  H5Pget_chunk_cache(H5P_DATASET_ACCESS_DEFAULT, nullptr, &size, nullptr);
  return bytes > size && H5Pset_chunk_cache(H5P_DATASET_ACCESS_DEFAULT, kSlots, bytes, kPreemption) >= 0;
}

}  // namespace

GDALDataType gdal_type(PixelType type) { return kTypes.at(static_cast<size_t>(type)); }

PixelType pixel_type(GDALRasterBandH band) {
  const GDALDataType type = GDALGetRasterDataType(band);
  if (type == GDT_Byte && metadata_of(band, "PIXELTYPE", "IMAGE_STRUCTURE") == "SIGNEDBYTE") return PixelType::int8;
  if (const auto* found = std::ranges::find(kTypes, type); found != kTypes.end())
    return static_cast<PixelType>(found - kTypes.begin());
  if (type == GDT_CInt32) return PixelType::complex128;
  return GDALDataTypeIsComplex(type) != 0 ? PixelType::complex64 : PixelType::float32;
}

GdalDataset open_for_decoding(const RasterInfo& info, Size unit) {
  GdalDataset dataset = open_raster(info.source());
  const int bands = GDALGetRasterCount(dataset.get());
  if (bands == 1) return dataset;
  const std::string_view driver = driver_of(dataset.get());
  const int64_t sample_bytes = GDALGetDataTypeSizeBytes(GDALGetRasterDataType(GDALGetRasterBand(dataset.get(), 1)));
  // A unit may straddle blocks: those of a VRT's sources, or of a netCDF variable that is stored from the bottom up.
  const auto bytes_for = [&](int64_t planes) {
    constexpr int64_t kLargestCache = int64_t{2} << 30;
    return std::min((unit.rows + info.stored_block.rows) * unit.columns * sample_bytes * planes, kLargestCache);
  };
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (driver == "VRT" || driver.starts_with("JP2")) {
    const int64_t needed =
        info.has_aligned_sources ? unit.area() * sample_bytes * bands * 5 / 4 : bytes_for(int64_t{2} * bands);
    GDALSetCacheMax64(std::max<int64_t>(GDALGetCacheMax64(), needed));
  }
  const bool has_grown = (driver == "netCDF" && grow_netcdf_cache(bytes_for(bands_in_chunk(dataset.get()) * 5 / 4))) ||
                         (driver == "HDF5Image" && grow_hdf5_cache(bytes_for(bands)));
  if (!has_grown) return dataset;
  dataset.reset();
  return open_raster(info.source());
}

bool is_lossy(GDALDatasetH dataset) {
  const auto structure = [&](const char* key) { return metadata_of(dataset, key, "IMAGE_STRUCTURE"); };
  return driver_of(dataset) == "JPEG" || structure("COMPRESSION").ends_with("JPEG") ||
         structure("COMPRESSION_REVERSIBILITY") == "LOSSY";
}

bool read_band(GDALRasterBandH band, const Window& window, GDALDataType type, void* values) {
  const auto rows = static_cast<int>(window.rows);
  const auto columns = static_cast<int>(window.columns);
  return GDALRasterIO(band, GF_Read, static_cast<int>(window.column), static_cast<int>(window.row), columns, rows,
                      values, columns, rows, type, 0, 0) == CE_None;
}

bool read_bands(GDALDatasetH dataset, const std::vector<int>& bands, const Window& window, GDALDataType type,
                std::byte* pixels) {
  std::vector<int> numbers = collect(bands, [](int band) { return band + 1; });
  const int64_t sample_bytes = GDALGetDataTypeSizeBytes(type);
  const int64_t pixel_bytes = sample_bytes * std::ssize(bands);
  // A VRT is read band by band, whatever it says of its source.
  const bool is_interleaved =
      metadata_of(dataset, "INTERLEAVE", "IMAGE_STRUCTURE") == "PIXEL" && driver_of(dataset) != "VRT";
  if (pixel_bytes <= kCacheLine || sample_bytes > 8 || is_interleaved)
    return read_spaced(dataset, numbers, window, type, pixels, pixel_bytes, sample_bytes);

  // GDAL would pass over all of the result once for each band, and touch a line of the cache for each sample.
  const int64_t plane_bytes = window.area() * sample_bytes;
  const int64_t group = std::min(std::max(kPlaneBytes / plane_bytes, kCacheLine / sample_bytes), std::ssize(bands));
  std::vector<std::byte> planes(group * plane_bytes);
  const auto copy = sample_bytes == 1   ? interleave<1>
                    : sample_bytes == 2 ? interleave<2>
                    : sample_bytes == 4 ? interleave<4>
                                        : interleave<8>;
  for (int64_t first = 0; first < std::ssize(bands); first += group) {
    const int64_t count = std::min(group, std::ssize(bands) - first);
    if (!read_spaced(dataset, std::span(numbers).subspan(first, count), window, type, planes.data(), sample_bytes,
                     plane_bytes))
      return false;
    copy(planes.data(), count, window.area(), pixel_bytes, pixels + first * sample_bytes);
  }
  return true;
}

}  // namespace delta::imagery
