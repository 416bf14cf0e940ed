#include "imagery/grids/grid_mapping.h"

#include <cpl_string.h>
#include <fmt/core.h>
#include <gdal_alg.h>
#include <gdalwarper.h>

#include <atomic>
#include <cmath>
#include <limits>
#include <list>
#include <mutex>

#include "base/error.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/grids/grid_transformer.h"
#include "imagery/grids/longitudes.h"

namespace delta::imagery {
namespace {

constexpr double kLargestError = 0.01;  // in source pixels
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
// Far beyond any raster, and still safe to count with.
constexpr double kFarthest = 1e12;

std::atomic<uint64_t> next_mapping_id = 0;

// With `turn` added to the target's x.
std::optional<Size> whole_shift(const Grid& source, const Grid& target, double turn) {
  Transform forward = *source.georeference.transform;
  Transform inverse{};
  if (GDALInvGeoTransform(forward.data(), inverse.data()) == 0) return std::nullopt;
  const Transform& t = *target.georeference.transform;
  const auto in_source = [&](double column, double row) {
    const double x = t[0] + turn + column * t[1] + row * t[2];
    const double y = t[3] + column * t[4] + row * t[5];
    return std::array{inverse[0] + x * inverse[1] + y * inverse[2], inverse[3] + x * inverse[4] + y * inverse[5]};
  };
  const std::array origin = in_source(0, 0);
  if (!(std::abs(origin[0]) < kFarthest && std::abs(origin[1]) < kFarthest)) return std::nullopt;
  const Size shift{std::llround(origin[1]), std::llround(origin[0])};
  // At the source's own corners, since only there does a difference show.
  for (const int64_t row : {int64_t{0}, source.size.rows}) {
    for (const int64_t column : {int64_t{0}, source.size.columns}) {
      const std::array found =
          in_source(static_cast<double>(column - shift.columns), static_cast<double>(row - shift.rows));
      if (std::hypot(found[0] - static_cast<double>(column), found[1] - static_cast<double>(row)) > 2 * kLargestError) {
        return std::nullopt;
      }
    }
  }
  return shift;
}

// None if the target lies on both ends of the source, as the shift then differs between its parts.
std::optional<Size> periodic_shift(const Grid& source, const Grid& target, double period) {
  if (!source.georeference.transform || !target.georeference.transform) return std::nullopt;
  const auto middle = [](const Grid& grid) {
    return transform_of_window(*grid.georeference.transform, {grid.size.rows / 2, grid.size.columns / 2})[0];
  };
  const auto width = [](const Grid& grid) {
    const Transform& t = *grid.georeference.transform;
    return std::abs(t[1]) * static_cast<double>(grid.size.columns) +
           std::abs(t[2]) * static_cast<double>(grid.size.rows);
  };
  const double turn = turns_toward(middle(target), middle(source), period);
  const double apart = std::abs(middle(target) + turn - middle(source));
  // The middles are only good to a pixel.
  const double slack = std::abs((*source.georeference.transform)[1]);
  const std::optional<Size> shift = whole_shift(source, target, turn);
  if (!shift || period == 0 || apart + (width(source) + width(target)) / 2 < period - slack) return shift;
  const Window under{shift->rows, shift->columns, target.size.rows, target.size.columns};
  return intersection(under, whole(source.size)).columns == under.columns ? shift : std::nullopt;
}

Window around_both(const Window& first, const Window& second) {
  const int64_t row = std::min(first.row, second.row);
  const int64_t column = std::min(first.column, second.column);
  return {row, column, std::max(first.end_row(), second.end_row()) - row,
          std::max(first.end_column(), second.end_column()) - column};
}

GDALResampleAlg algorithm_of(Resampling resampling) {
  constexpr std::array kAlgorithms = {GRA_NearestNeighbour, GRA_Bilinear, GRA_Cubic, GRA_Average};
  return kAlgorithms.at(static_cast<size_t>(resampling));
}

}  // namespace

struct GridMapping::Transformer {
  using Handle = std::unique_ptr<void, decltype(&GDALDestroyTransformer)>;

