#include "workflows/demo/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

namespace delta::ml {
namespace {

using imagery::Color;

constexpr Color kWhite = 0xffffff;
constexpr const char* kResetColors = "\x1b[0m";

int channel(Color color, int index) { return static_cast<int>(color >> 8 * index & 0xff); }

// The first three bands are blue, green and red, which is the order of a Color's bytes.
Color natural_color(const float* reflectance) {
  constexpr double kBrightest = 0.28;
  constexpr double kGamma = 0.7;
  Color color = 0;
  for (int band = 0; band < 3; ++band) {
    const double brightness = std::pow(std::clamp(reflectance[band] / kBrightest, 0.0, 1.0), kGamma);
    color |= static_cast<Color>(std::lround(255 * brightness)) << 8 * band;
  }
  return color;
}

Color mean_color(const std::function<Color(int64_t)>& color_of, const imagery::Window& scene,
                 const imagery::Window& square) {
  Color mean = 0;
  for (int index = 0; index < 3; ++index) {
    int64_t sum = 0;
    for (int64_t row = square.row; row < square.end_row(); ++row) {
      for (int64_t column = square.column; column < square.end_column(); ++column) {
        sum += channel(color_of(scene.index_of(row, column)), index);
      }
    }
    mean |= static_cast<Color>(sum / square.area()) << 8 * index;
  }
  return mean;
}

enum class Ground { fore = 38, back = 48 };

std::string select_color(Ground ground, Color color, bool true_color) {
  if (true_color) {
    return fmt::format("\x1b[{};2;{};{};{}m", static_cast<int>(ground), channel(color, 2), channel(color, 1),
                       channel(color, 0));
  }
  // The palette's cube has the levels 0, 95, 135, 175, 215 and 255.
  const auto level = [&](int index) {
    return channel(color, index) < 48 ? 0 : std::max(1, (channel(color, index) - 35) / 40);
  };
  return fmt::format("\x1b[{};5;{}m", static_cast<int>(ground), 16 + 36 * level(2) + 6 * level(1) + level(0));
}

}  // namespace

imagery::Picture draw_comparison(const Landscape& landscape, std::span<const int32_t> map,
                                 const imagery::Window& window, int64_t shrink, int64_t gap) {
  const imagery::ClassTable classes = landscape_classes();
  const std::function<Color(int64_t)> panels[] = {
      [&](int64_t pixel) { return natural_color(&landscape.reflectance[pixel * kLandscapeBands.size()]); },
      [&](int64_t pixel) { return classes[landscape.classes[pixel]].color; },
      [&](int64_t pixel) { return map[pixel] == imagery::kNoClass ? kWhite : classes[map[pixel]].color; }};
  const imagery::Size panel{window.rows / shrink, window.columns / shrink};
  imagery::Picture picture({panel.rows, 3 * panel.columns + 2 * gap}, kWhite);
  for (int64_t index = 0; index < 3; ++index) {
    for (int64_t row = 0; row < panel.rows; ++row) {
      for (int64_t column = 0; column < panel.columns; ++column) {
        const imagery::Window square{window.row + row * shrink, window.column + column * shrink, shrink, shrink};
        picture.at(row, index * (panel.columns + gap) + column) =
            mean_color(panels[index], whole(landscape.size), square);
      }
    }
  }
  return picture;
}

std::string as_half_blocks(const imagery::Picture& picture, bool true_color) {
  std::string text;
  for (int64_t row = 0; row + 1 < picture.size.rows; row += 2) {
    for (int64_t column = 0; column < picture.size.columns; ++column) {
      text += select_color(Ground::fore, picture.at(row, column), true_color) +
              select_color(Ground::back, picture.at(row + 1, column), true_color) + "▀";
    }
    text += fmt::format("{}\n", kResetColors);
  }
  return text;
}

std::string legend_line(const imagery::ClassTable& classes, bool true_color) {
  std::string text;
  for (const imagery::MapClass& entry : classes) {
    text += fmt::format("{}  {} {}  ", select_color(Ground::back, entry.color, true_color), kResetColors, entry.name);
  }
  return text + "\n";
}

}  // namespace delta::ml
