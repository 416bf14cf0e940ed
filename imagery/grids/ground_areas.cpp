#include "imagery/grids/ground_areas.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "base/collect.h"
#include "base/rounding.h"
#include "imagery/gdal/gdal_api.h"

namespace delta::imagery {
namespace {

using Vector = std::array<double, 3>;

constexpr int kBlockShift = 8;
constexpr int64_t kBlockSide = 1 << kBlockShift;
// Across this, the areas of Mercator's pixels differ by a thousandth at 60 degrees, and their sum is still exact.
constexpr double kWidestCellMetres = 2000;
constexpr int kLargestCellShift = 6;
constexpr size_t kMostCellsKept = 1 << 21;

Vector difference(const Vector& a, const Vector& b) { return {a[0] - b[0], a[1] - b[1], a[2] - b[2]}; }

double area_between_diagonals(const Vector& a, const Vector& b) {
  return std::hypot(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]) / 2;
}

}  // namespace

int64_t ClassAreas::total_pixels() const { return std::accumulate(pixels.begin(), pixels.end(), int64_t{0}); }

double ClassAreas::share_of(size_t index) const {
  const double ground = std::accumulate(square_metres.begin(), square_metres.end(), 0.0);
  if (ground > 0) return square_metres[index] / ground;
  return static_cast<double>(pixels[index]) / static_cast<double>(std::max<int64_t>(total_pixels(), 1));
}

// Puts pixels' corners in space, where neither the poles nor the antimeridian are special.
struct GroundAreas::Ground {
  Placement placement;
  CrsTransformation to_angles;
  double unit = 1;        // in radians; or in metres, for a flat local CRS
  double semi_major = 0;  // 0 for that
  double squared_eccentricity = 0;

  Vector in_space(Point place) const {
    const auto [x, y] = place;
    if (semi_major == 0) return {x * unit, y * unit, 0};
    // A global grid whose first centres lie on the pole reaches beyond it.
    const double latitude = std::clamp(y * unit, -std::numbers::pi / 2, std::numbers::pi / 2);
    const double sine = std::sin(latitude);
    const double radius = semi_major / std::sqrt(1 - squared_eccentricity * sine * sine);
    const double from_axis = radius * std::cos(latitude);
    return {from_axis * std::cos(x * unit), from_axis * std::sin(x * unit), radius * (1 - squared_eccentricity) * sine};
  }

  // Not finite for a place that is off the globe.
  std::vector<Vector> in_space(std::vector<Point> places) const {
    const GdalFailures silenced;
    placement.to_crs(places);
    if (to_angles) {
      transform_points(places, [&](int count, double* xs, double* ys, int* succeeded) {
        OCTTransformEx(to_angles.get(), count, xs, ys, nullptr, succeeded);
      });
    }
    return collect(places, [&](Point place) { return in_space(place); });
  }

  // False if the CRS does not say what its coordinates are on the ground.
  bool learn(const std::string& wkt) {
    const GdalFailures silenced;
    const Crs crs(OSRNewSpatialReference(wkt.c_str()));
    if (!crs) return false;
    if (OSRIsLocal(crs.get()) != 0) {
      char* name = nullptr;
      unit = OSRGetLinearUnits(crs.get(), &name);
      return name != nullptr && std::string_view(name) != "unknown";
    }
    const Crs angles(OSRCloneGeogCS(crs.get()));
    if (!angles) return false;
    unit = OSRGetAngularUnits(angles.get(), nullptr);
    semi_major = OSRGetSemiMajor(angles.get(), nullptr);
    squared_eccentricity = 1 - std::pow(OSRGetSemiMinor(angles.get(), nullptr) / semi_major, 2);
    if (OSRIsGeographic(crs.get()) != 0) return true;
    for (void* each : {crs.get(), angles.get()}) OSRSetAxisMappingStrategy(each, OAMS_TRADITIONAL_GIS_ORDER);
    to_angles.reset(OCTNewCoordinateTransformation(crs.get(), angles.get()));
    return to_angles != nullptr;
  }
};

GroundAreas::GroundAreas(const Grid& grid) : size_(grid.size) {
  if (!is_placed(grid.georeference) || grid.georeference.crs.empty() || lies_nowhere_on_earth(grid.georeference))
    return;
  start_gdal();
  auto ground = std::make_unique<Ground>(Ground{Placement(grid)});
  if (!ground->learn(grid.georeference.crs)) return;
  ground_ = std::move(ground);
  const double side = std::sqrt(measure_cells({size_.rows / 2, size_.columns / 2, 1, 1})[0]);
  while (side > 0 && cell_shift_ < kLargestCellShift && side * (2 << cell_shift_) <= kWidestCellMetres) ++cell_shift_;
}

GroundAreas::~GroundAreas() = default;

