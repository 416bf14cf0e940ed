#include "imagery/grids/reprojection.h"

#include <cpl_conv.h>
#include <fmt/core.h>
#include <gdal.h>
#include <ogr_spatialref.h>

#include <cmath>
#include <map>
#include <numbers>

#include "base/error.h"
#include "imagery/gdal/crs.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/grids/longitudes.h"

namespace delta::imagery {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kDegree = std::numbers::pi / 180;

Crs crs_of(const std::string& wkt) {
  Crs crs = crs_from(wkt);
  if (!crs) throw Error("cannot understand the CRS " + wkt, "assign the file a standard one");
  return crs;
}

std::string name_of(void* crs) {
  const char* name = OSRGetName(crs);
  if (name != nullptr && std::string_view(name) != "unknown" && std::string_view(name) != "unnamed") return name;
  char* text = nullptr;
  const GdalFailures silenced;
  OSRExportToProj4(crs, &text);
  const std::unique_ptr<char, decltype(&VSIFree)> owner(text, VSIFree);
  return fmt::format("a CRS without a code ({})", text == nullptr ? "" : text);
}

void move_by(const Transform& t, std::span<Point> points) {
  for (Point& p : points) p = {t[0] + p.x * t[1] + p.y * t[2], t[3] + p.x * t[4] + p.y * t[5]};
}

void move_by(const GridMapping& mapping, std::span<Point> points) {
  Positions positions;
  for (const Point& point : points) {
    positions.columns.push_back(point.x);
    positions.rows.push_back(point.y);
  }
  mapping.to_target(positions);
  for (size_t at = 0; at < points.size(); ++at) points[at] = {positions.columns[at], positions.rows[at]};
}

// Edges bend between the points of a mesh, though by far less than this.
Box with_room_for_bends(const Box& box) {
  const Point room{box.width() / 100, box.height() / 100};
  return {{box.low.x - room.x, box.low.y - room.y}, {box.high.x + room.x, box.high.y + room.y}};
}

}  // namespace

std::shared_ptr<const Reprojection> Reprojection::between(const std::string& from, const std::string& to) {
  if (from.empty() || to.empty() || from == to) return nullptr;
  constexpr size_t kMostKept = 256;
  static std::mutex mutex;
  // Never destroyed, since PROJ may be gone by then.
  static auto& known = *new std::map<std::pair<std::string, std::string>, std::shared_ptr<const Reprojection>>;
  const std::lock_guard lock(mutex);
  if (const auto found = known.find({from, to}); found != known.end()) return found->second;
  if (known.size() == kMostKept) known.clear();
  start_gdal();
  const Crs source = crs_of(from);
  const Crs target = crs_of(to);
  const bool same = OSRIsSame(source.get(), target.get()) != 0;
  return known[{from, to}] = same ? nullptr : std::make_shared<const Reprojection>(source.get(), target.get());
}

Reprojection::Reprojection(void* from, void* to) : starts_in_degrees_(OSRIsGeographic(from) != 0) {
  const GdalFailures failures;
  forward_.reset(OCTNewCoordinateTransformation(from, to), OCTDestroyCoordinateTransformation);
  backward_.reset(OCTNewCoordinateTransformation(to, from), OCTDestroyCoordinateTransformation);
  if (forward_ && backward_) return;
  throw Error(fmt::format("there is no way from the CRS '{}' to '{}'", name_of(from), name_of(to)),
              "check the files' CRSs; labels.crs replaces that of vector labels");
}

void Reprojection::transform(void* transformation, std::span<Point> points) const {
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Point& point : points) {
    xs.push_back(point.x);
    ys.push_back(point.y);
  }
  std::vector<int> succeeded(points.size());
  const GdalFailures silenced;
  const std::lock_guard lock(mutex_);
  OCTTransformEx(transformation, static_cast<int>(points.size()), xs.data(), ys.data(), nullptr, succeeded.data());
  for (size_t at = 0; at < points.size(); ++at) {
    points[at] = succeeded[at] != 0 && std::isfinite(xs[at] + ys[at]) ? Point{xs[at], ys[at]} : Point{kNan, kNan};
  }
}

