#include "workflows/mapping/area_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/files/places.h"
#include "base/wording.h"
#include "ml/metrics/figure_table.h"

namespace delta::ml {
namespace {

constexpr std::string_view kHeading = "image,value,name,pixels,area_m2,share\n";

struct AreaUnit {
  const char* name;
  double square_metres;
};

AreaUnit unit_for(double square_metres) {
  if (square_metres < 1e5) return {"m2", 1};
  return square_metres < 1e9 ? AreaUnit{"ha", 1e4} : AreaUnit{"km2", 1e6};
}

imagery::ClassAreas sum_of(size_t classes, const std::vector<ImageAreas>& images) {
  const bool has_ground =
      std::ranges::none_of(images, [](const ImageAreas& image) { return image.areas.square_metres.empty(); });
  imagery::ClassAreas sum{std::vector<int64_t>(classes), std::vector<double>(has_ground ? classes : 0)};
  for (const ImageAreas& image : images) {
    for (size_t index = 0; index < classes; ++index) {
      sum.pixels[index] += image.areas.pixels[index];
      if (has_ground) sum.square_metres[index] += image.areas.square_metres[index];
    }
  }
  return sum;
}

}  // namespace

std::string area_table(const imagery::ClassTable& classes, const std::vector<ImageAreas>& images) {
  const imagery::ClassAreas sum = sum_of(classes.size(), images);
  const bool has_ground = !sum.square_metres.empty();
  const double ground = std::accumulate(sum.square_metres.begin(), sum.square_metres.end(), 0.0);
  const AreaUnit unit = unit_for(ground);
  TableRows rows = {{"class", "value", "pixels", fmt::format("area, {}", unit.name), "share"}};
  for (size_t index = 0; index < classes.size(); ++index) {
    rows.push_back({printable(classes[index].name), std::to_string(classes[index].value),
                    format_count(sum.pixels[index]),
                    has_ground ? fmt::format("{:.2f}", sum.square_metres[index] / unit.square_metres) : "",
                    fmt::format("{:.1f}%", 100 * sum.share_of(index))});
  }
  rows.push_back({images.size() > 1 ? fmt::format("total of {}", count_of(std::ssize(images), "map")) : "total", "",
                  format_count(sum.total_pixels()), fmt::format("{:.2f}", ground / unit.square_metres),
                  sum.total_pixels() > 0 ? "100.0%" : "0.0%"});
  constexpr int kAreaColumn = 3;
  for (std::vector<std::string>& row : rows) {
    if (!has_ground) row.erase(row.begin() + kAreaColumn);
  }
  return lay_out_table(rows);
}

std::string area_csv(const imagery::ClassTable& classes, const std::vector<ImageAreas>& images) {
  // In quotes, a name such as 007 stays text for readers that tell the two apart.
  const auto text = [](const std::string& name) {
    const std::string cell = csv_cell(name);
    return cell.starts_with('"') ? cell : '"' + cell + '"';
  };
  std::string csv(kHeading);
  for (const auto& [image, areas] : images) {
    for (size_t index = 0; index < classes.size(); ++index) {
      csv += fmt::format(
          "{},{},{},{},{},{:.6f}\n", text(image), classes[index].value, text(classes[index].name), areas.pixels[index],
          areas.square_metres.empty() ? "" : fmt::format("{:.2f}", areas.square_metres[index]), areas.share_of(index));
    }
  }
  return csv;
}

bool is_area_csv(const std::filesystem::path& path) { return first_bytes_of(path, std::ssize(kHeading)) == kHeading; }

}  // namespace delta::ml
