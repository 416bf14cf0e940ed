#include "imagery/grids/grid_mapping.h"

#include <cpl_string.h>
#include <fmt/core.h>
#include <gdal_alg.h>
#include <gdalwarper.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <list>
#include <mutex>

#include "base/error.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/grids/grid_transformer.h"
#include "imagery/grids/longitudes.h"

namespace delta::imagery {
namespace {

constexpr double kLargestError = GridTransformer::kLargestError;
// Far beyond any raster, and still safe to count with.
constexpr double kFarthest = 1e12;

std::atomic<uint64_t> next_mapping_id = 0;

bool is_near(Point place) { return std::abs(place.x) < kFarthest && std::abs(place.y) < kFarthest; }

// With `turn` added to the target's x.
std::optional<Size> whole_shift(const Grid& source, const Grid& target, double turn) {
  const Transform inverse = inverse_of(*source.georeference.transform);
  Transform turned = *target.georeference.transform;
  turned[0] += turn;
  const auto in_source = [&](Point place) { return transformed(transformed(place, turned), inverse); };
  const Point origin = in_source({0, 0});
  if (!is_near(origin)) return std::nullopt;
  // At the source's own corners, since only there does a difference show.
  for (const Point corner : mesh_over(whole(source.size), 1)) {
    const Point found = in_source({corner.x - std::round(origin.x), corner.y - std::round(origin.y)});
    if (std::hypot(found.x - corner.x, found.y - corner.y) > 2 * kLargestError) return std::nullopt;
  }
  return Size{std::llround(origin.y), std::llround(origin.x)};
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

}  // namespace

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

// A transformer serves one thread, is slow to make and large to keep, so the latest few of all mappings are lent out.
void GridMapping::with_transformer(const std::function<void(const GridTransformer&)>& use) const {
  constexpr size_t kMostKept = 64;
  using Entry = std::pair<uint64_t, std::unique_ptr<GridTransformer>>;
  static std::mutex mutex;
  // Never destroyed, since PROJ may be gone by then.
  static auto& idle = *new std::list<Entry>;
  std::list<Entry> held;
  std::unique_lock lock(mutex);
  if (const auto found = std::ranges::find(idle, id_, &Entry::first); found != idle.end())
    held.splice(held.end(), idle, found);
  lock.unlock();
  start_gdal();
  if (held.empty())
    held.emplace_back(
        id_, std::make_unique<GridTransformer>(*source_, *target_, has_one_crs_, source_period_, target_period_));
  const GdalFailures silenced;
  use(*held.front().second);
  lock.lock();
  idle.splice(idle.begin(), held);
  if (idle.size() > kMostKept) idle.pop_back();
}

void GridMapping::move(bool to_source, std::span<Point> points) const {
  with_transformer([&](const GridTransformer& transformer) { transformer.move_together(to_source, points); });
  std::ranges::replace_if(points, std::not_fn(is_near), Point{NAN, NAN});
}

// From a mesh and not the corners, since edges bend and some of a window may have no place.
Window GridMapping::outline_of(bool to_source, const Window& window) const {
  std::vector<Point> mesh = mesh_over(window, 10);
  move(to_source, mesh);
  const Box box = box_around(mesh);
  if (box.empty()) return {};
  const auto first = [](double low) { return static_cast<int64_t>(std::floor(low + kLargestError)); };
  const auto count = [&](double low, double high) {
    return std::max<int64_t>(static_cast<int64_t>(std::ceil(high - kLargestError)) - first(low), 1);
  };
  return {first(box.low.y), first(box.low.x), count(box.low.y, box.high.y), count(box.low.x, box.high.x)};
}

Window GridMapping::window_of(bool to_source, const Window& window) const {
  const int64_t sign = to_source ? 1 : -1;
  if (shift_) return shifted(window, sign * shift_->rows, sign * shift_->columns);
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
    if (!intersection(polar, window).empty()) found = bounding_window(found, polar_row);
  }
  for (const int turns : {-1, 1}) {
    const double column = static_cast<double>(found.column) + turns * turn;
    if (column + static_cast<double>(found.columns) < 1 || column > static_cast<double>(other.size.columns - 1))
      continue;
    return bounding_window(found, {found.row, 0, found.rows, other.size.columns});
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
  return found.empty() ? Window() : intersection(grown(found, margin), whole(source_->size));
}

Window GridMapping::target_window(const Window& source) const {
  return source.empty() ? Window() : window_of(false, unrolled(source));
}

void GridMapping::source_positions(const Window& target, Positions& positions) const {
  positions.columns.resize(target.area());
  positions.rows.resize(target.area());
  std::vector<double> heights(target.columns);
  std::vector<int> succeeded(target.columns);
  with_transformer([&](const GridTransformer& transformer) {
    for (int64_t row = 0; row < target.rows; ++row) {
      double* columns = &positions.columns[row * target.columns];
      double* rows = &positions.rows[row * target.columns];
      for (int64_t at = 0; at < target.columns; ++at) {
        columns[at] = static_cast<double>(target.column + at) + 0.5;
        rows[at] = static_cast<double>(target.row + row) + 0.5;
        heights[at] = 0;
      }
      GDALApproxTransform(transformer.approximate(), 1, static_cast<int>(target.columns), columns, rows, heights.data(),
                          succeeded.data());
      for (int64_t at = 0; at < target.columns; ++at) {
        if (succeeded[at] == 0) columns[at] = rows[at] = NAN;
      }
    }
  });
}

// At one place for the whole mapping. GDAL would work it out for each window, and so give each another kernel.
std::array<double, 2> GridMapping::target_pixels_per_source_pixel() const {
  std::array steps = unit_steps_from(centre_of(unrolled(source_window(whole(target_->size)))));
  to_target(steps);
  const auto length = [&](Point end) {
    const double found = std::hypot(end.x - steps[0].x, end.y - steps[0].y);
    return found > 0 ? found : 1;
  };
  return {length(steps[1]), length(steps[2])};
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
  std::vector<std::vector<float>> to(bands, std::vector<float>(target.area(), NAN));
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

  GDALWarpKernel kernel;
  kernel.papszWarpOptions = options.List();
  kernel.eResample =
      std::array{GRA_NearestNeighbour, GRA_Bilinear, GRA_Cubic, GRA_Average}.at(static_cast<size_t>(resampling));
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
  with_transformer([&](const GridTransformer& transformer) {
    const GdalFailures failures;
    kernel.pTransformerArg = transformer.approximate();
    if (kernel.PerformWarp() != CE_None) throw Error("resampling failed: " + failures.cause());
  });
  for (int64_t band = 0; band < bands; ++band) {
    for (int64_t pixel = 0; pixel < target.area(); ++pixel) result[pixel * bands + band] = to[band][pixel];
  }
}

Placement::Placement(const Grid& grid) : transform_(grid.georeference.transform.value_or(kPixelSpace)) {
  if (grid.georeference.transform || !is_placed(grid.georeference)) return;
  const Grid coordinates{{1, 1}, {.transform = kPixelSpace}};
  onto_crs_.emplace(grid, coordinates);
  onto_pixels_.emplace(coordinates, grid);
}

void Placement::to_crs(std::span<Point> points) const {
  if (onto_crs_) return onto_crs_->to_target(points);
  for (Point& point : points) point = transformed(point, transform_);
}

void Placement::to_pixels(std::span<Point> points) const {
  if (onto_pixels_) return onto_pixels_->to_target(points);
  const Transform inverse = inverse_of(transform_);
  for (Point& point : points) point = transformed(point, inverse);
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
