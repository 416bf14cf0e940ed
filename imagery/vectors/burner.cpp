#include "imagery/vectors/burner.h"

#include <fmt/core.h>
#include <gdal.h>
#include <gdal_alg.h>

#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/rounding.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/vectors/outlines.h"

namespace delta::imagery {
namespace {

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
  // QGIS lays an image without georeferencing below the x axis.
  const double down = features.shapes.extent().centre().y < 0 ? -1 : 1;
  return {"", {image.size, {.transform = {{0, 1, 0, 0, 0, down}}}}};
}

int leave_in_place(void*, int, int count, double*, double*, double*, int* succeeded) {
  std::fill_n(succeeded, count, 1);
  return 1;
}

// For each pixel, the number of the last shape that covers it, from 1, or 0.
std::vector<int32_t> rasterise(const std::vector<Shape>& shapes, Size size) {
  std::vector<Geometry> owners;
  std::vector<OGRGeometryH> geometries;
  for (const Shape& shape : shapes) geometries.push_back(owners.emplace_back(geometry_of(shape)).get());
  std::vector<double> numbers(shapes.size());
  std::iota(numbers.begin(), numbers.end(), 1);

  const GdalFailures failures;
  const auto columns = static_cast<int>(size.columns);
  const auto rows = static_cast<int>(size.rows);
  const GdalDataset canvas(GDALCreate(GDALGetDriverByName("MEM"), "", columns, rows, 1, GDT_Int32, nullptr));
  const int band = 1;
  std::vector<int32_t> pixels(size.area());
  const bool drawn =
      canvas &&
      GDALRasterizeGeometries(canvas.get(), 1, &band, static_cast<int>(geometries.size()), geometries.data(),
                              leave_in_place, nullptr, numbers.data(), nullptr, nullptr, nullptr) == CE_None &&
      GDALRasterIO(GDALGetRasterBand(canvas.get(), 1), GF_Read, 0, 0, columns, rows, pixels.data(), columns, rows,
                   GDT_Int32, 0, 0) == CE_None;
  if (!drawn) throw Error("cannot draw vector features onto their image: " + failures.cause());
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
  const std::vector<Box> boxes = placement_.boxes_under(
      {block.row - kMargin, block.column - kMargin, block.rows + 2 * kMargin, block.columns + 2 * kMargin});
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
        for (const Point& point : path) points.push_back({point.x - turn, point.y});
      }
      if (!shape.paths[0].empty()) {
        shapes.push_back(std::move(shape));
      } else {
        for (const Path& path : shape.paths) points.resize(points.size() - path.size());
      }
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
    std::vector<int64_t> inks;
    for (const Shape& shape : shapes) inks.push_back(ink(shape));
    const std::vector<int32_t> numbers = rasterise(shapes, block.size());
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
