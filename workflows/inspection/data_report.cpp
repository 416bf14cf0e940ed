#include "workflows/inspection/data_report.h"

#include <fmt/core.h>

#include <array>
#include <map>
#include <numeric>

#include "base/interrupt.h"
#include "base/wording.h"
#include "formats/native/description.h"
#include "imagery/labels/labels.h"
#include "imagery/rasters/raster.h"
#include "imagery/scenes/band_statistics.h"
#include "ml/survey/quantity_census.h"

namespace delta::ml {
namespace {

using config::Value;
using imagery::BandStatistics;

// In the order of PixelType.
constexpr std::array kTypeNames = {"uint8",  "int8",  "uint16",  "int16",   "uint32",    "int32",
                                   "uint64", "int64", "float32", "float64", "complex64", "complex128"};

double percent(int64_t part, int64_t whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

// What has been read of one scene, or of all.
struct Contents {
  explicit Contents(const Dataset& dataset)
      : statistics(static_cast<int>(dataset.inputs.bands.size())), class_pixels(dataset.class_pixels.size()) {}

  int64_t pixels = 0;
  BandStatistics statistics;
  std::vector<int64_t> class_pixels;
  QuantityCensus values;

  int64_t labelled() const { return std::accumulate(class_pixels.begin(), class_pixels.end(), int64_t{0}); }
};

void read_scene(const LabelledScene& scene, bool of_quantity, Contents& own, Contents& all) {
  std::vector<imagery::LabelCode> codes;
  imagery::Pixels pixels;
  std::vector<int32_t> classes;
  for (const imagery::Window& window : cut_into_windows(whole(scene.size), {256, 1024})) {
    throw_if_interrupted();
    if (scene.image->surely_invalid(window)) continue;
    scene.image->read(window, pixels);
    own.statistics.add(pixels);
    all.statistics.add(pixels);
    if (!scene.coverage.any(window)) continue;
    scene.read_truth(window, classes);
    for (const int32_t index : classes) {
      if (index != imagery::kNoClass) ++own.class_pixels[index];
    }
    if (!of_quantity) continue;
    scene.labels->read_codes(window, codes);
    for (size_t pixel = 0; pixel < classes.size(); ++pixel) pixels.valid[pixel] = classes[pixel] == 0 ? 1 : 0;
    for (Contents* contents : {&own, &all}) contents->values.add(codes, pixels.valid, *scene.labels);
  }
  own.pixels = scene.size.area();
  all.pixels += own.pixels;
  for (size_t index = 0; index < own.class_pixels.size(); ++index) all.class_pixels[index] += own.class_pixels[index];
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
                       fmt::format("{:.2f}%", percent(contents.class_pixels[index], contents.labelled()))});
  }
  const BandStatistics& statistics = contents.statistics;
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
  const std::string quantity =
      contents.values.pixels() > 0 ? "  " + describe(contents.values.quantity(dataset.task->units()->name)) + "\n" : "";
  return quantity + (classes.size() > 1 ? lay_out_table(classes) : "") + (bands.size() > 1 ? lay_out_table(bands) : "");
}

Value text_or_null(const std::string& text) { return text.empty() ? Value() : Value(text); }