std::vector<double> GroundAreas::measure_cells(const Window& block) const {
  const int64_t side = int64_t{1} << cell_shift_;
  const Size cells{ceil_div(block.rows, side), ceil_div(block.columns, side)};
  std::vector<Point> corners;
  for (int64_t down = 0; down <= cells.rows; ++down) {
    for (int64_t across = 0; across <= cells.columns; ++across) {
      corners.push_back({static_cast<double>(std::min(block.column + across * side, block.end_column())),
                         static_cast<double>(std::min(block.row + down * side, block.end_row()))});
    }
  }
  const std::vector<Vector> points = ground_->in_space(corners);
  const int64_t stride = kBlockSide >> cell_shift_;
  std::vector<double> areas(cells.rows * stride);
  for (int64_t down = 0; down < cells.rows; ++down) {
    for (int64_t across = 0; across < cells.columns; ++across) {
      const int64_t top = down * (cells.columns + 1) + across;
      const int64_t bottom = top + cells.columns + 1;
      const double area = area_between_diagonals(difference(points[bottom + 1], points[top]),
                                                 difference(points[bottom], points[top + 1]));
      const double pixels = (corners[bottom].y - corners[top].y) * (corners[top + 1].x - corners[top].x);
      areas[down * stride + across] = std::isfinite(area) ? area / pixels : 0;
    }
  }
  return areas;
}

double GroundAreas::of_pixel(int64_t row, int64_t column) {
  if (!ground_) return 0;
  const int64_t stride = kBlockSide >> cell_shift_;
  const int64_t block = (row >> kBlockShift << 32) + (column >> kBlockShift);
  if (block != current_block_) {
    if (blocks_.size() * stride * stride > kMostCellsKept) blocks_.clear();
    std::vector<double>& cells = blocks_[block];
    if (cells.empty()) {
      cells = measure_cells(intersection(
          {round_down(row, kBlockSide), round_down(column, kBlockSide), kBlockSide, kBlockSide}, whole(size_)));
    }
    current_block_ = block;
    current_cells_ = cells.data();
  }
  return current_cells_[((row & (kBlockSide - 1)) >> cell_shift_) * stride +
                        ((column & (kBlockSide - 1)) >> cell_shift_)];
}

ClassAreas GroundAreas::none_for(size_t classes) const {
  return {std::vector<int64_t>(classes), std::vector<double>(are_known() ? classes : 0)};
}

void GroundAreas::add(const Window& window, std::span<const int32_t> classes, ClassAreas& areas) {
  if (classes.empty()) return;
  // Pixels are counted cell by cell, since those of a cell have one area. A column of blocks goes at a time, so that
  // each is measured once however wide the window is.
  const int64_t side = ground_ ? int64_t{1} << cell_shift_ : kBlockSide;
  for (int64_t left = round_down(window.column, kBlockSide); left < window.end_column(); left += kBlockSide) {
    const Window part = intersection(window, {window.row, left, window.rows, kBlockSide});
    for (int64_t top = round_down(part.row, side); top < part.end_row(); top += side) {
      for (int64_t column = round_down(part.column, side); column < part.end_column(); column += side) {
        add_cell(window, intersection({top, column, side, side}, part), classes, areas);
      }
    }
  }
}

void GroundAreas::add_cell(const Window& window, const Window& cell, std::span<const int32_t> classes,
                           ClassAreas& areas) {
  const auto add_pixels = [&](int32_t index, int64_t pixels) {
    if (index < 0 || pixels == 0) return;
    areas.pixels[index] += pixels;
    if (ground_) areas.square_metres[index] += static_cast<double>(pixels) * of_pixel(cell.row, cell.column);
  };
  const auto count_in_row = [&](int64_t row, int32_t index) {
    const int32_t* line = &classes[window.index_of(row, cell.column)];
    int32_t count = 0;
    for (int64_t at = 0; at < cell.columns; ++at) count += line[at] == index ? 1 : 0;
    return count;
  };
  // A vectorised pass for each of a few classes is quicker than one that adds to counters in memory.
  constexpr int64_t kFewClasses = 8;
  if (std::ssize(areas.pixels) <= std::min(kFewClasses, cell.columns)) {
    for (int32_t index = 0; index < std::ssize(areas.pixels); ++index) {
      int64_t pixels = 0;
      for (int64_t row = cell.row; row < cell.end_row(); ++row) pixels += count_in_row(row, index);
      add_pixels(index, pixels);
    }
    return;
  }
  for (int64_t row = cell.row; row < cell.end_row(); ++row) {
    const int32_t* line = &classes[window.index_of(row, cell.column)];
    if (count_in_row(row, line[0]) == cell.columns) {
      add_pixels(line[0], cell.columns);
    } else {
      for (int64_t at = 0; at < cell.columns; ++at) add_pixels(line[at], 1);
    }
  }
}

}  // namespace delta::imagery