  uint64_t owner;
  std::unique_ptr<GridTransformer> exact;
  Handle approximate;  // uses `exact`
};

// A transformer serves one thread, is slow to make and large to keep, so the latest few are lent out.
class GridMapping::Lease {
 public:
  explicit Lease(const GridMapping& mapping) {
    {
      const std::lock_guard lock(pool().mutex);
      const auto found = std::ranges::find(pool().idle, mapping.id_, &Transformer::owner);
      if (found != pool().idle.end()) held_.splice(held_.end(), pool().idle, found);
    }
    if (held_.empty()) held_.push_back(make(mapping));
  }
  ~Lease() {
    constexpr size_t kMostKept = 64;
    const std::lock_guard lock(pool().mutex);
    pool().idle.splice(pool().idle.begin(), held_);
    if (pool().idle.size() > kMostKept) pool().idle.pop_back();
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  const GridTransformer& exact() const { return *held_.front().exact; }
  void* approximate() const { return held_.front().approximate.get(); }

 private:
  struct Pool {
    std::mutex mutex;
    std::list<Transformer> idle;
  };

  // Never destroyed, since PROJ may be gone by then.
  static Pool& pool() {
    static Pool* const instance = new Pool;
    return *instance;
  }

  static Transformer make(const GridMapping& mapping) {
    start_gdal();
    auto exact = std::make_unique<GridTransformer>(*mapping.source_, *mapping.target_, mapping.has_one_crs_,
                                                   mapping.source_period_, mapping.target_period_);
    void* approximate = GDALCreateApproxTransformer(GridTransformer::call, exact.get(), kLargestError);
    return {mapping.id_, std::move(exact), {approximate, GDALDestroyTransformer}};
  }

  std::list<Transformer> held_;
};

bool is_placed(const Georeference& georeference) {
  return georeference.transform || georeference.control_points.size() >= 3;
}

GridMapping::GridMapping(const Grid& source, const Grid& target)
    : source_period_(period_of(source.georeference.crs)),
      target_period_(period_of(target.georeference.crs)),
      has_one_crs_(have_same_crs(source.georeference, target.georeference)),
      id_(next_mapping_id++) {
  DELTA_ASSERT(is_placed(source.georeference) && is_placed(target.georeference));
  const auto kept = [&](Grid grid) {
    // A mosaic has thousands of mappings, and a CRS's text is most of each.
    if (has_one_crs_) std::string().swap(grid.georeference.crs);
    return std::make_shared<const Grid>(std::move(grid));
  };
  source_ = kept(source);
  target_ = kept(target);
  if (has_one_crs_) shift_ = periodic_shift(source, target, std::min(source_period_, target_period_));
}

Positions GridMapping::moved(bool to_source, Positions positions) const {
  const Lease lease(*this);
  const GdalFailures silenced;
  lease.exact().move_together(to_source, positions);
  for (size_t index = 0; index < positions.columns.size(); ++index) {
    const bool is_near = std::abs(positions.columns[index]) < kFarthest && std::abs(positions.rows[index]) < kFarthest;
    if (!is_near) positions.columns[index] = positions.rows[index] = kNan;
  }
  return positions;
}

void GridMapping::to_target(Positions& positions) const { positions = moved(false, std::move(positions)); }

// From a mesh and not the corners, since edges bend and some of a window may have no place.
Window GridMapping::outline_of(bool to_source, const Window& window) const {
  constexpr int kSteps = 10;
  Positions mesh;
  for (int down = 0; down <= kSteps; ++down) {
    for (int across = 0; across <= kSteps; ++across) {
      mesh.rows.push_back(static_cast<double>(window.row) + static_cast<double>(window.rows * down) / kSteps);
      mesh.columns.push_back(static_cast<double>(window.column) +
                             static_cast<double>(window.columns * across) / kSteps);
    }
  }
  mesh = moved(to_source, std::move(mesh));
  const auto span_of = [](std::vector<double>& places) {
    std::erase_if(places, [](double place) { return std::isnan(place); });
    if (places.empty()) return std::array<int64_t, 2>{};
    const auto first = static_cast<int64_t>(std::floor(std::ranges::min(places) + kLargestError));
    return std::array{
        first, std::max<int64_t>(static_cast<int64_t>(std::ceil(std::ranges::max(places) - kLargestError)) - first, 1)};
  };
  const auto [row, rows] = span_of(mesh.rows);
  const auto [column, columns] = span_of(mesh.columns);
  return {row, column, rows, columns};
}

Window GridMapping::window_of(bool to_source, const Window& window) const {
  if (shift_) {
    const int64_t sign = to_source ? 1 : -1;
    return {window.row + sign * shift_->rows, window.column + sign * shift_->columns, window.rows, window.columns};
  }
  Window found = outline_of(to_source, window);
  const Grid& other = to_source ? *source_ : *target_;
  const double period = to_source ? source_period_ : target_period_;
  if (period == 0 || found.empty() || !other.georeference.transform) return found;
  const double turn = period / std::abs((*other.georeference.transform)[1]);  // in columns
  if ((to_source ? target_period_ : source_period_) == 0 && static_cast<double>(found.columns) > turn / 4) {
    // Near a pole, a mesh misses both longitudes and latitudes.
    const Transform& t = *other.georeference.transform;
    const bool is_north = transform_of_window(t, {found.row + found.rows / 2, 0})[3] > 0;
    const Window polar_row{is_north == (t[5] < 0) ? 0 : other.size.rows - 1, 0, 1, other.size.columns};
    const Window polar = outline_of(!to_source, polar_row);
    if (!intersection(polar, window).empty()) found = around_both(found, polar_row);
  }
  for (const int turns : {-1, 1}) {
    const double column = static_cast<double>(found.column) + turns * turn;
    if (column + static_cast<double>(found.columns) < 1 || column > static_cast<double>(other.size.columns - 1))
      continue;
    return around_both(found, {found.row, 0, found.rows, other.size.columns});
  }
  return found;
}

// A window that goes round the world has no sensible outline in a UTM zone, so it is cut to the target's longitudes.
Window GridMapping::unrolled(const Window& source) const {
  if (source_period_ == 0 || target_period_ != 0 || has_one_crs_ || source.columns < source_->size.columns)
    return source;
  const Window own = outline_of(true, whole(target_->size));
  const bool is_on_both_ends = own.columns < source.columns && (own.column < 0 || own.end_column() > source.columns) &&
                               window_of(true, whole(target_->size)) != own;
  return is_on_both_ends ? Window{source.row, own.column, source.rows, own.columns} : source;
}

Window GridMapping::source_window(const Window& target, Size margin) const {
  const Window found = target.empty() ? Window() : window_of(true, target);
  if (found.empty()) return {};
  return intersection({found.row - margin.rows, found.column - margin.columns, found.rows + 2 * margin.rows,
                       found.columns + 2 * margin.columns},
                      whole(source_->size));
}

Window GridMapping::target_window(const Window& source) const {
  return source.empty() ? Window() : window_of(false, unrolled(source));
}

void GridMapping::source_positions(const Window& target, Positions& positions) const {
  positions.columns.resize(target.area());
  positions.rows.resize(target.area());
  const Lease lease(*this);
  const GdalFailures silenced;
  std::vector<double> heights(target.columns);
  std::vector<int> succeeded(target.columns);
  for (int64_t row = 0; row < target.rows; ++row) {
    double* columns = &positions.columns[row * target.columns];
    double* rows = &positions.rows[row * target.columns];
    for (int64_t at = 0; at < target.columns; ++at) {
      columns[at] = static_cast<double>(target.column + at) + 0.5;
      rows[at] = static_cast<double>(target.row + row) + 0.5;
      heights[at] = 0;
    }
    GDALApproxTransform(lease.approximate(), 1, static_cast<int>(target.columns), columns, rows, heights.data(),
                        succeeded.data());
    for (int64_t at = 0; at < target.columns; ++at) {
      if (succeeded[at] == 0) columns[at] = rows[at] = kNan;
    }
  }
}

// At one place for the whole mapping. GDAL would work it out for each window, and so give each another kernel.
std::array<double, 2> GridMapping::target_pixels_per_source_pixel() const {
  const Window used = unrolled(source_window(whole(target_->size)));
  const double row = static_cast<double>(used.row) + static_cast<double>(used.rows) / 2;
  const double column = static_cast<double>(used.column) + static_cast<double>(used.columns) / 2;
  Positions steps{{column, column + 1, column}, {row, row, row + 1}};
  to_target(steps);
  const auto length = [&](size_t end) {
    const double found = std::hypot(steps.columns[end] - steps.columns[0], steps.rows[end] - steps.rows[0]);
    return found > 0 ? found : 1;
  };
  return {length(1), length(2)};
}

Size GridMapping::margin_for(Resampling resampling) const {
  if (resampling == Resampling::nearest) return {1, 1};
  const auto [across, down] = target_pixels_per_source_pixel();
  const auto reach = [&](double scale) {
    return 1 + static_cast<int64_t>(std::ceil((resampling == Resampling::cubic ? 2 : 1) / std::min(scale, 1.0)));
  };
  return {reach(down), reach(across)};
}

void GridMapping::resample(Resampling resampling, const Window& source, std::span<const float> values,
                           std::span<const uint8_t> valid, const Window& target, std::span<float> result) const {
  const int64_t bands = std::ssize(values) / source.area();
  // The kernel takes planes, and may read one value past each.
  std::vector<std::vector<float>> from(bands, std::vector<float>(source.area() + 1));
  std::vector<std::vector<float>> to(bands, std::vector<float>(target.area(), std::numeric_limits<float>::quiet_NaN()));
  std::vector<GByte*> from_planes;
  std::vector<GByte*> to_planes;
  for (int64_t band = 0; band < bands; ++band) {
    for (int64_t pixel = 0; pixel < source.area(); ++pixel) from[band][pixel] = values[pixel * bands + band];
    from_planes.push_back(reinterpret_cast<GByte*>(from[band].data()));
    to_planes.push_back(reinterpret_cast<GByte*>(to[band].data()));
  }
  std::vector<GUInt32> valid_bits;
  if (std::ranges::count(valid, 0) > 0) {
    valid_bits.resize(source.area() / 32 + 2);
    for (int64_t pixel = 0; pixel < source.area(); ++pixel)
      valid_bits[pixel / 32] |= GUInt32{valid[pixel]} << (pixel % 32);
  }
  const auto [across, down] = target_pixels_per_source_pixel();
  CPLStringList options;
  options.SetNameValue("XSCALE", fmt::format("{}", across).c_str());
  options.SetNameValue("YSCALE", fmt::format("{}", down).c_str());
  options.SetNameValue("EXTRA_ELTS", "1");

  const Lease lease(*this);
  const GdalFailures failures;
  GDALWarpKernel kernel;
  kernel.papszWarpOptions = options.List();
  kernel.eResample = algorithm_of(resampling);
  kernel.eWorkingDataType = GDT_Float32;
  kernel.nBands = static_cast<int>(bands);
  kernel.nSrcXOff = static_cast<int>(source.column);
  kernel.nSrcYOff = static_cast<int>(source.row);
  kernel.nSrcXSize = static_cast<int>(source.columns);
  kernel.nSrcYSize = static_cast<int>(source.rows);
  kernel.papabySrcImage = from_planes.data();
  kernel.panUnifiedSrcValid = valid_bits.empty() ? nullptr : valid_bits.data();
  kernel.nDstXOff = static_cast<int>(target.column);
  kernel.nDstYOff = static_cast<int>(target.row);
  kernel.nDstXSize = static_cast<int>(target.columns);
  kernel.nDstYSize = static_cast<int>(target.rows);
  kernel.papabyDstImage = to_planes.data();
  kernel.pfnTransformer = GDALApproxTransform;
  kernel.pTransformerArg = lease.approximate();
  if (kernel.PerformWarp() != CE_None) throw Error("resampling failed: " + failures.cause());
  for (int64_t band = 0; band < bands; ++band) {
    for (int64_t pixel = 0; pixel < target.area(); ++pixel) result[pixel * bands + band] = to[band][pixel];
  }
}

Grid sub_grid(const Grid& grid, const Window& window) {
  Grid part{window.size(), grid.georeference};
  if (auto& transform = part.georeference.transform) transform = transform_of_window(*transform, window);
  for (ControlPoint& point : part.georeference.control_points) {
    point.row -= static_cast<double>(window.row);
    point.column -= static_cast<double>(window.column);
  }
  if (window.row != 0 || window.column != 0) part.georeference.rpc.clear();
  return part;
}

Grid coarsened(const Grid& grid, double factor) {
  const auto count = [&](int64_t pixels) {
    return std::max<int64_t>(std::llround(std::min(static_cast<double>(pixels) / factor, kFarthest)), 1);
  };
  Grid coarse{{count(grid.size.rows), count(grid.size.columns)}, grid.georeference};
  for (const size_t index : {1, 2, 4, 5}) coarse.georeference.transform.value()[index] *= factor;
  coarse.georeference.pixel_size *= factor;
  coarse.georeference.rpc.clear();
  return coarse;
}

}  // namespace delta::imagery
