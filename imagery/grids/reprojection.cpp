#include "imagery/grids/reprojection.h"

#include <fmt/core.h>
#include <ogr_spatialref.h>

#include <cmath>
#include <numbers>

#include "base/collect.h"
#include "base/error.h"
#include "base/log.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/grids/longitudes.h"

namespace delta::imagery {
namespace {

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
  return fmt::format("a CRS without a code ({})", take_text(text));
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
  const GdalFailures silenced;
  const std::lock_guard lock(mutex_);
  transform_points(points, [&](int count, double* xs, double* ys, int* succeeded) {
    OCTTransformEx(transformation, count, xs, ys, nullptr, succeeded);
  });
}

CrsOnGrid::CrsOnGrid(const std::string& crs, const Grid& grid)
    : reprojection_(Reprojection::between(crs, grid.georeference.crs)),
      size_(grid.size),
      grid_period_(period_of(grid.georeference.crs)),
      period_(crs.empty() ? grid_period_ : period_of(crs)),
      placement_(grid) {}

void CrsOnGrid::place(std::span<Point> points, const Window& window, bool wraps) const {
  if (reprojection_) reprojection_->forward(points);
  if (wraps && grid_period_ != 0) {
    Point middle = centre_of(window);
    placement_.to_crs({&middle, 1});
    for (Point& point : points) point.x += turns_toward(point.x, middle.x, grid_period_);
  }
  placement_.to_pixels(points);
}

std::vector<Point> CrsOnGrid::mesh_under(const Window& window, int steps) const {
  std::vector<Point> mesh = mesh_over(window, steps);
  placement_.to_crs(mesh);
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
  return collect(turns_of(period_), [&](double turn) { return box.shifted(turn); });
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
  std::array steps = unit_steps_from(place);
  to_degrees_->forward(steps);
  const Point degree = degree_at(steps[0].y);
  const auto east = [&](size_t end) { return std::remainder(steps[end].x - steps[0].x, 360) * degree.x; };
  const auto north = [&](size_t end) { return (steps[end].y - steps[0].y) * degree.y; };
  // UTM and national grids are true to well within a hundredth, and a GIS buffers by their own metres.
  const auto is_off = [&](size_t end) { return std::abs(std::hypot(east(end), north(end)) / unit_ - 1) > 0.01; };
  return is_off(1) || is_off(2) ? std::array{east(1), east(2), north(1), north(2)} : nominal;
}

CommonGround::CommonGround(std::vector<Grid> grids)
    : grids_(std::move(grids)), placements_(grids_.size()), neighbours_(grids_.size()) {
  Extents extents;
  for (size_t index = 0; index < grids_.size(); ++index) {
    if (!is_placed(grids_[index].georeference)) continue;
    placements_[index].emplace("", grids_[index]);
    extents.add(index, extent_of(grids_[index]), grids_[index].georeference.crs);
  }
  try {
    for (size_t index = 0; index < grids_.size(); ++index) {
      if (placements_[index]) neighbours_[index] = extents.near(grids_[index]);
      std::erase(neighbours_[index], index);
    }
  } catch (const Error& error) {
    log::warning(std::string("cannot tell which images show the same ground, as ") + error.what());
  }
}

std::vector<std::pair<size_t, Window>> CommonGround::elsewhere(size_t grid, const Window& window) const {
  std::vector<std::pair<size_t, Window>> found;
  if (neighbours_[grid].empty()) return found;
  const std::vector<Point> mesh = placements_[grid]->mesh_under(window, 2);
  for (const size_t other : neighbours_[grid]) {
    std::vector<Point> points = mesh;
    const auto reprojection = Reprojection::between(grids_[grid].georeference.crs, grids_[other].georeference.crs);
    if (reprojection) reprojection->forward(points);
    placements_[other]->to_pixels(points);
    const Box box = box_around(points);
    if (box.empty()) continue;
    const int64_t row = std::llround(box.low.y);
    const int64_t column = std::llround(box.low.x);
    const Window inside = intersection({row, column, std::llround(box.high.y) - row, std::llround(box.high.x) - column},
                                       whole(grids_[other].size));
    if (!inside.empty()) found.emplace_back(other, inside);
  }
  return found;
}

}  // namespace delta::imagery