void add_contents(const Contents& contents, const Dataset& dataset, Value& report) {
  const BandStatistics& statistics = contents.statistics;
  report["pixels"] = contents.pixels;
  report["valid_pixels"] = statistics.count();
  report["labelled_pixels"] = dataset.scenes[0].labels ? Value(contents.labelled()) : Value();
  if (contents.values.pixels() > 0)
    report["quantity"] = fields_of(contents.values.quantity(dataset.task->units()->name));
  report["classes"] = Value::list();
  for (size_t index = 0; index < dataset.classes.size(); ++index) {
    const imagery::MapClass& each = dataset.classes[index];
    report["classes"].items().push_back(
        Value::map({{"value", each.value}, {"name", each.name}, {"pixels", contents.class_pixels[index]}}));
  }
  report["bands"] = Value::list();
  for (int index = 0; index < statistics.band_count(); ++index) {
    const InputBand& band = dataset.inputs.bands[index];
    const auto figure = [&](double (BandStatistics::*of)(int) const) {
      return statistics.has_values(index) ? Value((statistics.*of)(index)) : Value();
    };
    report["bands"].items().push_back(Value::map({{"number", band.number},
                                                  {"name", text_or_null(band.name)},
                                                  {"units", text_or_null(band.units)},
                                                  {"minimum", figure(&BandStatistics::minimum)},
                                                  {"maximum", figure(&BandStatistics::maximum)},
                                                  {"mean", figure(&BandStatistics::mean)},
                                                  {"deviation", figure(&BandStatistics::deviation)}}));
  }
}

Value scene_as_data(const LabelledScene& scene, const InputDescription& inputs) {
  const imagery::Georeference& where = scene.image->info().georeference;
  const std::optional<double> nodata = nodata_of(scene, inputs);
  return Value::map({{"image", scene.image->path().string()},
                     {"labels", scene.labels ? Value(scene.labels->path().string()) : Value()},
                     {"rows", scene.size.rows},
                     {"columns", scene.size.columns},
                     {"crs", text_or_null(where.crs_code.empty() ? where.crs : where.crs_code)},
                     {"pixel_size", where.pixel_size > 0 ? Value(where.pixel_size) : Value()},
                     {"nodata", nodata ? Value(*nodata) : Value()}});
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

Value report_dataset(const Dataset& dataset, const std::string& purpose,
                     const std::function<void(const std::string&)>& show) {
  Contents all(dataset);
  Value scenes = Value::list();
  for (const LabelledScene& scene : dataset.scenes) {
    Contents own(dataset);
    read_scene(scene, dataset.task->units() != nullptr, own, all);
    std::string heading = fmt::format("{}: {}, {:.2f}% valid", scene.image->path().string(), describe(scene.size),
                                      percent(own.statistics.count(), own.pixels));
    if (scene.labels)
      heading +=
          fmt::format(", {:.2f}% labelled by {}", percent(own.labelled(), own.pixels), scene.labels->path().string());
    show(printable(heading) + "\n" + describe_place(scene, dataset.inputs) + tables_of(own, dataset) + "\n");
    add_contents(own, dataset, scenes.items().emplace_back(scene_as_data(scene, dataset.inputs)));
  }
  show(fmt::format("The {} data: {} with {}; {:.2f}% valid\n{}{}\n", purpose,
                   count_of(std::ssize(dataset.scenes), "image"),
                   count_of(all.labelled(), dataset.scenes[0].labels ? "labelled pixel" : "valid pixel"),
                   percent(all.statistics.count(), all.pixels), describe_variety(dataset), tables_of(all, dataset)));
  Value report = Value::map();
  add_contents(all, dataset, report);
  report["scenes"] = std::move(scenes);
  return report;
}

Value report_overlaps(const std::vector<Overlap>& overlaps, const std::string& purpose,
                      const std::string& other_purpose, const std::function<void(const std::string&)>& show) {
  show(fmt::format("The {} data shares {} with the {} data{}\n", purpose, overlaps.empty() ? "no ground" : "ground",
                   other_purpose, overlaps.empty() ? "." : ":"));
  Value list = Value::list();
  for (const Overlap& overlap : overlaps) {
    show(printable(fmt::format("  {}: {}, first with {}", overlap.image.string(), count_of(overlap.pixels, "pixel"),
                               overlap.other_image.string())) +
         "\n");
    list.items().push_back(Value::map({{"set", purpose},
                                       {"image", overlap.image.string()},
                                       {"other_set", other_purpose},
                                       {"other_image", overlap.other_image.string()},
                                       {"pixels", overlap.pixels}}));
  }
  return list;
}

}  // namespace delta::ml
