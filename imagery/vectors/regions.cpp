#include "imagery/vectors/regions.h"

#include <fmt/core.h>
#include <gdal_alg.h>

#include <algorithm>
#include <optional>
#include <regex>
#include <sstream>
#include <utility>

#include "base/collect.h"
#include "base/error.h"
#include "base/files/places.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/grids/longitudes.h"
#include "imagery/vectors/outlines.h"

namespace delta::imagery {
namespace {

constexpr size_t kMostBytes = 64'000'000;

std::vector<std::string> split_at(const char* separators, const std::string& text, int flags) {
  return texts_of(
      CPLStringList(CSLTokenizeString2(text.c_str(), separators, flags | CSLT_STRIPLEADSPACES | CSLT_STRIPENDSPACES)));
}

// Null unless the text is an area.
std::shared_ptr<void> parse_polygon(std::string text) {
  const GdalFailures silenced;
  char* cursor = text.data();
  OGRGeometryH parsed = nullptr;
  if (OGR_G_CreateFromWkt(&cursor, nullptr, &parsed) != OGRERR_NONE || parsed == nullptr) return nullptr;
  std::shared_ptr<void> geometry(parsed, OGR_G_DestroyGeometry);
  return OGR_G_GetDimension(parsed) == 2 && *cursor == 0 ? geometry : nullptr;
}

// The first cell that is a polygon; the others hold names.
std::optional<RegionShape> shape_of(const std::vector<std::string>& cells, int line) {
  RegionShape shape{.line = line};
  for (const std::string& cell : cells) {
    if (!shape.geometry) {
      shape.geometry = parse_polygon(cell);
      if (shape.geometry) continue;
    }
    std::ranges::move(split_at(",", cell, 0), std::back_inserter(shape.names));
  }
  return shape.geometry ? std::optional(std::move(shape)) : std::nullopt;
}

bool is_header(const std::vector<std::string>& cells) {
  return std::ranges::any_of(cells, [](const std::string& cell) { return lower_case(cell) == "wkt"; });
}

bool may_be_geometry(const std::string& line) {
  static const std::regex bracket_and_number(R"(\(\s*[-+.\d]+\s+[-+.\d]|\(\s*\()");
  return std::regex_search(line.substr(0, 1000), bracket_and_number);
}

Error no_polygon(const fs::path& path, int line) {
  return Error(fmt::format("{}:{}: this row has no polygon", path.string(), line),
               R"-(write it in quotes, as in "POLYGON ((0 0, 9 0, 9 9, 0 0))","coast,urban")-");
}

std::vector<OGRGeometryH> shapes_near(const std::vector<RegionShape>& shapes, const Transform& grid, Size size) {
  const Box ground =
      box_around(collect(mesh_over(whole(size), 1), [&](Point corner) { return transformed(corner, grid); }));
  std::vector<OGRGeometryH> near;
  for (const RegionShape& shape : shapes) {
    OGREnvelope extent;
    OGR_G_GetEnvelope(shape.geometry.get(), &extent);
    if (ground.meets({{extent.MinX, extent.MinY}, {extent.MaxX, extent.MaxY}})) near.push_back(shape.geometry.get());
  }
  return near;
}

}  // namespace

fs::path find_region_file(const fs::path& image, const fs::path& folder) {
  for (const fs::path& place : {folder.empty() ? image.parent_path() : folder, image.parent_path()}) {
    for (const fs::path& name : {image.stem(), image.filename()}) {
      fs::path path = place / (name.string() + ".wkt.csv");
      if (path_exists(path)) return path;
    }
  }
  return {};
}

std::vector<RegionShape> read_regions(const fs::path& path, const std::string& crs) {
  start_gdal();
  std::istringstream lines(read_text_file(path, "region file", kMostBytes));
  std::vector<RegionShape> shapes;
  std::string line;
  int first_title = 0;  // of the rows above the polygons
  for (int number = 1; std::getline(lines, line); ++number) {
    const std::vector<std::string> cells = split_at(",;\t", line, CSLT_HONOURSTRINGS);
    std::optional<RegionShape> shape = shape_of(cells, number);
    // Where commas do not part the cells, spreadsheets put no quotes around them.
    if (!shape) shape = shape_of(split_at(";\t", line, CSLT_HONOURSTRINGS), number);
    if (shape) {
      join_across_antimeridian(shape->geometry.get(), period_of(crs));
      shapes.push_back(std::move(*shape));
    } else if (!cells.empty()) {
      if (!shapes.empty() || may_be_geometry(line)) throw no_polygon(path, number);
      if (first_title == 0) first_title = number;
      if (is_header(cells)) first_title = 0;
    }
  }
  if (shapes.empty() && first_title > 0) throw no_polygon(path, first_title);
  return shapes;
}

bool mark_inside(const std::vector<RegionShape>& shapes, const Georeference& georeference, const Window& window,
                 std::vector<uint8_t>& inside) {
  if (shapes.empty()) return false;
  bool is_near = false;
  for (const double turn : turns_of(georeference.transform ? period_of(georeference.crs) : 0)) {
    Transform grid = transform_of_window(georeference.transform.value_or(kPixelSpace), window);
    grid[0] += turn;
    const std::vector<OGRGeometryH> near = shapes_near(shapes, grid, window.size());
    if (near.empty()) continue;
    if (!std::exchange(is_near, true)) inside.assign(window.area(), 0);
    rasterise(near, std::vector(near.size(), 1.0), grid, window.size(), GDT_Byte, inside.data(),
              "cannot lay a region's polygons over its image");
  }
  return is_near;
}

}  // namespace delta::imagery
