#include "subcommands/mapping_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/collect.h"
#include "base/url_secrets.h"
#include "base/wording.h"
#include "ml/metrics/score_report.h"

namespace delta::cli {
namespace {

using config::Value;

struct AreaUnit {
  const char* name;
  double square_metres;
};

AreaUnit unit_for(double square_metres) {
  if (square_metres < 1e5) return {"m2", 1};
  return square_metres < 1e9 ? AreaUnit{"ha", 1e4} : AreaUnit{"km2", 1e6};
}

// It has pixels only, unless the ground of each map is known.
std::string area_table(const imagery::ClassTable& classes, std::span<const ml::ImageOutcome> images) {
  imagery::ClassAreas sum{std::vector<int64_t>(classes.size()), std::vector<double>(classes.size())};
  int64_t maps = 0;
  for (const ml::ImageOutcome& image : images) {
    if (!image.areas) continue;
    ++maps;
    if (image.areas->square_metres.empty()) sum.square_metres.clear();
    std::ranges::transform(sum.pixels, image.areas->pixels, sum.pixels.begin(), std::plus());
    std::ranges::transform(sum.square_metres, image.areas->square_metres, sum.square_metres.begin(), std::plus());
  }
  if (maps == 0) return "";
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
  rows.push_back({maps > 1 ? fmt::format("total of {}", count_of(maps, "map")) : "total", "",
                  format_count(sum.total_pixels()), fmt::format("{:.2f}", ground / unit.square_metres),
                  sum.total_pixels() > 0 ? "100.0%" : "0.0%"});
  constexpr int kAreaColumn = 3;
  for (std::vector<std::string>& row : rows) {
    if (!has_ground) row.erase(row.begin() + kAreaColumn);
  }
  return "\n" + lay_out_table(rows);
}

Value class_fields(const imagery::ClassAreas& areas, const imagery::ClassTable& classes) {
  std::vector<Value> rows;
  for (size_t index = 0; index < classes.size(); ++index) {
    rows.push_back(Value::map({{"value", classes[index].value},
                               {"name", classes[index].name},
                               {"pixels", areas.pixels[index]},
                               {"area_m2", areas.square_metres.empty() ? Value() : Value(areas.square_metres[index])},
                               {"share", areas.total_pixels() > 0 ? Value(areas.share_of(index)) : Value()}}));
  }
  return Value::list(std::move(rows));
}

Value file_list(const std::vector<std::filesystem::path>& files) {
  return config::list_of(std::vector<std::string>(files.begin(), files.end()));
}

Value image_fields(const ml::ImageOutcome& image, const imagery::ClassTable& classes) {
  constexpr std::array kStatuses = {"mapped", "up_to_date", "outside_aoi", "partial", "failed"};
  return Value::map({{"image", without_url_secrets(image.image)},
                     {"status", kStatuses.at(static_cast<size_t>(image.status))},
                     {"error", image.error.empty() ? Value() : Value(without_url_secrets(image.error))},
                     {"files", file_list(image.files)},
                     {"unfamiliar_share", image.unfamiliar_share ? Value(*image.unfamiliar_share) : Value()},
                     {"classes", image.areas ? class_fields(*image.areas, classes) : Value()}});
}

}  // namespace

std::string mapping_text(const ml::ClassifyResult& result) {
  return result.confusion ? "\n" + result.scores_text : area_table(result.classes, result.images);
}

Value mapping_fields(const ml::ClassifyResult& result) {
  const auto fields = [&](const ml::ImageOutcome& image) { return image_fields(image, result.classes); };
  return Value::map(
      {{"images", Value::list(collect(result.images, fields))},
       {"files", file_list(result.files)},
       {"scores", result.confusion ? ml::fields_of(*result.confusion, result.classes, result.evidence) : Value()}});
}

}  // namespace delta::cli
