// A composite that brings a raster onto another grid.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "base/error.h"
#include "base/rounding.h"
#include "imagery/rasters/raster_cache.h"
#include "imagery/scenes/composite.h"

namespace delta::imagery {
namespace {

// Resampling goes by fixed blocks, so that a pixel's value does not depend on the window that is read.
constexpr int64_t kBlockSide = 256;
// A block of a far coarser grid is resampled in parts, each from no more source values than this.
constexpr int64_t kMostSourceValues = 4 << 20;

PixelReader open_shifted(const Scene& source, Size shift, Size size) {
  const auto read = [=](const Window& window, Pixels& pixels) {
    source.read(shifted(window, shift.rows, shift.columns), pixels);
    pixels.window = window;
    const Window inside = intersection(window, whole(size));
    if (inside == window) return;
    const std::vector<uint8_t> valid = std::exchange(pixels.valid, std::vector<uint8_t>(window.area()));
    for (int64_t row = inside.row; row < inside.end_row(); ++row) {
      const int64_t first = window.index_of(row, inside.column);
      std::copy_n(&valid[first], inside.columns, &pixels.valid[first]);
    }
  };
  const auto surely_invalid = [=](const Window& window) {
    return source.surely_invalid(shifted(window, shift.rows, shift.columns));
  };
  return {read, surely_invalid, source.declares_validity()};
}

struct Resampler {
  Scene source;
  GridMapping mapping;
  Resampling resampling;
  Size size;
  std::shared_ptr<RasterCache> cache;
  Size margin = mapping.margin_for(resampling);
  uint64_t id = new_raster_id();

  void read(const Window& window, Pixels& pixels) const {
    const int64_t bands = source.band_count();
    clear_pixels(window, bands, pixels);
    for (const Window& area : blocks_under(window, size, {kBlockSide, kBlockSide})) {
      const Block block = fetch(area);
      if (!block) continue;
      copy_window(reinterpret_cast<const float*>(block->data()), area, pixels.values.data(), window, bands);
      const Window part = intersection(area, window);
      for (int64_t row = part.row; row < part.end_row(); ++row) {
        for (int64_t pixel = window.index_of(row, part.column), end = pixel + part.columns; pixel < end; ++pixel) {
          const float* values = &pixels.values[pixel * bands];
          pixels.valid[pixel] =
              std::all_of(values, values + bands, [](float value) { return std::isnan(value); }) ? 0 : 1;
        }
      }
    }
  }

  bool surely_invalid(const Window& window) const {
    const Window needed = mapping.source_window(intersection(window, whole(size)), margin);
    return needed.empty() || source.surely_invalid(needed);
  }

  // Its invalid pixels are NaN in every band. Null if it lies outside the source.
  Block fetch(const Window& area) const {
    const BlockKey key{id, area.row, area.column};
    if (Block found = cache->find(key)) return found;
    if (surely_invalid(area)) return nullptr;
    std::vector<float> values(area.area() * source.band_count(), NAN);
    resample(area, area, values);
    const std::span bytes = std::as_bytes(std::span(values));
    return cache->insert(key, {bytes.begin(), bytes.end()});
  }

  void resample(const Window& part, const Window& area, std::vector<float>& values) const {
    const int64_t bands = source.band_count();
    const Window needed = mapping.source_window(part, margin);
    if (needed.empty()) return;
    if (needed.area() * bands > kMostSourceValues && part.area() > 1) {
      for (const Window& quarter : cut_into_windows(part, {ceil_div(part.rows, 2), ceil_div(part.columns, 2)}))
        resample(quarter, area, values);
      return;
    }
    Pixels pixels;
    source.read(needed, pixels);
    std::vector<float> result(part.area() * bands);
    mapping.resample(resampling, needed, pixels.values, pixels.valid, part, result);
    copy_window(result.data(), part, values.data(), area, bands);
  }
};

}  // namespace

RasterInfo regridded(RasterInfo raster, const Grid& grid, Resampling resampling) {
  if (!is_placed(raster.georeference) || !is_placed(grid.georeference)) {
    if (raster.size == grid.size) return raster;
    throw Error(fmt::format("'{}' is {}, and cannot be brought onto a grid of {}, since {} has no georeferencing",
                            raster.path.string(), describe(raster.size), describe(grid.size),
                            is_placed(raster.georeference) ? "that" : "it"),
                "give files that belong together one size, or georeference them");
  }
  const GridMapping mapping(grid_of(raster), grid);
  if (mapping.shift() == Size() && raster.size == grid.size) return raster;
  const auto open = [mapping, resampling, size = grid.size](const Composite::Parts& parts, const BandRequest& request) {
    const Scene source = request.open(parts[0]);
    if (mapping.shift()) return open_shifted(source, *mapping.shift(), size);
    const Resampler resampler{source, mapping, resampling, size, request.cache};
    return PixelReader{std::bind_front(&Resampler::read, resampler),
                       std::bind_front(&Resampler::surely_invalid, resampler), source.declares_validity()};
  };
  RasterInfo info = composite_of({std::move(raster)}, open);
  info.size = grid.size;
  info.georeference = grid.georeference;
  return info;
}

}  // namespace delta::imagery