CrsOnGrid::CrsOnGrid(const std::string& crs, const Grid& grid)
    : reprojection_(Reprojection::between(crs, grid.georeference.crs)),
      size_(grid.size),
      grid_period_(period_of(grid.georeference.crs)),
      period_(crs.empty() ? grid_period_ : period_of(crs)) {
  if (!grid.georeference.transform) {
    // The ground as a grid. Its rows count southwards, since GDAL takes the identity for no georeferencing.
    transform_ = inverse_ = {0, 1, 0, 0, 0, -1};
    const Grid ground{{1, 1}, {.transform = transform_}};
    onto_pixels_.emplace(ground, grid);
    onto_ground_.emplace(grid, ground);
    return;
  }
  transform_ = *grid.georeference.transform;
  if (GDALInvGeoTransform(transform_.data(), inverse_.data()) == 0) {
    throw Error("an image's pixels have no size on the ground", "check its georeferencing with gdalinfo");
  }
}

void CrsOnGrid::to_ground(std::span<Point> pixels) const {
  if (onto_ground_) move_by(*onto_ground_, pixels);
  move_by(transform_, pixels);
}

void CrsOnGrid::to_pixels(std::span<Point> points) const { place(points, whole(size_), true); }

void CrsOnGrid::to_pixels(std::span<Point> points, const Window& window) const {
  place(points, window, reprojection_ != nullptr);
}

void CrsOnGrid::place(std::span<Point> points, const Window& window, bool wraps) const {
  if (reprojection_) reprojection_->forward(points);
  if (wraps && grid_period_ != 0) {
    Point middle{static_cast<double>(window.column) + static_cast<double>(window.columns) / 2,
                 static_cast<double>(window.row) + static_cast<double>(window.rows) / 2};
    to_ground({&middle, 1});
    for (Point& point : points) point.x += turns_toward(point.x, middle.x, grid_period_);
  }
  move_by(inverse_, points);
  if (onto_pixels_) move_by(*onto_pixels_, points);
}

std::vector<Point> CrsOnGrid::mesh_under(const Window& window, int steps) const {
  std::vector<Point> mesh;
  for (int down = 0; down <= steps; ++down) {
    for (int across = 0; across <= steps; ++across) {
      mesh.push_back({static_cast<double>(window.column) + static_cast<double>(window.columns * across) / steps,
                      static_cast<double>(window.row) + static_cast<double>(window.rows * down) / steps});
    }
  }
  to_ground(mesh);
  if (reprojection_) reprojection_->backward(mesh);
  return mesh;
}

std::vector<Box> CrsOnGrid::boxes_under(const Window& window) const {
  std::vector<Point> mesh = mesh_under(window, is_affine() ? 1 : 8);
  std::erase_if(mesh, [](Point point) { return std::isnan(point.x); });
  if (mesh.empty()) return {};
  const double middle = mesh[mesh.size() / 2].x;
  Box box;
  // PROJ cuts the world at the antimeridian.
  for (const Point& point : mesh)
    box.add(Point{point.x + (reprojection_ ? turns_toward(point.x, middle, period_) : 0), point.y});
  if (!is_affine()) box = with_room_for_bends(box);
  if (reprojection_ && reprojection_->starts_in_degrees() && grid_period_ == 0 && box.width() > period_ / 4) {
    // The window may lie near a pole, where a mesh misses both longitudes and latitudes.
    const double pole = period_ / 4;
    box = {{-2 * pole, box.high.y < 0 ? -pole : box.low.y}, {2 * pole, box.low.y > 0 ? pole : box.high.y}};
  }
  std::vector<Box> boxes;
  for (const double turn : turns_of(period_))
    boxes.push_back({{box.low.x + turn, box.low.y}, {box.high.x + turn, box.high.y}});
  return boxes;
}

