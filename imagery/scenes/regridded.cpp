#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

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

class ShiftedReader final : public PixelReader {
 public:
  ShiftedReader(Scene source, Size shift, Size size) : source_(std::move(source)), shift_(shift), size_(size) {}

  void read(const Window& window, Pixels& pixels) const override {
    source_.read(in_source(window), pixels);
    pixels.window = window;
    const Window inside = intersection(window, whole(size_));
    for (int64_t row = window.row; inside != window && row < window.end_row(); ++row) {
      for (int64_t column = window.column; column < window.end_column(); ++column) {
        if (intersection({row, column, 1, 1}, inside).empty()) pixels.valid[window.index_of(row, column)] = 0;
      }
    }
  }
  bool surely_invalid(const Window& window) const override { return source_.surely_invalid(in_source(window)); }
  bool declares_validity() const override { return source_.declares_validity(); }

 private:
  Window in_source(const Window& window) const {
    return {window.row + shift_.rows, window.column + shift_.columns, window.rows, window.columns};
  }

  Scene source_;
  Size shift_;
  Size size_;
};

class ResamplingReader final : public PixelReader {
 public:
  ResamplingReader(Scene source, GridMapping mapping, Resampling resampling, Size size,
                   std::shared_ptr<RasterCache> cache)
      : source_(std::move(source)),
        mapping_(std::move(mapping)),
        resampling_(resampling),
        margin_(mapping_.margin_for(resampling)),
        size_(size),
        cache_(std::move(cache)) {}

  void read(const Window& window, Pixels& pixels) const override {
    const int64_t bands = source_.band_count();
    clear_pixels(window, bands, pixels);
    for (const Window& area : blocks_under(window, size_, {kBlockSide, kBlockSide})) {
      const Block block = fetch(area);
      const auto* values = reinterpret_cast<const float*>(block->data());
      const Window part = block->empty() ? Window() : intersection(area, window);
      for (int64_t row = part.row; row < part.end_row(); ++row) {
        const float* from = values + area.index_of(row, part.column) * bands;
        const int64_t first = window.index_of(row, part.column);
        std::copy_n(from, part.columns * bands, &pixels.values[first * bands]);
        for (int64_t at = 0; at < part.columns; ++at, from += bands)
          pixels.valid[first + at] =
              std::all_of(from, from + bands, [](float value) { return std::isnan(value); }) ? 0 : 1;
      }
    }
  }

  bool surely_invalid(const Window& window) const override {
    const Window needed = mapping_.source_window(intersection(window, whole(size_)), margin_);
    return needed.empty() || source_.surely_invalid(needed);
  }
  bool declares_validity() const override { return source_.declares_validity(); }

 private:
  // Its invalid pixels are NaN in every band. It is empty if it lies outside the source.
  Block fetch(const Window& area) const {
    const BlockKey key{id_, area.row, area.column};
    if (Block found = cache_->find(key)) return found;
    auto bytes = std::make_shared<std::vector<std::byte>>();
    if (surely_invalid(area)) return bytes;
    std::vector<float> values(area.area() * source_.band_count(), std::numeric_limits<float>::quiet_NaN());
    resample(area, area, values);
    bytes->resize(values.size() * sizeof(float));
    std::memcpy(bytes->data(), values.data(), bytes->size());
    cache_->insert(key, bytes);
    return bytes;
  }

  void resample(const Window& part, const Window& area, std::vector<float>& values) const {
    const int64_t bands = source_.band_count();
    const Window needed = mapping_.source_window(part, margin_);
    if (needed.empty()) return;
    if (needed.area() * bands > kMostSourceValues && part.area() > 1) {
      for (const Window& quarter :
           cut_into_windows(part, {ceil_div(part.rows, int64_t{2}), ceil_div(part.columns, int64_t{2})})) {
        resample(quarter, area, values);
      }
      return;
    }
    Pixels pixels;
    source_.read(needed, pixels);
    std::vector<float> result(part.area() * bands);
    mapping_.resample(resampling_, needed, pixels.values, pixels.valid, part, result);
    for (int64_t row = part.row; row < part.end_row(); ++row) {
      std::copy_n(&result[part.index_of(row, part.column) * bands], part.columns * bands,
                  &values[area.index_of(row, part.column) * bands]);
    }
  }

  Scene source_;
  GridMapping mapping_;
  Resampling resampling_;
  Size margin_;
  Size size_;
  std::shared_ptr<RasterCache> cache_;
  uint64_t id_ = new_raster_id();
};

class Regridded final : public Composite {
 public:
  Regridded(RasterInfo source, GridMapping mapping, Size size, Resampling resampling)
      : source_(std::move(source)), mapping_(std::move(mapping)), size_(size), resampling_(resampling) {}

  std::shared_ptr<const PixelReader> open(const std::vector<int>& bands, const ValidityRules& rules,
                                          const std::shared_ptr<RasterCache>& cache) const override {
    Scene source(source_, bands, rules, cache);
    if (mapping_.shift()) return std::make_shared<ShiftedReader>(std::move(source), *mapping_.shift(), size_);
    return std::make_shared<ResamplingReader>(std::move(source), mapping_, resampling_, size_, cache);
  }
  std::vector<const RasterInfo*> parts() const override { return {&source_}; }

 private:
  RasterInfo source_;
  GridMapping mapping_;
  Size size_;
  Resampling resampling_;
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
  GridMapping mapping(grid_of(raster), grid);
  if (mapping.shift() == Size() && raster.size == grid.size) return raster;
  RasterInfo info = described_like(raster, nullptr);
  info.size = grid.size;
  info.georeference = grid.georeference;
  info.composite = std::make_shared<Regridded>(std::move(raster), std::move(mapping), grid.size, resampling);
  return info;
}

}  // namespace delta::imagery
