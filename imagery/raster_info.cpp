#include "imagery/raster_info.h"

#include <cpl_conv.h>
#include <cpl_string.h>
#include <fmt/core.h>
#include <gdal.h>
#include <ogr_srs_api.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <string_view>

#include "base/buckets.h"
#include "base/error.h"
#include "base/wording.h"
#include "imagery/crs.h"
#include "imagery/gdal_dataset.h"
#include "imagery/locations.h"

namespace delta::imagery {
namespace {

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

PixelType pixel_type(GDALRasterBandH band) {
  switch (GDALGetRasterDataType(band)) {
    case GDT_Byte:
      return text_of(GDALGetMetadataItem(band, "PIXELTYPE", "IMAGE_STRUCTURE")) == "SIGNEDBYTE" ? PixelType::int8
                                                                                                : PixelType::uint8;
#if GDAL_VERSION_NUM >= GDAL_COMPUTE_VERSION(3, 7, 0)
    case GDT_Int8: return PixelType::int8;
#endif
    case GDT_UInt16: return PixelType::uint16;
    case GDT_Int16: return PixelType::int16;
    case GDT_UInt32: return PixelType::uint32;
    case GDT_Int32: return PixelType::int32;
    case GDT_UInt64: return PixelType::uint64;
    case GDT_Int64: return PixelType::int64;
    case GDT_Float64: return PixelType::float64;
    case GDT_CInt32:
    case GDT_CFloat64: return PixelType::complex128;
    default: return GDALDataTypeIsComplex(GDALGetRasterDataType(band)) ? PixelType::complex64 : PixelType::float32;
  }
}

BandInfo read_band(GDALRasterBandH band) {
  BandInfo info{.name = text_of(GDALGetDescription(band)),
                .type = pixel_type(band),
                .scale = GDALGetRasterScale(band, nullptr),
                .offset = GDALGetRasterOffset(band, nullptr),
                .tagged_alpha = GDALGetRasterColorInterpretation(band) == GCI_AlphaBand};
  int declared = 0;
  if (info.type == PixelType::int64) {
    info.nodata = GDALGetRasterNoDataValueAsInt64(band, &declared);
  } else if (info.type == PixelType::uint64) {
    info.nodata = GDALGetRasterNoDataValueAsUInt64(band, &declared);
  } else {
    info.nodata = GDALGetRasterNoDataValue(band, &declared);
  }
  if (declared == 0) info.nodata.reset();
  return info;
}

std::vector<Color> read_palette(GDALRasterBandH band) {
  std::vector<Color> palette;
  GDALColorTableH table = GDALGetRasterColorTable(band);
  for (int index = 0; table != nullptr && index < GDALGetColorEntryCount(table); ++index) {
    const GDALColorEntry& entry = *GDALGetColorEntry(table, index);
    palette.push_back(static_cast<Color>(entry.c1 << 16 | entry.c2 << 8 | entry.c3));
  }
  return palette;
}

double pixel_size_in_metres(const std::array<double, 6>& transform, OGRSpatialReferenceH crs) {
  constexpr double kMetresPerDegree = 111'320;
  const double area = std::abs(transform[1] * transform[5] - transform[2] * transform[4]);
  if (OSRIsGeographic(crs) == 0) return std::sqrt(area) * OSRGetLinearUnits(crs, nullptr);
  return kMetresPerDegree * std::sqrt(area * std::abs(std::cos(transform[3] * std::numbers::pi / 180)));
}

void read_crs(OGRSpatialReferenceH crs, Georeference& georeference) {
  const char* const options[] = {"FORMAT=WKT2_2018", nullptr};
  char* wkt = nullptr;
  OSRExportToWktEx(crs, &wkt, options);
  const std::unique_ptr<char, decltype(&VSIFree)> owner(wkt, VSIFree);
  georeference.crs = text_of(wkt);
  if (const char* code = OSRGetAuthorityCode(crs, nullptr)) {
    georeference.crs_code = text_of(OSRGetAuthorityName(crs, nullptr)) + ":" + code;
  }
  if (georeference.transform) georeference.pixel_size = pixel_size_in_metres(*georeference.transform, crs);
}

Georeference read_georeference(GDALDatasetH dataset) {
  Georeference georeference;
  OGRSpatialReferenceH crs = GDALGetSpatialRef(dataset);
  constexpr std::array<double, 6> kPixelSpace{0, 1, 0, 0, 0, 1};
  std::array<double, 6> transform{};
  if (GDALGetGeoTransform(dataset, transform.data()) == CE_None && transform != kPixelSpace) {
    georeference.transform = transform;
  } else if (const int count = GDALGetGCPCount(dataset); count > 0) {
    crs = GDALGetGCPSpatialRef(dataset);
    const GDAL_GCP* points = GDALGetGCPs(dataset);
    for (const GDAL_GCP* point = points; point != points + count; ++point) {
      georeference.control_points.push_back(
          {text_of(point->pszId), point->dfGCPPixel, point->dfGCPLine, point->dfGCPX, point->dfGCPY, point->dfGCPZ});
    }
  }
  if (crs != nullptr) read_crs(crs, georeference);
  for (CSLConstList item = GDALGetMetadata(dataset, "RPC"); item != nullptr && *item != nullptr; ++item) {
    georeference.rpc.emplace_back(*item);
  }
  return georeference;
}

[[noreturn]] void fail_without_bands(GDALDatasetH dataset, const std::filesystem::path& path) {
  const CSLConstList list = GDALGetMetadata(dataset, "SUBDATASETS");
  std::vector<Subdataset> parts;
  while (const char* found = CSLFetchNameValue(list, fmt::format("SUBDATASET_{}_NAME", parts.size() + 1).c_str())) {
    // Such as NETCDF:"rain.nc":may, or HDF5:"rain.h5"://2024/may.
    std::string name = found;
    std::erase(name, '"');
    name.erase(0, name.rfind(':') + 1);
    parts.push_back({name.substr(std::min(name.find_first_not_of('/'), name.size())), found});
  }
  if (parts.empty()) throw Error(fmt::format("'{}' has no bands", path.string()), "name a raster file");
  throw HasSubdatasets(path, std::move(parts));
}

std::string first_names(const std::vector<Subdataset>& parts) {
  constexpr size_t kMostShown = 20;
  std::vector<std::string> names;
  for (size_t index = 0; index < std::min(parts.size(), kMostShown); ++index) names.push_back(parts[index].name);
  return join(names) + (parts.size() > kMostShown ? " and others" : "");
}

void check_length(const RasterInfo& info, int64_t needed) {
  VSIStatBufL status;
  if (VSIStatL(gdal_name(info.source()).c_str(), &status) != 0 || status.st_size >= needed) return;
  const int64_t present = status.st_size;
  throw Error(fmt::format("'{}' is truncated: it has {} bytes of the {} that its header describes", info.path.string(),
                          format_count(present), format_count(needed)),
              "copy or download it again");
}

// The last block is nearly always stored last.
void check_tiff_length(GDALDatasetH dataset, const RasterInfo& info) {
  GDALRasterBandH band = GDALGetRasterBand(dataset, GDALGetRasterCount(dataset));
  const auto of_last_block = [&](const char* what) {
    const std::string key = fmt::format("BLOCK_{}_{}_{}", what, (info.size.columns - 1) / info.stored_block.columns,
                                        (info.size.rows - 1) / info.stored_block.rows);
    return CPLAtoGIntBig(text_of(GDALGetMetadataItem(band, key.c_str(), "TIFF")).c_str());
  };
  check_length(info, of_last_block("OFFSET") + of_last_block("SIZE"));
}

// It allows for the rounding of world files.
double tenth_of_a_pixel(const std::array<double, 6>& transform) {
  return 0.1 * std::min(std::hypot(transform[1], transform[4]), std::hypot(transform[2], transform[5]));
}

// GDAL takes a short ENVI file to be sparse, and reads the rest as zeros.
void check_envi_length(GDALDatasetH dataset, const RasterInfo& info) {
  if (text_of(GDALGetMetadataItem(dataset, "file_compression", "ENVI")) == "1") return;
  const int sample_bytes = GDALGetDataTypeSizeBytes(GDALGetRasterDataType(GDALGetRasterBand(dataset, 1)));
  const int64_t needed = CPLAtoGIntBig(text_of(GDALGetMetadataItem(dataset, "header_offset", "ENVI")).c_str()) +
                         info.size.area() * std::ssize(info.bands) * sample_bytes;
  check_length(info, needed);
}

void check_size(const RasterInfo& info, int bands) {
  constexpr int64_t kLongestSide = 100'000'000;
  constexpr int64_t kMostPixels = 10'000'000'000'000;
  constexpr int kMostBands = 10'000;
  if (std::max(info.size.rows, info.size.columns) <= kLongestSide && info.size.area() <= kMostPixels &&
      bands <= kMostBands)
    return;
  throw Error(fmt::format("'{}' has {} of {}, which is over the limit of {} bands, {} pixels or {} on a side",
                          info.path.string(), count_of(bands, "band"), describe(info.size), format_count(kMostBands),
                          format_count(kMostPixels), format_count(kLongestSide)),
              "cut out the part that you need, as with gdal_translate -of VRT -projwin");
}

// A block is decoded whole.
void check_block(const RasterInfo& info, GDALRasterBandH band) {
  constexpr int64_t kMostBytes = int64_t{1} << 31;
  if (info.stored_block.area() <= kMostBytes / std::max(1, GDALGetDataTypeSizeBytes(GDALGetRasterDataType(band))))
    return;
  throw Error(fmt::format("'{}' is stored in blocks of {}, which are over the limit of {} for a band",
                          info.path.string(), describe(info.stored_block), format_bytes(kMostBytes)),
              "save it with smaller tiles, as with gdal_translate -co TILED=YES");
}

// GDAL presents a tall image of bytes that is one compressed strip as if each row were a strip.
bool is_one_split_strip(GDALDatasetH dataset, const RasterInfo& info) {
  if (info.stored_block.rows != 1 || GDALGetMetadataItem(dataset, "COMPRESSION", "IMAGE_STRUCTURE") == nullptr)
    return false;
  const GdalFailures silenced;
  const auto is_stored = [&](int64_t row) {
    return GDALGetMetadataItem(GDALGetRasterBand(dataset, 1), fmt::format("BLOCK_OFFSET_0_{}", row).c_str(), "TIFF") !=
           nullptr;
  };
  return info.bands[0].type == PixelType::uint8 && is_stored(0) && !is_stored(info.size.rows - 1);
}

}  // namespace

HasSubdatasets::HasSubdatasets(const std::filesystem::path& path, std::vector<Subdataset> parts)
    : Error(fmt::format("'{}' holds {} and no bands of its own: {}", path.string(),
                        count_of(std::ssize(parts), "subdataset"), first_names(parts)),
            "list those to stack as images.subdatasets, or set that to all"),
      parts_(std::move(parts)) {}

std::optional<int> RasterInfo::alpha_band() const {
  if (bands.size() < 2 || !bands.back().tagged_alpha) return std::nullopt;
  return static_cast<int>(bands.size()) - 1;
}

RasterInfo read_raster_info(const std::filesystem::path& path) {
  const GdalDataset owner = open_raster(path);
  GDALDatasetH dataset = owner.get();
  if (GDALGetRasterCount(dataset) == 0) fail_without_bands(dataset, public_name(path));

  RasterInfo info{.path = public_name(path), .size = {GDALGetRasterYSize(dataset), GDALGetRasterXSize(dataset)}};
  if (info.path != path) info.location = path;
  check_size(info, GDALGetRasterCount(dataset));
  for (int number = 1; number <= GDALGetRasterCount(dataset); ++number) {
    info.bands.push_back(read_band(GDALGetRasterBand(dataset, number)));
  }
  GDALRasterBandH first = GDALGetRasterBand(dataset, 1);
  int block_columns = 0;
  int block_rows = 0;
  GDALGetBlockSize(first, &block_columns, &block_rows);
  info.stored_block = {block_rows, block_columns};
  check_block(info, first);
  info.has_mask = (GDALGetMaskFlags(first) & (GMF_ALL_VALID | GMF_ALPHA | GMF_NODATA)) == 0;
  info.palette = read_palette(first);
  info.georeference = read_georeference(dataset);

  const std::string_view driver = GDALGetDriverShortName(GDALGetDatasetDriver(dataset));
  info.sequential = driver == "PNG" || driver == "JPEG" || driver == "BIGGIF" ||
                    (driver == "GTiff" && is_one_split_strip(dataset, info));
  if (driver == "ENVI") check_envi_length(dataset, info);
  if (driver == "GTiff") check_tiff_length(dataset, info);
  return info;
}

Georeference north_up_grid(int epsg_code, double x, double y, double pixel_size) {
  start_gdal();
  const Crs crs(OSRNewSpatialReference(nullptr));
  const GdalFailures failures;
  if (OSRImportFromEPSG(crs.get(), epsg_code) != OGRERR_NONE) {
    throw Error(fmt::format("cannot look up EPSG:{}: {}", epsg_code, failures.cause()),
                "check that PROJ's data is installed");
  }
  Georeference georeference{.transform = {{x, pixel_size, 0, y, 0, -pixel_size}}};
  read_crs(crs.get(), georeference);
  return georeference;
}

// One CRS has many spellings, so two without codes differ only if they put the first's origin in different places.
bool have_same_crs(const Georeference& first, const Georeference& second) {
  if (!first.crs_code.empty() && !second.crs_code.empty()) return first.crs_code == second.crs_code;
  if (first.crs.empty() || second.crs.empty() || first.crs == second.crs) return true;
  const GdalFailures silenced;
  const Crs from = crs_from(first.crs);
  const Crs to = crs_from(second.crs);
  if (!from || !to) return true;
  if (!first.transform) return OSRIsSame(from.get(), to.get()) != 0;
  const std::unique_ptr<void, decltype(&OCTDestroyCoordinateTransformation)> transformation(
      OCTNewCoordinateTransformation(from.get(), to.get()), OCTDestroyCoordinateTransformation);
  if (!transformation) return true;
  const std::array<double, 6>& grid = *first.transform;
  double x = grid[0];
  double y = grid[3];
  return OCTTransform(transformation.get(), 1, &x, &y, nullptr) != 0 &&
         std::hypot(x - grid[0], y - grid[3]) <= tenth_of_a_pixel(grid);
}

bool on_same_grid(const Georeference& first, const Georeference& second, Size extent) {
  const std::array<double, 6>& a = first.transform.value();
  const std::array<double, 6>& b = second.transform.value();
  const double tolerance = tenth_of_a_pixel(a);
  for (const double row : {0.0, static_cast<double>(extent.rows)}) {
    for (const double column : {0.0, static_cast<double>(extent.columns)}) {
      const double x = a[0] - b[0] + column * (a[1] - b[1]) + row * (a[2] - b[2]);
      const double y = a[3] - b[3] + column * (a[4] - b[4]) + row * (a[5] - b[5]);
      if (std::hypot(x, y) > tolerance) return false;
    }
  }
  return have_same_crs(first, second);
}

}  // namespace delta::imagery
