// Small colour pictures, for looking at rather than for GIS.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "imagery/grids/geometry.h"
#include "imagery/rasters/classes.h"

namespace delta::imagery {

struct Picture {
  Size size;
  std::vector<Color> pixels;  // row by row

  Picture(Size picture_size, Color fill) : size(picture_size), pixels(picture_size.area(), fill) {}
  Color& at(int64_t row, int64_t column) { return pixels[row * size.columns + column]; }
  Color at(int64_t row, int64_t column) const { return pixels[row * size.columns + column]; }
};

// A grey checkerboard, which no class's colour can be taken for.
Color unlabelled_color(int64_t row, int64_t column);
// Two thirds of the first and one of the second.
Color blend(Color first, Color second);

std::string encode_png(const Picture& picture, const std::string& comment = {});
void write_png(const std::filesystem::path& path, const Picture& picture);

}  // namespace delta::imagery
