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
  if (georeference.rpc.empty()) return;
  std::vector<char*> items;
  for (std::string& item : georeference.rpc) items.push_back(item.data());
  items.push_back(nullptr);
  GDALSetMetadata(dataset, items.data(), "RPC");
}

}  // namespace

BlockWriter::BlockWriter(const std::filesystem::path& path, std::filesystem::path target, const TiffLayout& layout,
                         const Georeference& georeference)
    : target_(std::move(target)),
      layout_(layout),
      sample_bytes_(GDALGetDataTypeSizeBytes(layout.type)),
      blocks_across_(ceil_div(layout.size.columns, kSide)),
      pixels_received_(blocks_across_ * ceil_div(layout.size.rows, kSide)) {
  start_gdal();
  const NoSidecars no_sidecars;
  const GdalFailures failures;
  const std::string threads = "NUM_THREADS=" + std::to_string(layout.threads);
  const char* const options[] = {"TILED=YES", "INTERLEAVE=BAND", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER",
                                 threads.c_str(), layout.declares_nodata ? "SPARSE_OK=TRUE" : "SPARSE_OK=FALSE",
                                 layout.type == GDT_Float32 ? "PREDICTOR=3" : "PREDICTOR=1",
                                 // Else a fourth band of bytes would be taken for alpha.
                                 layout.bands > 3 ? "PHOTOMETRIC=MINISBLACK" : nullptr, nullptr};
  dataset_.reset(GDALCreate(GDALGetDriverByName("GTiff"), path.c_str(), static_cast<int>(layout.size.columns),
                            static_cast<int>(layout.size.rows), layout.bands, layout.type, options));
  failures.check_write(dataset_ != nullptr, target_);
  for (int index = 0; layout.declares_nodata && index < layout.bands; ++index)
    GDALSetRasterNoDataValue(band(index), layout.nodata);
  set_georeference(dataset_.get(), georeference);
  if (!layout.stamp.empty()) GDALSetMetadataItem(dataset_.get(), kStampKey, layout.stamp.c_str(), nullptr);
  failures.check_write(true, target_);
}

void BlockWriter::write(const Window& window, const void* pixels) {
  DELTA_ASSERT(intersection(window, whole(layout_.size)) == window);
  const int pixel_bytes = layout_.bands * sample_bytes_;
  for (int64_t top = round_down(window.row, kSide); top < window.end_row(); top += kSide) {
    for (int64_t left = round_down(window.column, kSide); left < window.end_column(); left += kSide) {
      const int64_t block = top / kSide * blocks_across_ + left / kSide;
      const Window area{top, left, kSide, kSide};
      const Window part = intersection(area, window);
      for (int64_t row = part.row; pixels != nullptr && row < part.end_row(); ++row) {
        const auto* source = static_cast<const std::byte*>(pixels) + window.index_of(row, part.column) * pixel_bytes;
        std::byte* destination = &planes_of(block)[area.index_of(row, part.column) * sample_bytes_];
        for (int64_t index = 0; index < layout_.bands; ++index) {
          GDALCopyWords64(source + index * sample_bytes_, layout_.type, pixel_bytes,
                          destination + index * area.area() * sample_bytes_, layout_.type, sample_bytes_, part.columns);
        }
      }
      pixels_received_[block] += static_cast<int32_t>(part.area());
      if (pixels_received_[block] == intersection(area, whole(layout_.size)).area()) flush(block);
      // The last block is the one whose missing part comes latest.
      if (pending_.size() * kSide * kSide * pixel_bytes > kMostPendingBytes) flush(pending_.rbegin()->first);
    }
  }
}

BlockWriter::Planes& BlockWriter::planes_of(int64_t block) {
  Planes& planes = pending_[block];
  if (!planes.empty()) return planes;
  const int64_t samples = kSide * kSide * layout_.bands;
  planes.resize(samples * sample_bytes_);
  if (pixels_received_[block] > 0) {
    transfer(GF_Read, block, planes);
  } else {
    GDALCopyWords64(&layout_.nodata, GDT_Float64, 0, planes.data(), layout_.type, sample_bytes_, samples);
  }
  return planes;
}

void BlockWriter::transfer(GDALRWFlag direction, int64_t block, Planes& planes) {
  const NoSidecars no_sidecars;
  const GdalFailures failures;
  const auto across = static_cast<int>(block % blocks_across_);
  const auto down = static_cast<int>(block / blocks_across_);
  for (int index = 0; index < layout_.bands; ++index) {
    std::byte* plane = &planes[index * kSide * kSide * sample_bytes_];
    const CPLErr status = (direction == GF_Read ? GDALReadBlock : GDALWriteBlock)(band(index), across, down, plane);
    failures.check_write(status == CE_None, target_);
  }
}

void BlockWriter::flush(int64_t block) {
  auto node = pending_.extract(block);
  if (!node) return;
  transfer(GF_Write, block, node.mapped());
}

void BlockWriter::close() {
  while (!pending_.empty()) flush(pending_.begin()->first);
  const NoSidecars no_sidecars;
  const GdalFailures failures;
  dataset_.reset();
  failures.check_write(true, target_);
}

}  // namespace delta::imagery
