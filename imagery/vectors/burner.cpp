#include "imagery/vectors/burner.h"

#include <fmt/core.h>
#include <gdal.h>
#include <gdal_alg.h>

#include <cmath>
#include <numeric>
#include <utility>

#include "base/collect.h"
#include "base/error.h"
#include "imagery/vectors/outlines.h"

namespace delta::imagery {
namespace {

// Keeps the side of the line `axis == limit` that `sign` points to (Sutherland and Hodgman 1974).
Path clip_at(const Path& ring, double Point::*axis, double limit, double sign) {
  Path kept;
  for (size_t index = 0; index + 1 < ring.size(); ++index) {
    const Point& from = ring[index];
    const Point& to = ring[index + 1];
    const bool starts_inside = sign * (from.*axis - limit) >= 0;
    if (starts_inside) kept.push_back(from);
    if (starts_inside == (sign * (to.*axis - limit) >= 0)) continue;
    const double share = (limit - from.*axis) / (to.*axis - from.*axis);
    kept.push_back({from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)});
    kept.back().*axis = limit;
  }
  if (!kept.empty()) kept.push_back(kept.front());
  return kept;
}

// A ring that encloses the same ground inside the box, and none outside. It may run along the box's sides and back,
// which a rasteriser does not mind, and so this is far cheaper than an intersection.
Path clip_ring(Path ring, const Box& box) {
  for (const auto axis : {&Point::x, &Point::y}) {
    ring = clip_at(clip_at(ring, axis, box.low.*axis, 1), axis, box.high.*axis, -1);
  }
  return ring;
}

// With points added so that no edge is longer than `longest`.
Path densified(const Path& path, double longest) {
  Path dense;
  for (size_t index = 0; index + 1 < path.size(); ++index) {
    const Point step{path[index + 1].x - path[index].x, path[index + 1].y - path[index].y};
    const double pieces = std::max(std::ceil(std::hypot(step.x, step.y) / longest), 1.0);
    for (int piece = 0; piece < pieces; ++piece) {
      dense.push_back({path[index].x + step.x * piece / pieces, path[index].y + step.y * piece / pieces});
    }
  }
  if (!path.empty()) dense.push_back(path.back());
  return dense;
}

CrsOnGrid placement_of(const FeatureSet& features, const RasterInfo& image) {
  const bool placed = is_placed(image.georeference);
  if (placed && !features.in_pixels) return {features.crs, grid_of(image)};
  if (!features.crs.empty() && !features.shapes.extent().empty()) {
    throw Error(
        fmt::format("'{}' is not georeferenced, so the features of '{}' ({}) have no place on it", image.path.string(),
                    features.path.string(), describe_extent(features.shapes.extent(), features.crs)),
        "look for the image's world file or .aux.xml, or warp it if it has only RPCs; if the labels' "
        "coordinates are columns and rows, set labels.crs: pixels");
  }
  return {"", {image.size, {.transform = {{0, 1, 0, 0, 0, features.y_of_next_row()}}}}};
}

// For each pixel, the number of the last shape that covers it, from 1, or 0.
std::vector<int32_t> topmost_shapes(const std::vector<Shape>& shapes, Size size) {
  const std::vector<Geometry> geometries = collect(shapes, geometry_of);
  std::vector<double> numbers(shapes.size());
  std::iota(numbers.begin(), numbers.end(), 1);
  std::vector<int32_t> pixels(size.area());
  rasterise(collect(geometries, [](const Geometry& each) { return each.get(); }), numbers, {}, size, GDT_Int32,
            pixels.data(), "cannot draw vector features onto their image");
  return pixels;
}

}  // namespace

Burner::Burner(std::shared_ptr<const FeatureSet> features, const RasterInfo& image)
    : features_(std::move(features)), size_(image.size), placement_(placement_of(*features_, image)) {}

bool Burner::touches(const Window& window) const {
  const Window inside = intersection(window, whole(size_));
  return !inside.empty() && std::ranges::any_of(placement_.boxes_under(inside),
                                                [&](const Box& box) { return features_->shapes.any_near(box); });
}

