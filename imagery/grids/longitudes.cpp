#include "imagery/grids/longitudes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <numbers>
#include <string_view>

#include "imagery/gdal/gdal_api.h"
#include "imagery/grids/shapes.h"

namespace delta::imagery {
namespace {

constexpr std::string_view kCylindrical[] = {SRS_PT_MERCATOR_1SP, SRS_PT_MERCATOR_2SP, SRS_PT_EQUIRECTANGULAR,
                                             SRS_PT_CYLINDRICAL_EQUAL_AREA, SRS_PT_MILLER_CYLINDRICAL};

double measure_period(OGRSpatialReferenceH crs) {
  // Rounded, since WKT gives a degree to only so many digits.
  const double turn = std::round(2e3 * std::numbers::pi / OSRGetAngularUnits(crs, nullptr)) / 1e3;
  if (OSRIsGeographic(crs) != 0) return turn;
  if (std::ranges::count(kCylindrical, text_of(OSRGetAttrValue(crs, "PROJECTION", 0))) == 0) return 0;
  const Crs angles(OSRCloneGeogCS(crs));
  if (!angles) return 0;
  OSRSetAxisMappingStrategy(angles.get(), OAMS_TRADITIONAL_GIS_ORDER);
  const CrsTransformation projection(OCTNewCoordinateTransformation(angles.get(), crs));
  // Of two quarters of a turn, at most one crosses the projection's edge.
  double xs[] = {-turn / 4, 0, turn / 4};
  double ys[] = {0, 0, 0};
  if (!projection || OCTTransform(projection.get(), 3, xs, ys, nullptr) == 0) return 0;
  return 4 * std::min(std::abs(xs[1] - xs[0]), std::abs(xs[2] - xs[1]));
}

// `lines` are those of one line or polygon, the outline first.
bool join_lines(const std::vector<OGRGeometryH>& lines, double period) {
  OGREnvelope drawn;
  OGR_G_GetEnvelope(lines[0], &drawn);
  const double jump = 0.75 * period;
  // A box around the whole world jumps too, but it is tall. Metres that pass for degrees lie far outside.
  if (drawn.MaxX - drawn.MinX < jump || drawn.MaxY - drawn.MinY > period / 6 || drawn.MinX < -period ||
      drawn.MaxX > period) {
    return false;
  }
  const double start = OGR_G_GetX(lines[0], 0);
  const auto joined = [&](double x) { return x + turns_toward(x, start, period); };
  Box box;
  bool jumps = false;
  for (int at = 0; at < OGR_G_GetPointCount(lines[0]); ++at) {
    const double x = OGR_G_GetX(lines[0], at);
    jumps = jumps || (at > 0 && std::abs(x - OGR_G_GetX(lines[0], at - 1)) > jump);
    box.add(Point{joined(x), 0});
  }
  if (!jumps || box.width() == 0 || box.width() > period / 2) return false;
  // A belt from -179 to 179, such as the tropics, would become a long sliver.
  const double height = drawn.MaxY - drawn.MinY;
  if (height > period / 72 && height > 5 * box.width()) return false;
  for (OGRGeometryH line : lines) {
    for (int at = 0; at < OGR_G_GetPointCount(line); ++at)
      OGR_G_SetPoint_2D(line, at, joined(OGR_G_GetX(line, at)), OGR_G_GetY(line, at));
  }
  return true;
}

}  // namespace

double period_of(const std::string& crs) {
  if (crs.empty()) return 0;
  constexpr size_t kMostKept = 256;
  static std::mutex mutex;
  static std::map<std::string, double> known;
  const std::lock_guard lock(mutex);
  if (const auto found = known.find(crs); found != known.end()) return found->second;
  if (known.size() == kMostKept) known.clear();
  start_gdal();
  const GdalFailures silenced;
  const Crs parsed = crs_from(crs);
  return known[crs] = parsed ? measure_period(parsed.get()) : 0;
}

double turns_toward(double x, double near, double period) {
  // Both edges of a world map are half a turn from its middle, give or take rounding, and both stay where they are.
  if (period == 0 || !(std::abs(near - x) > (0.5 + 1e-9) * period)) return 0;
  return period * std::round((near - x) / period);
}

std::vector<double> turns_of(double period) {
  return period == 0 ? std::vector{0.0} : std::vector{0.0, -period, period};
}

bool join_across_antimeridian(void* geometry, double period) {
  if (period == 0 || geometry == nullptr || OGR_G_IsEmpty(geometry) != 0) return false;
  const OGRwkbGeometryType type = wkbFlatten(OGR_G_GetGeometryType(geometry));
  if (type == wkbLineString) return join_lines({geometry}, period);
  std::vector<OGRGeometryH> parts;
  for (int part = 0; part < OGR_G_GetGeometryCount(geometry); ++part)
    parts.push_back(OGR_G_GetGeometryRef(geometry, part));
  if (type == wkbPolygon) return join_lines(parts, period);
  bool changed = false;
  for (OGRGeometryH part : parts) changed = join_across_antimeridian(part, period) || changed;
  return changed;
}

}  // namespace delta::imagery
