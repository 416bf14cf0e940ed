#include "imagery/rasters/raster_info.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>
#include <string_view>
#include <tuple>

#include "base/collect.h"
#include "base/files/buckets.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/gdal/locations.h"
#include "imagery/grids/window_index.h"
#include "imagery/rasters/as_displayed.h"
#include "imagery/rasters/band_identity.h"
#include "imagery/rasters/gdal_reading.h"

namespace delta::imagery {
namespace {

int64_t within(double value, int64_t length) {
  return value > 0 ? static_cast<int64_t>(std::min(value, static_cast<double>(length))) : 0;
}

double number_at(const CPLXMLNode* node, const char* path) { return CPLAtof(CPLGetXMLValue(node, path, "0")); }

Window place_of(const CPLXMLNode* source, Size size) {
  if (CPLGetXMLNode(source, "DstRect") == nullptr) return whole(size);
  const double top = number_at(source, "DstRect.yOff");
  const double left = number_at(source, "DstRect.xOff");
  const int64_t row = within(top, size.rows);
  const int64_t column = within(left, size.columns);
  return {row, column, within(std::ceil(top + number_at(source, "DstRect.ySize")), size.rows) - row,
          within(std::ceil(left + number_at(source, "DstRect.xSize")), size.columns) - column};
}

// Empty unless the source's pixels are the VRT's.
Size block_of(const CPLXMLNode* source, Size size) {
  if (number_at(source, "SrcRect.xSize") != number_at(source, "DstRect.xSize")) return {};
  return {within(number_at(source, "SourceProperties.BlockYSize"), size.rows),
          within(number_at(source, "SourceProperties.BlockXSize"), size.columns)};
}

bool is_aligned(const CPLXMLNode* source, Size block) {
  const auto fits = [&](const char* to, const char* from, int64_t side) {
    return std::fmod(number_at(source, to) - number_at(source, from), static_cast<double>(side)) == 0;
  };
  return fits("DstRect.yOff", "SrcRect.yOff", block.rows) && fits("DstRect.xOff", "SrcRect.xOff", block.columns);
}

// GDAL's own test for empty ground passes over a source whose file is missing, which must be an error.
void read_vrt_layout(GDALDatasetH dataset, RasterInfo& info) {
  const CPLXMLTreeCloser tree = parse_xml_file(GDALGetDescription(dataset));
  const CPLXMLNode* root = tree ? CPLGetXMLNode(tree.get(), "=VRTDataset") : nullptr;
  // Warped, derived and raw bands have pixels where they have no source.
  const auto is_plain = [](const CPLXMLNode* node) {
    const std::string_view kind = CPLGetXMLValue(node, "subClass", "");
    return kind.empty() || kind == "VRTSourcedRasterBand";
  };
  if (root == nullptr || !is_plain(root)) return;
  std::vector<Window> places;
  std::set<std::tuple<int64_t, int64_t, int64_t, int64_t>> seen;
  Size block;
  bool are_aligned = true;
  for (const CPLXMLNode* band = root->psChild; band != nullptr; band = band->psNext) {
    if (!EQUAL(band->pszValue, "VRTRasterBand")) continue;
    if (!is_plain(band)) return;
    for (const CPLXMLNode* source = band->psChild; source != nullptr; source = source->psNext) {
      if (!std::string_view(source->pszValue).ends_with("Source")) continue;
      const Window place = place_of(source, info.size);
      if (!place.empty() && seen.emplace(place.row, place.column, place.rows, place.columns).second)
        places.push_back(place);
      if (block.area() == 0) block = block_of(source, info.size);
      are_aligned = are_aligned && block_of(source, info.size) == block && is_aligned(source, block);
    }
  }
  info.sources = std::make_shared<const WindowIndex>(std::move(places));
  // The VRT's own blocks are small, and each would have a whole block of its source decoded again.
  constexpr int64_t kMostSamples = 128 << 20;
  if (block.area() == 0 || block.area() > kMostSamples / std::ssize(info.bands)) return;
  info.stored_block = block;
  info.has_aligned_sources = are_aligned;
}

// It is stored in models and configs, which are UTF-8. Old headers are in code pages that they do not name.
std::string name_of(GDALRasterBandH band) {
  const std::string name = text_of(GDALGetDescription(band));
  return CPLIsUTF8(name.c_str(), -1) != 0 ? name : take_text(CPLForceToASCII(name.c_str(), -1, '_'));
}

BandInfo read_band_info(GDALRasterBandH band) {
  BandInfo info{.name = name_of(band),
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

void read_palette(GDALRasterBandH band, RasterInfo& info) {
  GDALColorTableH table = GDALGetRasterColorTable(band);
  const int entries = table != nullptr ? std::min(GDALGetColorEntryCount(table), UINT16_MAX + 1) : 0;
  for (int index = 0; index < entries; ++index) {
    const GDALColorEntry& entry = *GDALGetColorEntry(table, index);
    info.palette.push_back(static_cast<Color>(entry.c1 << 16 | entry.c2 << 8 | entry.c3));
    if (entry.c4 == 0) info.clear_colors.push_back(static_cast<uint16_t>(index));
  }
}

// NODATA_VALUES, which gives a value for each band, is only to be had as a mask.
bool has_own_mask(GDALRasterBandH band) {
  const int flags = GDALGetMaskFlags(band);
  return (flags & (GMF_ALL_VALID | GMF_ALPHA | GMF_NODATA)) == 0 || flags == (GMF_NODATA | GMF_PER_DATASET);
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
  return join(collect(std::span(parts).first(std::min(parts.size(), kMostShown)), &Subdataset::name)) +
         (parts.size() > kMostShown ? " and others" : "");
}

void check_length(const RasterInfo& info, int64_t needed) {
  VSIStatBufL status;
  if (VSIStatL(gdal_name(info.source()).c_str(), &status) != 0 || status.st_size >= needed) return;
  throw Error(fmt::format("'{}' is truncated: it has {} bytes of the {} that its header describes", info.path.string(),
                          format_count(status.st_size), format_count(needed)),
              "copy or download it again");
}

// The last block is nearly always stored last.
void check_tiff_length(GDALDatasetH dataset, const RasterInfo& info) {
  GDALRasterBandH band = GDALGetRasterBand(dataset, GDALGetRasterCount(dataset));
  const auto of_last_block = [&](const char* what) {
    const std::string key = fmt::format("BLOCK_{}_{}_{}", what, (info.size.columns - 1) / info.stored_block.columns,
                                        (info.size.rows - 1) / info.stored_block.rows);
    return CPLAtoGIntBig(metadata_of(band, key, "TIFF").c_str());
  };
  check_length(info, of_last_block("OFFSET") + of_last_block("SIZE"));
}

// GDAL takes a short ENVI file to be sparse, and reads the rest as zeros.
void check_envi_length(GDALDatasetH dataset, const RasterInfo& info) {
  if (metadata_of(dataset, "file_compression", "ENVI") == "1") return;
  const int sample_bytes = GDALGetDataTypeSizeBytes(GDALGetRasterDataType(GDALGetRasterBand(dataset, 1)));
  const int64_t needed = CPLAtoGIntBig(metadata_of(dataset, "header_offset", "ENVI").c_str()) +
                         info.size.area() * std::ssize(info.bands) * sample_bytes;
  check_length(info, needed);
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
  if (info.stored_block.rows != 1 || metadata_of(dataset, "COMPRESSION", "IMAGE_STRUCTURE").empty()) return false;
  const GdalFailures silenced;
  const auto is_stored = [&](int64_t row) {
    return !metadata_of(GDALGetRasterBand(dataset, 1), fmt::format("BLOCK_OFFSET_0_{}", row), "TIFF").empty();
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
  check_raster_size(info.path, info.size, GDALGetRasterCount(dataset));
  for (int number = 1; number <= GDALGetRasterCount(dataset); ++number) {
    info.bands.push_back(read_band_info(GDALGetRasterBand(dataset, number)));
  }
  identify_bands(dataset, info);
  GDALRasterBandH first = GDALGetRasterBand(dataset, 1);
  int block_columns = 0;
  int block_rows = 0;
  GDALGetBlockSize(first, &block_columns, &block_rows);
  info.stored_block = {block_rows, block_columns};
  check_block(info, first);
  info.has_mask = has_own_mask(first);
  read_palette(first, info);
  info.georeference = read_georeference(dataset, info.path);

  const std::string_view driver = driver_of(dataset);
  info.sequential = driver == "PNG" || driver == "JPEG" || driver == "BIGGIF" ||
                    (driver == "GTiff" && is_one_split_strip(dataset, info));
  if (driver == "ENVI") check_envi_length(dataset, info);
  if (driver == "GTiff") check_tiff_length(dataset, info);
  if (driver == "VRT") read_vrt_layout(dataset, info);
  read_orientation(dataset, info);
  return info;
}

}  // namespace delta::imagery
