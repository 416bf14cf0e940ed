#include "imagery/grids/georeference.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <numbers>
#include <utility>

#include "base/collect.h"
#include "base/error.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/grids/ground_areas.h"

namespace delta::imagery {
namespace {

// A projection's metres need not be the ground's: Web Mercator's are half as long at 60 degrees. Where they nearly
// are, the round number stands.
double pixel_size_in_metres(Georeference pixel, OGRSpatialReferenceH crs) {
  constexpr double kMetresPerDegree = 111'320;
  constexpr double kSame = 0.02;
  const Transform transform = pixel.transform.value();
  const double area = pixel_area(transform);
  if (OSRIsGeographic(crs) != 0)
    return kMetresPerDegree * std::sqrt(area * std::abs(std::cos(transform[3] * std::numbers::pi / 180)));
  const double nominal = std::sqrt(area) * OSRGetLinearUnits(crs, nullptr);
  // Measuring takes as long as opening a file.
  if (OSRGetUTMZone(crs, nullptr) != 0) return nominal;
  pixel.pixel_size = nominal;  // none would mean nowhere on Earth
  const double measured = std::sqrt(GroundAreas({{1, 1}, std::move(pixel)}).of_pixel(0, 0));
  return measured > 0 && std::abs(measured / nominal - 1) > kSame ? measured : nominal;
}

void read_crs(OGRSpatialReferenceH crs, Georeference& georeference) {
  georeference.crs = wkt_of(crs);
  if (const char* code = OSRGetAuthorityCode(crs, nullptr)) {
    georeference.crs_code = text_of(OSRGetAuthorityName(crs, nullptr)) + ":" + code;
  }
}

// It allows for the rounding of world files.
double tenth_of_a_pixel(const Transform& transform) {
  return 0.1 * std::min(std::hypot(transform[1], transform[4]), std::hypot(transform[2], transform[5]));
}

bool is_invertible(const Transform& transform) {
  return std::isnormal(pixel_area(transform)) && std::isfinite(transform[0]) && std::isfinite(transform[3]);
}

// By its middle, since global grids reach a little beyond the poles.
bool lies_on_earth(const Transform& middle, OGRSpatialReferenceH crs) {
  constexpr double kFarthestMetres = 1e9;
  if (OSRIsGeographic(crs) == 0)
    return std::hypot(middle[0], middle[3]) * OSRGetLinearUnits(crs, nullptr) < kFarthestMetres;
  const double latitude = std::abs(middle[3]) - std::abs(middle[4]) - std::abs(middle[5]);
  return latitude * OSRGetAngularUnits(crs, nullptr) <= std::numbers::pi / 2;
}

// Once, since a set's files tend to share a fault, and each is opened several times.
void warn_of_placing(std::once_flag& warned, const std::filesystem::path& name, const char* fault, const char* remedy) {
  std::call_once(warned, [&] {
    log::warning(fmt::format("'{}' has {}; other such files are not named", name.string(), fault), remedy);
  });
}

}  // namespace

Transform inverse_of(Transform transform) {
  Transform inverse{};
  if (GDALInvGeoTransform(transform.data(), inverse.data()) != 0) return inverse;
  throw Error("an image's pixels have no size on the ground", "check its georeferencing with gdalinfo");
}

Transform transform_of_window(Transform whole, const Window& window) {
  const auto row = static_cast<double>(window.row);
  const auto column = static_cast<double>(window.column);
  whole[0] += column * whole[1] + row * whole[2];
  whole[3] += column * whole[4] + row * whole[5];
  return whole;
}

std::vector<Point> mesh_over(const Window& window, int steps) {
  std::vector<Point> mesh;
  for (int down = 0; down <= steps; ++down) {
    for (int across = 0; across <= steps; ++across) {
      mesh.push_back({static_cast<double>(window.column) + static_cast<double>(window.columns * across) / steps,
                      static_cast<double>(window.row) + static_cast<double>(window.rows * down) / steps});
    }
  }
  return mesh;
}

void transform_points(std::span<Point> points, const std::function<void(int, double*, double*, int*)>& transformer) {
  std::vector<double> xs = collect(points, &Point::x);
  std::vector<double> ys = collect(points, &Point::y);
  std::vector<int> succeeded(points.size());
  transformer(static_cast<int>(points.size()), xs.data(), ys.data(), succeeded.data());
  for (size_t at = 0; at < points.size(); ++at)
    points[at] = succeeded[at] != 0 && std::isfinite(xs[at] + ys[at]) ? Point{xs[at], ys[at]} : Point{NAN, NAN};
}

std::string wkt_of(void* crs) {
  char* text = nullptr;
  const char* const options[] = {"FORMAT=WKT2_2019", nullptr};
  if (crs != nullptr) OSRExportToWktEx(crs, &text, options);
  return take_text(text);
}

Georeference read_georeference(GDALDatasetH dataset, const std::filesystem::path& name) {
  Georeference georeference;
  OGRSpatialReferenceH crs = GDALGetSpatialRef(dataset);
  Transform transform{};
  if (GDALGetGeoTransform(dataset, transform.data()) == CE_None && transform != kPixelSpace) {
    georeference.transform = transform;
  } else if (const int count = GDALGetGCPCount(dataset); count > 0) {
    crs = GDALGetGCPSpatialRef(dataset);
    const GDAL_GCP* points = GDALGetGCPs(dataset);
    for (const GDAL_GCP* point = points; point != points + count; ++point) {
      georeference.control_points.push_back(
          {text_of(point->pszId), point->dfGCPPixel, point->dfGCPLine, point->dfGCPX, point->dfGCPY, point->dfGCPZ});
    }
  }
  if (georeference.transform && !is_invertible(transform)) {
    static std::once_flag warned;
    warn_of_placing(warned, name,
                    "a geotransform that gives its pixels no area or place, so it counts as not georeferenced",
                    "set its corners, as with gdal_edit.py -a_ullr");
    return {};
  }
  if (crs != nullptr) read_crs(crs, georeference);
  if (crs != nullptr && georeference.transform) {
    const Transform middle =
        transform_of_window(transform, {GDALGetRasterYSize(dataset) / 2, GDALGetRasterXSize(dataset) / 2, 1, 1});
    if (lies_on_earth(middle, crs)) {
      georeference.pixel_size = pixel_size_in_metres({.transform = middle, .crs = georeference.crs}, crs);
    } else {
      static std::once_flag warned;
      warn_of_placing(warned, name, "a CRS in which it lies nowhere on Earth, so its sizes on the ground are unknown",
                      "assign the right one, as with gdal_edit.py -a_srs");
    }
  }
  georeference.rpc = texts_of(GDALGetMetadata(dataset, "RPC"));
  return georeference;
}

Georeference north_up_grid(int epsg_code, double x, double y, double pixel_size) {
  start_gdal();
  const Crs crs(OSRNewSpatialReference(nullptr));
  const GdalFailures failures;
  if (OSRImportFromEPSG(crs.get(), epsg_code) != OGRERR_NONE) {
    throw Error(fmt::format("cannot look up EPSG:{}: {}", epsg_code, failures.cause()),
                "check that PROJ's data is installed");
  }
  Georeference georeference{.transform = {{x, pixel_size, 0, y, 0, -pixel_size}}};
  read_crs(crs.get(), georeference);
  georeference.pixel_size = pixel_size_in_metres(georeference, crs.get());
  return georeference;
}

// One CRS has many spellings, so two without codes differ only if they put the first's origin in different places.
bool have_same_crs(const Georeference& first, const Georeference& second) {
  if (!first.crs_code.empty() && !second.crs_code.empty()) return first.crs_code == second.crs_code;
  if (first.crs.empty() || second.crs.empty() || first.crs == second.crs) return true;
  const GdalFailures silenced;
  const Crs from = crs_from(first.crs);
  const Crs to = crs_from(second.crs);
  if (!from || !to) return true;
  if (!first.transform) return OSRIsSame(from.get(), to.get()) != 0;
  const CrsTransformation transformation(OCTNewCoordinateTransformation(from.get(), to.get()));
  if (!transformation) return true;
  const Transform& grid = *first.transform;
  double x = grid[0];
  double y = grid[3];
  return OCTTransform(transformation.get(), 1, &x, &y, nullptr) != 0 &&
         std::hypot(x - grid[0], y - grid[3]) <= tenth_of_a_pixel(grid);
}

bool on_same_grid(const Georeference& first, const Georeference& second, Size extent) {
  const auto agree = [&](Point corner) {
    const Point own = transformed(corner, first.transform.value());
    const Point other = transformed(corner, second.transform.value());
    return std::hypot(own.x - other.x, own.y - other.y) <= tenth_of_a_pixel(*first.transform);
  };
  return std::ranges::all_of(mesh_over(whole(extent), 1), agree) && have_same_crs(first, second);
}

void check_raster_size(const std::filesystem::path& name, Size size, int64_t bands) {
  constexpr int64_t kLongestSide = 100'000'000;
  constexpr int64_t kMostPixels = 10'000'000'000'000;
  constexpr int kMostBands = 10'000;
  if (std::max(size.rows, size.columns) <= kLongestSide && size.area() <= kMostPixels && bands <= kMostBands) return;
  throw Error(fmt::format("'{}' has {} of {}, which is over the limit of {} bands, {} pixels or {} on a side",
                          name.string(), count_of(bands, "band"), describe(size), format_count(kMostBands),
                          format_count(kMostPixels), format_count(kLongestSide)),
              "cut out the part that you need, as with gdal_translate -of VRT -projwin");
}

}  // namespace delta::imagery