// Polygons are clipped first: the rasteriser goes through all edges for each row, and far corners may have no place in
// the image's CRS. An edge is straight in the file's CRS, so it gets points that let it bend in the image's.
std::vector<Shape> Burner::shapes_in_pixels(const Window& block) const {
  constexpr int64_t kMargin = 2;
  constexpr double kEdgesAcrossBlock = 8;
  std::vector<Shape> shapes;
  Path points;
  const std::vector<Box> boxes = placement_.boxes_under(grown(block, {kMargin, kMargin}));
  for (const Box& box : boxes) {
    double longest = std::max(box.width(), box.height()) / kEdgesAcrossBlock;
    // Parallels are circles around a pole.
    if (placement_.period() != 0) longest = std::min(longest, placement_.period() / 360);
    const double turn = box.low.x - boxes[0].low.x;
    for (Shape& shape : features_->shapes.near(box)) {
      const bool is_polygon = shape.kind == Shape::Kind::polygon;
      for (Path& path : shape.paths) {
        if (is_polygon && !box.holds(shape.box)) path = clip_ring(std::move(path), box);
        if (is_polygon && !placement_.is_affine()) path = densified(path, longest);
      }
      if (shape.paths[0].empty()) continue;
      for (const Path& path : shape.paths) {
        for (const Point& point : path) points.push_back({point.x - turn, point.y});
      }
      shapes.push_back(std::move(shape));
    }
  }
  placement_.to_pixels(points, block);
  auto next = points.begin();
  for (Shape& shape : shapes) {
    for (Path& path : shape.paths) {
      for (Point& point : path) {
        point = {next->x - static_cast<double>(block.column), next->y - static_cast<double>(block.row)};
        ++next;
      }
      std::erase_if(path, [](Point point) { return std::isnan(point.x); });
    }
  }
  std::erase_if(shapes, [](const Shape& shape) { return shape.paths[0].empty(); });
  std::ranges::sort(shapes, {},
                    [](const Shape& shape) { return std::pair(shape.value != Shape::kNoValue, shape.feature); });
  return shapes;
}

void Burner::burn(const Window& window, const std::function<int64_t(const Shape&)>& ink,
                  std::span<int64_t> canvas) const {
  for (const Window& block : blocks_under(window, size_)) {
    const std::vector<Shape> shapes = shapes_in_pixels(block);
    if (shapes.empty()) continue;
    const std::vector<int64_t> inks = collect(shapes, ink);
    const std::vector<int32_t> numbers = topmost_shapes(shapes, block.size());
    const Window part = intersection(block, window);
    for (int64_t row = part.row; row < part.end_row(); ++row) {
      const int32_t* from = &numbers[block.index_of(row, part.column)];
      int64_t* to = &canvas[window.index_of(row, part.column)];
      for (int64_t at = 0; at < part.columns; ++at) {
        if (from[at] > 0) to[at] = inks[from[at] - 1];
      }
    }
  }
}

std::vector<Window> blocks_under(const Window& window, Size image) {
  return blocks_under(window, image, {Burner::kBlockSide, Burner::kBlockSide});
}

std::string describe_miss(const FeatureSet& features, const RasterInfo& image) {
  return fmt::format("the features of '{}' span {}, and '{}' spans {}", features.path.string(),
                     describe_extent(features.shapes.extent(), features.crs), image.path.string(),
                     describe_extent(grid_of(image)));
}

bool look_swapped(const FeatureSet& features, const RasterInfo& image) {
  const Box& box = features.shapes.extent();
  const Box swapped{{box.low.y, box.low.x}, {box.high.y, box.high.x}};
  return std::ranges::any_of(placement_of(features, image).boxes_under(whole(image.size)),
                             [&](const Box& ground) { return ground.meets(swapped) && !ground.meets(box); });
}

}  // namespace delta::imagery