std::vector<size_t> Extents::near(const Grid& grid) const {
  std::vector<size_t> numbers;
  for (const auto& [crs, extents] : of_crs_) {
    const std::vector<Box> ground = CrsOnGrid(crs, grid).boxes_under(whole(grid.size));
    for (const auto& entry : extents) {
      const auto meets = [&](const Box& box) { return box.meets(entry.second); };
      if (std::ranges::any_of(ground, meets)) numbers.push_back(entry.first);
    }
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::string wkt_of(void* crs) {
  char* text = nullptr;
  const char* const options[] = {"FORMAT=WKT2_2019", nullptr};
  if (crs != nullptr) OSRExportToWktEx(crs, &text, options);
  const std::unique_ptr<char, decltype(&VSIFree)> owner(text, VSIFree);
  return text == nullptr ? "" : text;
}

std::string parse_crs(const std::string& text) {
  start_gdal();
  const GdalFailures silenced;
  OGRSpatialReference crs;
  const char* const options[] = {"ALLOW_NETWORK_ACCESS=NO", nullptr};
  return crs.SetFromUserInput(text.c_str(), options) == OGRERR_NONE ? wkt_of(OGRSpatialReference::ToHandle(&crs)) : "";
}

Box extent_of(const Grid& grid) {
  const std::vector<Box> boxes = CrsOnGrid("", grid).boxes_under(whole(grid.size));
  return boxes.empty() ? Box() : boxes.front();
}

std::string describe_extent(const Box& box, const std::string& crs) {
  return fmt::format("x {:.9g} to {:.9g}, y {:.9g} to {:.9g} {}", box.low.x, box.high.x, box.low.y, box.high.y,
                     crs.empty() ? "without a CRS" : "in " + name_of(crs_of(crs).get()));
}

std::string describe_extent(const Grid& grid) {
  return is_placed(grid.georeference) ? describe_extent(extent_of(grid), grid.georeference.crs) : describe(grid.size);
}

GroundScale::GroundScale(const std::string& wkt) {
  if (wkt.empty()) return;
  const Crs crs = crs_of(wkt);
  in_degrees_ = OSRIsGeographic(crs.get()) != 0;
  unit_ = in_degrees_ ? OSRGetAngularUnits(crs.get(), nullptr) / kDegree : OSRGetLinearUnits(crs.get(), nullptr);
  if (OSRIsProjected(crs.get()) != 0) to_degrees_ = Reprojection::between(wkt, parse_crs("EPSG:4326"));
}

std::array<double, 4> GroundScale::at(Point place) const {
  // WGS 84's radii of curvature, as metres to a degree.
  const auto degree_at = [](double latitude) {
    constexpr double kRadius = 6378137;
    constexpr double kSquaredEccentricity = 0.00669438;
    const double squared = 1 - kSquaredEccentricity * std::pow(std::sin(latitude * kDegree), 2);
    return Point{kDegree * kRadius * std::max(std::cos(latitude * kDegree), 1e-6) / std::sqrt(squared),
                 kDegree * kRadius * (1 - kSquaredEccentricity) / std::pow(squared, 1.5)};
  };
  if (in_degrees_) {
    const Point degree = degree_at(place.y * unit_);
    return {degree.x * unit_, 0, 0, degree.y * unit_};
  }
  const std::array<double, 4> nominal{unit_, 0, 0, unit_};
  if (!to_degrees_) return nominal;
  std::array<Point, 3> steps{place, {place.x + 1, place.y}, {place.x, place.y + 1}};
  to_degrees_->forward(steps);
  const Point degree = degree_at(steps[0].y);
  const auto east = [&](size_t end) { return std::remainder(steps[end].x - steps[0].x, 360) * degree.x; };
  const auto north = [&](size_t end) { return (steps[end].y - steps[0].y) * degree.y; };
  // UTM and national grids are true to well within a hundredth, and a GIS buffers by their own metres.
  const auto is_off = [&](size_t end) { return std::abs(std::hypot(east(end), north(end)) / unit_ - 1) > 0.01; };
  return is_off(1) || is_off(2) ? std::array{east(1), east(2), north(1), north(2)} : nominal;
}

}  // namespace delta::imagery
