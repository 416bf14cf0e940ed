#include "runs/folder/split_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/grids/reprojection.h"
#include "ml/metrics/figure_table.h"

namespace delta::ml {
namespace {

using imagery::Window;

constexpr int64_t kCell = Coverage::kCellSide;

// Runs of cells along each row, joined to the rectangle above if that is as wide.
std::vector<Window> covered_rectangles(const LabelledScene& scene) {
  std::vector<Window> rectangles;
  std::vector<size_t> above;
  for (int64_t row = 0; row < scene.size.rows; row += kCell) {
    std::vector<size_t> in_row;
    for (int64_t column = 0; column < scene.size.columns; column += kCell) {
      Window run{row, column, kCell, 0};
      for (; scene.coverage.any({row, column, kCell, kCell}); column += kCell) run.columns += kCell;
      if (run.empty()) continue;
      const auto same = std::ranges::find_if(above, [&](size_t index) {
        return rectangles[index].column == run.column && rectangles[index].columns == run.columns;
      });
      in_row.push_back(same != above.end() ? *same : rectangles.size());
      if (same == above.end()) rectangles.push_back({row, run.column, 0, run.columns});
      rectangles[in_row.back()].rows += kCell;
    }
    above = std::move(in_row);
  }
  return rectangles;
}

Window tightened(Window window, const Coverage& coverage) {
  while (!coverage.any({window.row, window.column, 1, window.columns})) ++window.row, --window.rows;
  while (!coverage.any({window.end_row() - 1, window.column, 1, window.columns})) --window.rows;
  while (!coverage.any({window.row, window.column, window.rows, 1})) ++window.column, --window.columns;
  while (!coverage.any({window.row, window.end_column() - 1, window.rows, 1})) --window.columns;
  return window;
}

// Empty if the image has no place on Earth.
std::string outline_of(const Window& window, const imagery::Georeference& where) {
  if (!where.transform || where.crs.empty()) return "";
  const imagery::Transform& t = *where.transform;
  std::vector<imagery::Point> corners;
  for (const auto& [down, right] : {std::pair(0, 0), {1, 0}, {1, 1}, {0, 1}, {0, 0}}) {
    const auto row = static_cast<double>(window.row + down * window.rows);
    const auto column = static_cast<double>(window.column + right * window.columns);
    corners.push_back({t[0] + column * t[1] + row * t[2], t[3] + column * t[4] + row * t[5]});
  }
  try {
    static const std::string degrees = imagery::parse_crs("EPSG:4326");
    if (const auto reprojection = imagery::Reprojection::between(where.crs, degrees)) reprojection->forward(corners);
  } catch (const Error&) {
    return "";
  }
  std::vector<std::string> points;
  for (const imagery::Point& corner : corners) {
    if (!std::isfinite(corner.x) || !std::isfinite(corner.y)) return "";
    points.push_back(fmt::format("{:.8f} {:.8f}", corner.x, corner.y));
  }
  return fmt::format("POLYGON (({}))", join(points));
}

}  // namespace

std::string split_table(const Dataset& held) {
  std::string table = "image,row,column,rows,columns,validation_pixels,WKT\n";
  for (const LabelledScene& scene : held.scenes) {
    const std::string image = csv_cell(imagery::public_name(scene.image->path()).string());
    for (const Window& cells : covered_rectangles(scene)) {
      const Window window = tightened(cells, scene.coverage);
      table +=
          fmt::format("{},{},{},{},{},{},{}\n", image, window.row, window.column, window.rows, window.columns,
                      scene.coverage.count(window), csv_cell(outline_of(window, scene.image->info().georeference)));
    }
  }
  return table;
}

}  // namespace delta::ml
