// What a check of the data has found, as text and as JSON.
#include <fmt/core.h>

#include <array>
#include <map>
#include <numeric>

#include "base/wording.h"
#include "config/json.h"
#include "imagery/labels/labels.h"
#include "imagery/rasters/raster.h"
#include "imagery/scenes/band_statistics.h"
#include "workflows/inspection/data_check.h"

namespace delta::ml {
namespace {

using Json = config::Value;
using imagery::BandStatistics;

// In the order of PixelType.
constexpr std::array kTypeNames = {"uint8",  "int8",  "uint16",  "int16",   "uint32",    "int32",
                                   "uint64", "int64", "float32", "float64", "complex64", "complex128"};

double percent(int64_t part, int64_t whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

int64_t labelled(const Contents& contents) {
  return std::reduce(contents.class_pixels.begin(), contents.class_pixels.end());
}

std::string crs_of(const imagery::Georeference& where) {
  if (!where.transform && where.control_points.empty()) return where.rpc.empty() ? "no georeferencing" : "RPCs only";
  const std::string crs = !where.crs_code.empty() ? where.crs_code
                          : where.crs.empty()     ? "no CRS"
                                                  : "a CRS without a code";
  return where.transform ? crs : "control points in " + crs;
}

std::optional<double> nodata_of(const LabelledScene& scene, const InputDescription& inputs) {
  const imagery::BandInfo& band = scene.image->info().bands[scene.image->bands()[0]];
  if (const std::optional<long double> raw = imagery::nodata_of(band, inputs.validity.nodata_value))
    return static_cast<double>(*raw);
  return std::nullopt;
}

std::string describe_place(const LabelledScene& scene, const InputDescription& inputs) {
  const imagery::RasterInfo& info = scene.image->info();
  std::vector<std::string> parts = {crs_of(info.georeference)};
  if (info.georeference.pixel_size > 0)
    parts.push_back(fmt::format("pixels of {:.4g} m", info.georeference.pixel_size));
  parts.emplace_back(kTypeNames.at(static_cast<size_t>(info.bands[scene.image->bands()[0]].type)));
  if (const std::optional<double> nodata = nodata_of(scene, inputs))
    parts.push_back(fmt::format("nodata {:g}", *nodata));
  if (info.has_mask) parts.emplace_back("a mask band");
  if (!scene.image->declares_validity()) parts.emplace_back("no nodata value");
  return "  " + join(parts) + "\n";
}

std::string tables_of(const Contents& contents, const Dataset& dataset) {
  TableRows classes{{"  class", "value", "pixels", "share"}};
  for (size_t index = 0; index < dataset.classes.size(); ++index) {
    classes.push_back({"  " + dataset.classes[index].name, std::to_string(dataset.classes[index].value),
                       format_count(contents.class_pixels[index]),
                       fmt::format("{:.2f}%", percent(contents.class_pixels[index], labelled(contents)))});
  }
  const BandStatistics& statistics = contents.bands;
  TableRows bands{{"  band", "minimum", "maximum", "mean", "deviation"}};
  for (int index = 0; index < statistics.band_count(); ++index) {
    if (!statistics.has_values(index)) continue;
    const InputBand& band = dataset.inputs.bands[index];
    bands.push_back(
        {fmt::format("  {} {}{}", band.number, band.name, band.units.empty() ? "" : " (" + band.units + ")")});
    for (const double figure :
         {statistics.minimum(index), statistics.maximum(index), statistics.mean(index), statistics.deviation(index)}) {
      bands.back().push_back(fmt::format("{:g}", figure));
    }
  }
  return (contents.label_values ? "  " + describe(*contents.label_values) + "\n" : "") +
         (classes.size() > 1 ? lay_out_table(classes) : "") + (bands.size() > 1 ? lay_out_table(bands) : "");
}

void add_contents(const Contents& contents, const Dataset& dataset, Json& report) {
  const BandStatistics& statistics = contents.bands;
  report["pixels"] = contents.pixels;
  report["valid_pixels"] = statistics.count();
  report["labelled_pixels"] = dataset.scenes[0].labels ? Json(labelled(contents)) : Json();
  if (contents.label_values) report["quantity"] = fields_of(*contents.label_values);
  report["classes"] = Json::list();
  for (size_t index = 0; index < dataset.classes.size(); ++index) {
    const imagery::MapClass& each = dataset.classes[index];
    report["classes"].items().push_back(
        Json::map({{"value", each.value}, {"name", each.name}, {"pixels", contents.class_pixels[index]}}));
  }
  report["bands"] = Json::list();
  for (int index = 0; index < statistics.band_count(); ++index) {
    const InputBand& band = dataset.inputs.bands[index];
    const auto figure = [&](double (BandStatistics::*of)(int) const) {
      return statistics.has_values(index) ? Json((statistics.*of)(index)) : Json();
    };
    report["bands"].items().push_back(Json::map({{"number", band.number},
                                                 {"name", config::or_null(band.name)},
                                                 {"units", config::or_null(band.units)},
                                                 {"minimum", figure(&BandStatistics::minimum)},
                                                 {"maximum", figure(&BandStatistics::maximum)},
                                                 {"mean", figure(&BandStatistics::mean)},
                                                 {"deviation", figure(&BandStatistics::deviation)}}));
  }
}

Json scene_fields(const LabelledScene& scene, const InputDescription& inputs) {
  const imagery::Georeference& where = scene.image->info().georeference;
  return Json::map({{"image", scene.image->path().string()},
                    {"labels", scene.labels ? Json(scene.labels->path().string()) : Json()},
                    {"rows", scene.size.rows},
                    {"columns", scene.size.columns},
                    {"crs", config::or_null(where.crs_code.empty() ? where.crs : where.crs_code)},
                    {"pixel_size", where.pixel_size > 0 ? Json(where.pixel_size) : Json()},
                    {"nodata", config::or_null(nodata_of(scene, inputs))}});
}

// What the scenes have in common, or how they differ.
std::string describe_variety(const Dataset& dataset) {
  std::map<std::string, int64_t> systems;
  std::vector<double> pixel_sizes;
  for (const LabelledScene& scene : dataset.scenes) {
    const imagery::Georeference& where = scene.image->info().georeference;
    ++systems[crs_of(where)];
    if (where.pixel_size > 0) pixel_sizes.push_back(where.pixel_size);
  }
  const auto range_of = [](const std::string& least, const std::string& most) {
    return least == most ? least : least + " to " + most;
  };
  const auto [smallest, largest] =
      std::ranges::minmax_element(dataset.scenes, {}, [](const LabelledScene& scene) { return scene.size.area(); });
  std::vector<std::string> parts = {range_of(describe(smallest->size), describe(largest->size))};
  for (const auto& [crs, count] : systems)
    parts.push_back(systems.size() == 1 ? crs : fmt::format("{} ({})", crs, count));
  if (!pixel_sizes.empty()) {
    parts.push_back(fmt::format("pixels of {} m", range_of(fmt::format("{:.4g}", std::ranges::min(pixel_sizes)),
                                                           fmt::format("{:.4g}", std::ranges::max(pixel_sizes)))));
  }
  return "  " + join(parts) + "\n";
}

}  // namespace

std::string last_scene_text(const CheckedSet& set) {
  const LabelledScene& scene = set.dataset.scenes[set.scenes.size() - 1];
  const Contents& own = set.scenes.back();
  std::string heading = fmt::format("{}: {}, {:.2f}% valid", scene.image->path().string(), describe(scene.size),
                                    percent(own.bands.count(), own.pixels));
  if (scene.labels)
    heading +=
        fmt::format(", {:.2f}% labelled by {}", percent(labelled(own), own.pixels), scene.labels->path().string());
  return printable(heading) + "\n" + describe_place(scene, set.dataset.inputs) + tables_of(own, set.dataset) + "\n";
}

std::string report_text(const CheckedSet& set) {
  return fmt::format("The {} data: {} with {}; {:.2f}% valid\n{}{}\n", set.purpose,
                     count_of(std::ssize(set.scenes), "image"),
                     count_of(labelled(set.total), set.dataset.scenes[0].labels ? "labelled pixel" : "valid pixel"),
                     percent(set.total.bands.count(), set.total.pixels), describe_variety(set.dataset),
                     tables_of(set.total, set.dataset));
}

std::string report_text(const SharedGround& shared) {
  const bool is_apart = shared.overlaps.empty();
  std::string text = fmt::format("The {} data shares {} with the {} data{}\n", shared.purpose,
                                 is_apart ? "no ground" : "ground", shared.other_purpose, is_apart ? "." : ":");
  for (const Overlap& overlap : shared.overlaps) {
    text += printable(fmt::format("  {}: {}, first with {}\n", overlap.image.string(),
                                  count_of(overlap.pixels, "pixel"), overlap.other_image.string()));
  }
  return text;
}

Json report_fields(const DataCheck& check) {
  Json report = Json::map({{"sets", Json::map()}, {"overlaps", Json::list()}});
  for (const auto& [purpose, dataset, total, scenes] : check.sets) {
    Json& fields = report["sets"][purpose];
    add_contents(total, dataset, fields);
    std::vector<Json>& items = (fields["scenes"] = Json::list()).items();
    for (size_t index = 0; index < scenes.size(); ++index)
      add_contents(scenes[index], dataset, items.emplace_back(scene_fields(dataset.scenes[index], dataset.inputs)));
  }
  for (const SharedGround& shared : check.shared_ground) {
    for (const Overlap& overlap : shared.overlaps) {
      report["overlaps"].items().push_back(Json::map({{"set", shared.purpose},
                                                      {"image", overlap.image.string()},
                                                      {"other_set", shared.other_purpose},
                                                      {"other_image", overlap.other_image.string()},
                                                      {"pixels", overlap.pixels}}));
    }
  }
  report["findings"] = config::list_of(check.findings, [](const log::Finding& each) {
    return Json::map({{"kind", each.is_error ? "error" : "warning"}, {"message", each.message}, {"hint", each.hint}});
  });
  return report;
}

}  // namespace delta::ml
