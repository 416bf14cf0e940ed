#include "imagery/pictures/quicklook.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "imagery/pictures/typesetter.h"

namespace delta::imagery {
namespace {

constexpr int64_t kLongestSide = 1024;
constexpr int64_t kMargin = 12;
constexpr int64_t kSwatchSide = 14;
constexpr int64_t kLegendSpacing = 22;
constexpr int64_t kWidestText = 480;
constexpr Color kPaper = 0xffffff;
constexpr Color kInk = 0x202020;

std::vector<int64_t> samples_along(int64_t length, double scale) {
  std::vector<int64_t> samples(std::max<int64_t>(1, std::llround(static_cast<double>(length) * scale)));
  for (int64_t index = 0; index < std::ssize(samples); ++index) {
    samples[index] = (2 * index + 1) * length / (2 * std::ssize(samples));
  }
  return samples;
}

void fill(Picture& picture, const Window& box, Color color) {
  for (int64_t row = box.row; row < box.end_row(); ++row) std::fill_n(&picture.at(row, box.column), box.columns, color);
}

}  // namespace

Quicklook::Quicklook(const Grid& grid) {
  double scale = static_cast<double>(kLongestSide) / static_cast<double>(std::max(grid.size.rows, grid.size.columns));
  if (scale > 1) scale = std::floor(scale);  // so that all pixels come out equally large
  rows_ = samples_along(grid.size.rows, scale);
  columns_ = samples_along(grid.size.columns, scale);
  const Georeference& where = grid.georeference;
  const bool is_south_up = where.transform && !where.crs.empty() && (*where.transform)[5] > 0;
  if (is_south_up) std::ranges::reverse(rows_);
  classes_.assign(rows_.size() * columns_.size(), kNoClass);
}

void Quicklook::add(const Window& window, std::span<const int32_t> classes) {
  if (classes.empty()) return;
  const int64_t first = std::ranges::lower_bound(columns_, window.column) - columns_.begin();
  const int64_t end = std::ranges::lower_bound(columns_, window.end_column()) - columns_.begin();
  for (int64_t row = 0; row < std::ssize(rows_); ++row) {
    if (rows_[row] < window.row || rows_[row] >= window.end_row()) continue;
    for (int64_t column = first; column < end; ++column) {
      classes_[row * std::ssize(columns_) + column] = classes[window.index_of(rows_[row], columns_[column])];
    }
  }
}

Picture Quicklook::draw(const ClassTable& classes, const ClassAreas& areas) const {
  std::vector<std::pair<Color, std::string>> legend;
  int64_t width = 0;
  for (size_t index = 0; index < classes.size(); ++index) {
    if (areas.pixels[index] == 0) continue;
    legend.emplace_back(classes[index].color,
                        fmt::format("{:.1f}%  {}", 100 * areas.share_of(index), classes[index].name));
    width = std::clamp(typesetter().width_of(legend.back().second), width, kWidestText);
  }
  const Size map{std::ssize(rows_), std::ssize(columns_)};
  const int64_t text_column = map.columns + kMargin + kSwatchSide + kMargin / 2;
  Picture picture({std::max(map.rows, 2 * kMargin + std::ssize(legend) * kLegendSpacing),
                   legend.empty() ? map.columns : text_column + width + kMargin},
                  kPaper);
  for (int64_t row = 0; row < map.rows; ++row) {
    for (int64_t column = 0; column < map.columns; ++column) {
      const int32_t index = classes_[row * map.columns + column];
      picture.at(row, column) = index == kNoClass ? unlabelled_color(row, column) : classes[index].color;
    }
  }
  int64_t top = kMargin;
  for (const auto& [color, text] : legend) {
    fill(picture, {top, map.columns + kMargin, kSwatchSide, kSwatchSide}, kInk);
    fill(picture, {top + 1, map.columns + kMargin + 1, kSwatchSide - 2, kSwatchSide - 2}, color);
    typesetter().draw(text, {top + (kSwatchSide - kLineHeight) / 2, text_column, kLineHeight, width}, picture);
    top += kLegendSpacing;
  }
  return picture;
}

}  // namespace delta::imagery
