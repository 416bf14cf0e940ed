#include "imagery/scenes/composite.h"

#include <algorithm>
#include <iterator>
#include "imagery/gdal/files_behind.h"
#include "imagery/rasters/raster.h"

namespace delta::imagery {

RasterInfo described_like(const RasterInfo& part, std::shared_ptr<const Composite> composite) {
  RasterInfo info{.path = part.path, .size = part.size, .bands = part.bands, .georeference = part.georeference};
  for (BandInfo& band : info.bands) {
    band.nodata_as_read = scaled_nodata(band, {});
    band.nodata.reset();
    band.is_scaled = band.is_scaled || band.scale != 1 || band.offset != 0;
    band.scale = 1;
    band.offset = 0;
  }
  info.composite = std::move(composite);
  return info;
}

void clear_pixels(const Window& window, int64_t bands, Pixels& pixels) {
  pixels.window = window;
  pixels.not_finite = 0;
  pixels.has_gaps = false;
  pixels.values.assign(window.area() * bands, 0);
  pixels.valid.assign(window.area(), 0);
}

std::vector<std::filesystem::path> files_behind(const RasterInfo& info) {
  if (!info.composite) return files_behind(open_raster(info.source()));
  std::vector<std::filesystem::path> files;
  for (const RasterInfo* part : info.composite->parts())
    std::ranges::move(files_behind(*part), std::back_inserter(files));
  return files;
}

}  // namespace delta::imagery
