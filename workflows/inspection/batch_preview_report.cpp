// A batch as text and as JSON.
#include <fmt/core.h>

#include <algorithm>

#include "base/wording.h"
#include "config/json.h"
#include "imagery/scenes/band_statistics.h"
#include "ml/data/batch_description.h"
#include "workflows/inspection/batch_preview.h"

namespace delta::ml {
namespace {

using Json = config::Value;

// Unset unless the batch has a class for each pixel.
std::optional<Shape> labels_shape(const BatchPreview& preview) {
  if (preview.batch.labels.empty() || !preview.batch.targets.empty()) return std::nullopt;
  const Extent output = preview.subject.plan.shape.output;
  return Shape{std::ssize(preview.batch.samples), output.rows, output.columns};
}

imagery::BandStatistics statistics_of(const BatchPreview& preview) {
  const Shape shape = preview.images();
  imagery::BandStatistics statistics(static_cast<int>(shape.channels()));
  statistics.add({.window = {0, 0, shape.batch() * shape.extent().rows, shape.extent().columns},
                  .values = preview.batch.images,
                  .valid = std::vector<uint8_t>(shape.pixels(), 1)});
  return statistics;
}

std::string value_table(const BatchPreview& preview) {
  constexpr int64_t kPixelsShown = 4;
  const imagery::BandStatistics statistics = statistics_of(preview);
  const std::vector<InputBand>& bands = preview.subject.data.inputs.bands;
  const auto figure = [](double value) { return fmt::format("{:.4g}", value); };
  TableRows rows = {{"band", "minimum", "mean", "maximum", "deviation", "first pixels"}};
  for (int band = 0; band < std::ssize(bands); ++band) {
    std::string first;
    for (int64_t pixel = 0; pixel < std::min(kPixelsShown, preview.images().pixels()); ++pixel) {
      first += fmt::format(" {:>8.4g}", preview.batch.images[pixel * bands.size() + band]);
    }
    rows.push_back({fmt::format("{} {}", bands[band].number, bands[band].name), figure(statistics.minimum(band)),
                    figure(statistics.mean(band)), figure(statistics.maximum(band)), figure(statistics.deviation(band)),
                    first});
  }
  return lay_out_table(rows);
}

int64_t pixels_of(const Batch& batch, int32_t label) { return std::ranges::count(batch.labels, label); }

std::string label_table(const BatchPreview& preview) {
  const imagery::ClassTable& classes = preview.subject.data.classes;
  TableRows rows = {{"class", "value", "output", "pixels"}};
  for (int32_t index = 0; index < std::ssize(classes); ++index) {
    rows.push_back({classes[index].name, std::to_string(classes[index].value), std::to_string(index),
                    format_count(pixels_of(preview.batch, index))});
  }
  rows.push_back({"unlabelled", "", "", format_count(pixels_of(preview.batch, imagery::kNoClass))});
  return lay_out_table(rows);
}

// Of the batch's labelled pixels, in the labels' units.
std::optional<Units> label_figures(const BatchPreview& preview) {
  const Units* known = preview.subject.data.task->units();
  if (known == nullptr || pixels_of(preview.batch, 0) == 0) return std::nullopt;
  imagery::Pixels pixels{.window = {0, 0, 1, std::ssize(preview.batch.labels)}};
  for (const float target : preview.batch.targets) pixels.values.push_back(known->in_units(target));
  for (const int32_t label : preview.batch.labels) pixels.valid.push_back(label == 0 ? 1 : 0);
  imagery::BandStatistics statistics(1);
  statistics.add(pixels);
  return Units{known->name, statistics.mean(0), statistics.deviation(0), statistics.minimum(0), statistics.maximum(0)};
}

}  // namespace

std::string report_text(const BatchPreview& preview) {
  const std::optional<Shape> labels = labels_shape(preview);
  std::string text = fmt::format(
      "Batch {} to {} on: images {}{}{}\n\nValues, after preprocessing:\n{}", preview.batch.step + 1,
      name_of(preview.request.target), to_string(preview.images()), labels ? ", labels " + to_string(*labels) : "",
      printable(describe_samples(preview.batch, preview.subject.data)), value_table(preview));
  if (labels) text += "\n" + label_table(preview);
  if (const std::optional<Units> figures = label_figures(preview)) {
    text += fmt::format("\nLabels, in {}: {}\n", count_of(pixels_of(preview.batch, 0), "pixel"), describe(*figures));
  }
  if (const std::optional<Assembly>& assembly = preview.assembly) {
    text += fmt::format("\nProgram: {}\nOutput:  {}\n", assembly->program, to_string(assembly->output));
    if (assembly->loss) {
      text += fmt::format("Loss:    {:.4f} ({}), with the first weights\n", *assembly->loss,
                          describe(preview.subject.plan.recipe.loss));
    }
  }
  return text + fmt::format("\nSheet: {}\n", preview.request.sheet.string());
}

Json report_fields(const BatchPreview& preview) {
  const Dataset& data = preview.subject.data;
  const imagery::BandStatistics statistics = statistics_of(preview);
  const Json samples = config::list_of(preview.batch.samples, [&](const Sample& sample) {
    return Json::map({{"image", data.scenes[sample.scene].image->path().string()},
                      {"row", sample.window.row},
                      {"column", sample.window.column},
                      {"transposed", sample.orientation.transposed},
                      {"flipped_left_right", sample.orientation.flipped_left_right},
                      {"flipped_up_down", sample.orientation.flipped_up_down}});
  });
  Json bands = Json::list();
  for (int band = 0; band < std::ssize(data.inputs.bands); ++band) {
    bands.items().push_back(Json::map({{"number", data.inputs.bands[band].number},
                                       {"name", data.inputs.bands[band].name},
                                       {"minimum", statistics.minimum(band)},
                                       {"mean", statistics.mean(band)},
                                       {"maximum", statistics.maximum(band)},
                                       {"deviation", statistics.deviation(band)}}));
  }
  Json classes = Json::list();
  for (int32_t index = 0; index < std::ssize(data.classes); ++index) {
    classes.items().push_back(Json::map({{"value", data.classes[index].value},
                                         {"name", data.classes[index].name},
                                         {"pixels", pixels_of(preview.batch, index)}}));
  }
  const std::optional<Shape> labels = labels_shape(preview);
  const std::optional<Assembly>& assembly = preview.assembly;
  const std::optional<Units> figures = label_figures(preview);
  return Json::map({{"target", name_of(preview.request.target)},
                    {"batch", preview.batch.step + 1},
                    {"images_shape", config::list_of(preview.images().sizes())},
                    {"labels_shape", labels ? config::list_of(labels->sizes()) : Json()},
                    {"samples", samples},
                    {"bands", bands},
                    {"classes", labels ? classes : Json()},
                    {"quantity", figures ? fields_of(*figures) : Json()},
                    {"output_shape", assembly ? config::list_of(assembly->output.sizes()) : Json()},
                    {"loss", assembly ? config::or_null(assembly->loss) : Json()},
                    {"sheet", preview.request.sheet.string()}});
}

}  // namespace delta::ml
