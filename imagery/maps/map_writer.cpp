#include "imagery/maps/map_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/rounding.h"
#include "base/shared_work.h"
#include "base/system/machine.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/grids/ground_areas.h"
#include "imagery/maps/class_tiles.h"
#include "imagery/maps/cog_assembly.h"
#include "imagery/maps/legend.h"
#include "imagery/maps/seal.h"
#include "imagery/search/stamp.h"

namespace delta::imagery {
namespace {

constexpr int64_t kBlockSide = 256;  // GDAL's default for a tiled GeoTIFF

struct SampleFormat {
  GDALDataType type = GDT_Byte;
  double nodata = 0;
  bool declares_nodata = true;
};

// The narrowest type that holds every class and leaves a value over, the largest of which is nodata.
SampleFormat format_for(const ClassTable& classes) {
  struct Range {
    GDALDataType type;
    int64_t lowest, highest;
  };
  constexpr Range kRanges[] = {{GDT_Byte, 0, UINT8_MAX},
                               {GDT_UInt16, 0, UINT16_MAX},
                               {GDT_Int16, INT16_MIN, INT16_MAX},
                               {GDT_Int32, INT32_MIN, INT32_MAX}};
  const Range* range = std::find_if(std::begin(kRanges), std::end(kRanges), [&](const Range& candidate) {
    return classes.front().value >= candidate.lowest && classes.back().value <= candidate.highest &&
           std::ssize(classes) <= candidate.highest - candidate.lowest;
  });
  DELTA_ASSERT(range != std::end(kRanges));
  int64_t nodata = range->highest;
  for (auto entry = classes.rbegin(); entry != classes.rend() && entry->value == nodata; ++entry) --nodata;
  return {range->type, static_cast<double>(nodata)};
}

SampleFormat format_for(Storage storage) {
  if (storage == Storage::float32) return {GDT_Float32, std::numeric_limits<double>::quiet_NaN()};
  if (storage == Storage::indices) return {GDT_Int32, -1};
  return {GDT_Byte, 0, storage == Storage::bytes};
}

void set_georeference(GDALDatasetH dataset, Georeference georeference) {
  if (georeference.transform) GDALSetGeoTransform(dataset, georeference.transform->data());
  std::string no_remark;
  std::vector<GDAL_GCP> points;
  for (ControlPoint& point : georeference.control_points) {
    points.push_back({point.id.data(), no_remark.data(), point.column, point.row, point.x, point.y, point.z});
  }
  if (!points.empty()) {
    GDALSetGCPs(dataset, static_cast<int>(points.size()), points.data(), georeference.crs.c_str());
  } else if (!georeference.crs.empty()) {
    GDALSetProjection(dataset, georeference.crs.c_str());
  }
  CPLStringList rpc;
  for (const std::string& item : georeference.rpc) rpc.AddString(item.c_str());
  if (!rpc.empty()) GDALSetMetadata(dataset, rpc.List(), "RPC");
}

// With a band for each name. `stamp` is empty for none, and `threads` compress.
GdalDataset create_geotiff(const AtomicFile& file, const Grid& grid, const SampleFormat& format,
                           const std::vector<std::string>& band_names, const std::string& stamp, int threads = 1) {
  start_gdal();
  const NoSidecars no_sidecars;
  const GdalFailures failures;
  const auto bands = static_cast<int>(band_names.size());
  const std::string thread_option = "NUM_THREADS=" + std::to_string(threads);
  const char* const options[] = {"TILED=YES", "INTERLEAVE=BAND", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER",
                                 thread_option.c_str(), format.declares_nodata ? "SPARSE_OK=TRUE" : "SPARSE_OK=FALSE",
                                 format.type == GDT_Float32 ? "PREDICTOR=3" : "PREDICTOR=1",
                                 // Else a fourth band of bytes would be taken for alpha.
                                 bands > 3 ? "PHOTOMETRIC=MINISBLACK" : nullptr, nullptr};
  GdalDataset dataset(GDALCreate(GDALGetDriverByName("GTiff"), file.temporary_path().c_str(),
                                 static_cast<int>(grid.size.columns), static_cast<int>(grid.size.rows), bands,
                                 format.type, options));
  failures.check_write(dataset != nullptr, file.target());
  for (int index = 0; index < bands; ++index) {
    GDALRasterBandH band = GDALGetRasterBand(dataset.get(), index + 1);
    if (format.declares_nodata) GDALSetRasterNoDataValue(band, format.nodata);
    GDALSetDescription(band, band_names[index].c_str());
  }
  set_georeference(dataset.get(), grid.georeference);
  if (!stamp.empty()) GDALSetMetadataItem(dataset.get(), kStampKey, stamp.c_str(), nullptr);
  failures.check_write(true, file.target());
  return dataset;
}

void close_geotiff(GdalDataset dataset, const AtomicFile& file) {
  const NoSidecars no_sidecars;
  const GdalFailures failures;
  dataset.reset();
  failures.check_write(true, file.target());
}

void describe_classes(GDALRasterBandH band, const ClassTable& classes) {
  for (const MapClass& entry : classes) {
    GDALSetMetadataItem(band, fmt::format("CLASS_{}", entry.value).c_str(), entry.name.c_str(), nullptr);
  }
  if (GDALDataTypeIsSigned(GDALGetRasterDataType(band)) != 0) return;  // TIFF has no palette for these
  const Owned<GDALDestroyColorTable> table(GDALCreateColorTable(GPI_RGB));
  for (const MapClass& entry : classes) {
    const GDALColorEntry color{channel(entry.color, 16), channel(entry.color, 8), channel(entry.color, 0), 255};
    GDALSetColorEntry(table.get(), static_cast<int>(entry.value), &color);
  }
  GDALSetRasterColorTable(band, table.get());
}

// GeoTIFF's keys cannot express every CRS. One that the file has lost goes in the sidecar.
std::string lost_crs_xml(const fs::path& written, const Georeference& georeference) {
  if (georeference.crs.empty() || !georeference.control_points.empty()) return "";
  const Crs wanted(OSRNewSpatialReference(georeference.crs.c_str()));
  const NoSidecars no_sidecars;
  const GdalDataset dataset = open_raster(written);
  OGRSpatialReferenceH kept = GDALGetSpatialRef(dataset.get());
  const char* const options[] = {"IGNORE_DATA_AXIS_TO_SRS_AXIS_MAPPING=YES", nullptr};
  if (!wanted || (kept != nullptr && OSRIsSameEx(kept, wanted.get(), options) != 0)) return "";
  return fmt::format("  <SRS>{}</SRS>\n", escape_xml(georeference.crs));
}

// The file must be closed. It gets no sidecar if `xml` is empty.
void seal_with_sidecar(AtomicFile& file, const std::string& xml) {
  seal(file);
  if (xml.empty()) return;
  AtomicFile& sidecar = file.add_sidecar(".aux.xml");
  sidecar.append("<PAMDataset>\n" + xml + "</PAMDataset>\n");
  seal(sidecar);
}

// The sidecars of an earlier file would lend it their statistics, legend, overviews or mask.
void commit_without_sidecars(AtomicFile& file) { file.commit({".aux.xml", ".ovr", ".msk"}); }

}  // namespace

MapWriter::MapWriter(const fs::path& path, Size size, Georeference georeference, ClassTable classes,
                     const std::string& stamp)
    : file_(path), georeference_(std::move(georeference)), classes_(std::move(classes)) {
  const SampleFormat format = format_for(classes_);
  GdalDataset blank = create_geotiff(blank_.emplace(path), {size, georeference_}, format, {"class"}, stamp);
  const NoSidecars no_sidecars;
  const GdalFailures failures;
  describe_classes(GDALGetRasterBand(blank.get(), 1), classes_);
  failures.check_write(true, path);
  close_geotiff(std::move(blank), file_);
  tiles_ = std::make_unique<ClassTiles>(path, size, classes_, GDALGetDataTypeSizeBytes(format.type),
                                        static_cast<int32_t>(format.nodata));
}

MapWriter::MapWriter(const fs::path& path, Size size, Georeference georeference, const std::string& quantity,
                     const std::string& stamp)
    : file_(path), georeference_(std::move(georeference)) {
  close_geotiff(
      create_geotiff(blank_.emplace(path), {size, georeference_}, format_for(Storage::float32), {quantity}, stamp),
      file_);
  tiles_ = std::make_unique<ClassTiles>(path, size, classes_, sizeof(float),
                                        std::bit_cast<int32_t>(std::numeric_limits<float>::quiet_NaN()));
}

MapWriter::~MapWriter() = default;

void MapWriter::write_values(const Window& window, std::span<const float> values) {
  DELTA_ASSERT(classes_.empty());
  bits_.resize(values.size());
  std::ranges::transform(values, bits_.begin(), [](float value) { return std::bit_cast<int32_t>(value); });
  tiles_->write(window, bits_);
}

void MapWriter::write(const Window& window, std::span<const int32_t> classes) { tiles_->write(window, classes); }

void MapWriter::finish(const ClassAreas& areas) {
  assemble_cog(blank_.value().temporary_path(), tiles_->finish(), file_);
  tiles_.reset();
  blank_.reset();
  const std::string xml =
      lost_crs_xml(file_.temporary_path(), georeference_) + (classes_.empty() ? "" : legend_xml(classes_, areas));
  seal_with_sidecar(file_, xml);
}

void MapWriter::commit() {
  if (blank_) finish({});
  commit_without_sidecars(file_);
}

FloatRasterWriter::FloatRasterWriter(const fs::path& path, Size size, Georeference georeference,
                                     const std::vector<std::string>& band_names, Storage storage,
                                     const std::string& stamp)
    : file_(path),
      grid_{size, std::move(georeference)},
      bands_(std::ssize(band_names)),
      storage_(storage),
      // GDAL hangs or aborts if one of its threads cannot start.
      dataset_(create_geotiff(file_, grid_, format_for(storage), band_names, stamp,
                              has_address_limit() ? 1 : sharing_threads())),
      pixels_received_(ceil_div(size.columns, kBlockSide) * ceil_div(size.rows, kBlockSide)) {}

void FloatRasterWriter::write(const Window& window, std::span<const float> values) {
  constexpr size_t kMostWaitingBytes = 48 << 20;
  DELTA_ASSERT(intersection(window, whole(grid_.size)) == window);
  DELTA_ASSERT(values.empty() || std::ssize(values) == window.area() * bands_);
  const GDALDataType type = format_for(storage_).type;
  const int sample_bytes = GDALGetDataTypeSizeBytes(type);
  const int pixel_bytes = static_cast<int>(bands_) * sample_bytes;
  if (type != GDT_Float32) {
    rounded_.resize(values.size() * sample_bytes);
    GDALCopyWords64(values.data(), GDT_Float32, sizeof(float), rounded_.data(), type, sample_bytes, std::ssize(values));
  }
  const std::byte* pixels = type == GDT_Float32 ? std::as_bytes(values).data() : rounded_.data();
  for (const Window& area : blocks_under(window, grid_.size, {kBlockSide, kBlockSide})) {
    const int64_t block = area.row / kBlockSide * ceil_div(grid_.size.columns, kBlockSide) + area.column / kBlockSide;
    const Window stored{area.row, area.column, kBlockSide, kBlockSide};
    const Window part = intersection(area, window);
    for (int64_t row = part.row; !values.empty() && row < part.end_row(); ++row) {
      const std::byte* from = pixels + window.index_of(row, part.column) * pixel_bytes;
      std::byte* to = &planes_of(block)[stored.index_of(row, part.column) * sample_bytes];
      for (int64_t band = 0; band < bands_; ++band) {
        GDALCopyWords64(from + band * sample_bytes, type, pixel_bytes, to + band * stored.area() * sample_bytes, type,
                        sample_bytes, part.columns);
      }
    }
    pixels_received_[block] += static_cast<int32_t>(part.area());
    if (pixels_received_[block] == area.area()) flush(block);
    // The last block is the one whose missing part comes latest.
    if (pending_.size() * stored.area() * pixel_bytes > kMostWaitingBytes) flush(pending_.rbegin()->first);
  }
}

FloatRasterWriter::Planes& FloatRasterWriter::planes_of(int64_t block) {
  Planes& planes = pending_[block];
  if (!planes.empty()) return planes;
  const SampleFormat format = format_for(storage_);
  const int sample_bytes = GDALGetDataTypeSizeBytes(format.type);
  const int64_t samples = kBlockSide * kBlockSide * bands_;
  planes.resize(samples * sample_bytes);
  if (pixels_received_[block] > 0) {
    transfer(false, block, planes);
  } else {
    GDALCopyWords64(&format.nodata, GDT_Float64, 0, planes.data(), format.type, sample_bytes, samples);
  }
  return planes;
}

void FloatRasterWriter::transfer(bool writes, int64_t block, Planes& planes) {
  const NoSidecars no_sidecars;
  const GdalFailures failures;
  const int64_t across = ceil_div(grid_.size.columns, kBlockSide);
  for (int index = 0; index < bands_; ++index) {
    const CPLErr status = (writes ? GDALWriteBlock : GDALReadBlock)(
        GDALGetRasterBand(dataset_.get(), index + 1), static_cast<int>(block % across),
        static_cast<int>(block / across), &planes[index * planes.size() / bands_]);
    failures.check_write(status == CE_None, file_.target());
  }
}

void FloatRasterWriter::flush(int64_t block) {
  if (auto node = pending_.extract(block)) transfer(true, block, node.mapped());
}

void FloatRasterWriter::finish() {
  while (!pending_.empty()) flush(pending_.begin()->first);
  close_geotiff(std::move(dataset_), file_);
  seal_with_sidecar(file_, lost_crs_xml(file_.temporary_path(), grid_.georeference));
}

void FloatRasterWriter::commit() {
  if (dataset_) finish();
  commit_without_sidecars(file_);
}

}  // namespace delta::imagery
