#include "imagery/maps/block_writer.h"

#include <string>
#include <utility>

#include "base/error.h"
#include "base/rounding.h"
#include "imagery/search/stamp.h"

namespace delta::imagery {
namespace {

constexpr int64_t kSide = 256;  // GDAL's default for a tiled GeoTIFF
constexpr size_t kMostPendingBytes = 48 << 20;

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

}  // namespace

BlockWriter::BlockWriter(const AtomicFile& file, const Grid& grid, const SampleFormat& format,
                         const std::vector<std::string>& band_names, const std::string& stamp, int threads)
    : target_(file.target()),
      size_(grid.size),
      bands_(static_cast<int>(band_names.size())),
      format_(format),
      sample_bytes_(GDALGetDataTypeSizeBytes(format_.type)),
      blocks_across_(ceil_div(size_.columns, kSide)),
      pixels_received_(blocks_across_ * ceil_div(size_.rows, kSide)) {
  start_gdal();
  const NoSidecars no_sidecars;
  const GdalFailures failures;
  const std::string thread_option = "NUM_THREADS=" + std::to_string(threads);
  const char* const options[] = {"TILED=YES", "INTERLEAVE=BAND", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER",
                                 thread_option.c_str(), format_.declares_nodata ? "SPARSE_OK=TRUE" : "SPARSE_OK=FALSE",
                                 format_.type == GDT_Float32 ? "PREDICTOR=3" : "PREDICTOR=1",
                                 // Else a fourth band of bytes would be taken for alpha.
                                 bands_ > 3 ? "PHOTOMETRIC=MINISBLACK" : nullptr, nullptr};
  dataset_.reset(GDALCreate(GDALGetDriverByName("GTiff"), file.temporary_path().c_str(),
                            static_cast<int>(size_.columns), static_cast<int>(size_.rows), bands_, format_.type,
                            options));
  failures.check_write(dataset_ != nullptr, target_);
  for (int index = 0; format_.declares_nodata && index < bands_; ++index)
    GDALSetRasterNoDataValue(band(index), format_.nodata);
  set_georeference(dataset_.get(), grid.georeference);
  for (int index = 0; index < bands_; ++index) GDALSetDescription(band(index), band_names[index].c_str());
  if (!stamp.empty()) GDALSetMetadataItem(dataset_.get(), kStampKey, stamp.c_str(), nullptr);
  failures.check_write(true, target_);
}

void BlockWriter::write(const Window& window, const void* pixels) {
  DELTA_ASSERT(intersection(window, whole(size_)) == window);
  const int pixel_bytes = bands_ * sample_bytes_;
  for (const Window& area : blocks_under(window, size_, {kSide, kSide})) {
    const int64_t block = area.row / kSide * blocks_across_ + area.column / kSide;
    const Window stored{area.row, area.column, kSide, kSide};
    const Window part = intersection(area, window);
    for (int64_t row = part.row; pixels != nullptr && row < part.end_row(); ++row) {
      const auto* source = static_cast<const std::byte*>(pixels) + window.index_of(row, part.column) * pixel_bytes;
      std::byte* destination = &planes_of(block)[stored.index_of(row, part.column) * sample_bytes_];
      for (int64_t index = 0; index < bands_; ++index) {
        GDALCopyWords64(source + index * sample_bytes_, format_.type, pixel_bytes,
                        destination + index * stored.area() * sample_bytes_, format_.type, sample_bytes_, part.columns);
      }
    }
    pixels_received_[block] += static_cast<int32_t>(part.area());
    if (pixels_received_[block] == area.area()) flush(block);
    // The last block is the one whose missing part comes latest.
    if (pending_.size() * kSide * kSide * pixel_bytes > kMostPendingBytes) flush(pending_.rbegin()->first);
  }
}

BlockWriter::Planes& BlockWriter::planes_of(int64_t block) {
  Planes& planes = pending_[block];
  if (!planes.empty()) return planes;
  const int64_t samples = kSide * kSide * bands_;
  planes.resize(samples * sample_bytes_);
  if (pixels_received_[block] > 0) {
    transfer(GF_Read, block, planes);
  } else {
    GDALCopyWords64(&format_.nodata, GDT_Float64, 0, planes.data(), format_.type, sample_bytes_, samples);
  }
  return planes;
}

void BlockWriter::transfer(GDALRWFlag direction, int64_t block, Planes& planes) {
  const NoSidecars no_sidecars;
  const GdalFailures failures;
  const auto across = static_cast<int>(block % blocks_across_);
  const auto down = static_cast<int>(block / blocks_across_);
  for (int index = 0; index < bands_; ++index) {
    std::byte* plane = &planes[index * kSide * kSide * sample_bytes_];
    const CPLErr status = (direction == GF_Read ? GDALReadBlock : GDALWriteBlock)(band(index), across, down, plane);
    failures.check_write(status == CE_None, target_);
  }
}

void BlockWriter::flush(int64_t block) {
  if (auto node = pending_.extract(block)) transfer(GF_Write, block, node.mapped());
}

void BlockWriter::close() {
  while (!pending_.empty()) flush(pending_.begin()->first);
  const NoSidecars no_sidecars;
  const GdalFailures failures;
  dataset_.reset();
  failures.check_write(true, target_);
}

}  // namespace delta::imagery
