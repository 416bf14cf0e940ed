#include "workflows/inspection/batch_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/wording.h"
#include "formats/native/description.h"
#include "imagery/scenes/band_statistics.h"
#include "ml/data/batch_description.h"

namespace delta::ml {
namespace {

using config::Value;

Shape images_shape(const BatchReport& report) {
  const Shape& planned = report.subject.plan.images;
  return Shape::image(std::ssize(report.batch.samples), planned.extent(), planned.channels());
}

Shape labels_shape(const BatchReport& report) {
  const Extent output = report.subject.plan.shape.output;
  return {std::ssize(report.batch.samples), output.rows, output.columns};
}

imagery::BandStatistics statistics_of(const BatchReport& report) {
  const Shape shape = images_shape(report);
  imagery::BandStatistics statistics(static_cast<int>(shape.channels()));
  statistics.add({.window = {0, 0, shape.batch() * shape.extent().rows, shape.extent().columns},
                  .values = report.batch.images,
                  .valid = std::vector<uint8_t>(shape.pixels(), 1)});
  return statistics;
}

std::string band_table(const BatchReport& report) {
  constexpr int64_t kPixelsShown = 4;
  const imagery::BandStatistics statistics = statistics_of(report);
  const std::vector<InputBand>& bands = report.subject.data.inputs.bands;
  const auto figure = [](double value) { return fmt::format("{:.4g}", value); };
  TableRows rows = {{"band", "minimum", "mean", "maximum", "deviation", "first pixels"}};
  for (int band = 0; band < std::ssize(bands); ++band) {
    std::string first;
    for (int64_t pixel = 0; pixel < std::min(kPixelsShown, images_shape(report).pixels()); ++pixel) {
      first += fmt::format(" {:>8.4g}", report.batch.images[pixel * bands.size() + band]);
    }
    rows.push_back({fmt::format("{} {}", bands[band].number, bands[band].name), figure(statistics.minimum(band)),
                    figure(statistics.mean(band)), figure(statistics.maximum(band)), figure(statistics.deviation(band)),
                    first});
  }
  return lay_out_table(rows);
}

int64_t pixels_of(const Batch& batch, int32_t label) { return std::ranges::count(batch.labels, label); }

std::string class_table(const BatchReport& report) {
  const imagery::ClassTable& classes = report.subject.data.classes;
  TableRows rows = {{"class", "value", "output", "pixels"}};
  for (int32_t index = 0; index < std::ssize(classes); ++index) {
    rows.push_back({classes[index].name, std::to_string(classes[index].value), std::to_string(index),
                    format_count(pixels_of(report.batch, index))});
  }
  rows.push_back({"unlabelled", "", "", format_count(pixels_of(report.batch, imagery::kNoClass))});
  return lay_out_table(rows);
}

// Of the batch's labelled pixels, in the labels' units.
std::optional<Units> quantity_in(const BatchReport& report) {
  const Units* known = report.subject.data.task->units();
  if (known == nullptr || pixels_of(report.batch, 0) == 0) return std::nullopt;
  imagery::Pixels pixels{.window = {0, 0, 1, std::ssize(report.batch.labels)}};
  for (const float target : report.batch.targets) pixels.values.push_back(known->in_units(target));
  for (const int32_t label : report.batch.labels) pixels.valid.push_back(label == 0 ? 1 : 0);
  imagery::BandStatistics statistics(1);
  statistics.add(pixels);
  return Units{known->name, statistics.mean(0), statistics.deviation(0), statistics.minimum(0), statistics.maximum(0)};
}

Value sample_fields(const Sample& sample, const Dataset& data) {
  return Value::map({{"image", data.scenes[sample.scene].image->path().string()},
                     {"row", sample.window.row},
                     {"column", sample.window.column},
                     {"transposed", sample.orientation.transposed},
                     {"flipped_left_right", sample.orientation.flipped_left_right},
                     {"flipped_up_down", sample.orientation.flipped_up_down}});
}

}  // namespace

std::string batch_text(const BatchReport& report) {
  const bool has_labels = !report.batch.labels.empty() && report.batch.targets.empty();
  std::string text = fmt::format("Batch {} to {} on: images {}{}{}\n\nValues, after preprocessing:\n{}",
                                 report.batch.step + 1, name_of(report.target), to_string(images_shape(report)),
                                 has_labels ? ", labels " + to_string(labels_shape(report)) : "",
                                 printable(describe_samples(report.batch, report.subject.data)), band_table(report));
  if (has_labels) text += "\n" + class_table(report);
  if (const std::optional<Units> quantity = quantity_in(report)) {
    text += fmt::format("\nLabels, in {}: {}\n", count_of(pixels_of(report.batch, 0), "pixel"), describe(*quantity));
  }
  if (const std::optional<Assembly>& assembly = report.assembly) {
    text += fmt::format("\nProgram: {}\nOutput:  {}\n", assembly->program, to_string(assembly->output));
    if (assembly->loss) {
      text += fmt::format("Loss:    {:.4f} ({}), with the first weights\n", *assembly->loss,
                          describe(report.subject.plan.recipe.loss));
    }
  }
  return text + fmt::format("\nSheet: {}\n", report.sheet);
}

Value batch_fields(const BatchReport& report) {
  const Dataset& data = report.subject.data;
  const imagery::BandStatistics statistics = statistics_of(report);
  Value samples = Value::list();
  for (const Sample& sample : report.batch.samples) samples.items().push_back(sample_fields(sample, data));
  Value bands = Value::list();
  for (int band = 0; band < std::ssize(data.inputs.bands); ++band) {
    bands.items().push_back(Value::map({{"number", data.inputs.bands[band].number},
                                        {"name", data.inputs.bands[band].name},
                                        {"minimum", statistics.minimum(band)},
                                        {"mean", statistics.mean(band)},
                                        {"maximum", statistics.maximum(band)},
                                        {"deviation", statistics.deviation(band)}}));
  }
  Value classes = Value::list();
  for (int32_t index = 0; index < std::ssize(data.classes); ++index) {
    classes.items().push_back(Value::map({{"value", data.classes[index].value},
                                          {"name", data.classes[index].name},
                                          {"pixels", pixels_of(report.batch, index)}}));
  }
  const bool has_labels = !report.batch.labels.empty() && report.batch.targets.empty();
  const std::optional<Assembly>& assembly = report.assembly;
  const std::optional<Units> quantity = quantity_in(report);
  return Value::map({{"target", name_of(report.target)},
                     {"batch", report.batch.step + 1},
                     {"images_shape", config::list_of(images_shape(report).sizes())},
                     {"labels_shape", has_labels ? config::list_of(labels_shape(report).sizes()) : Value()},
                     {"samples", samples},
                     {"bands", bands},
                     {"classes", has_labels ? classes : Value()},
                     {"quantity", quantity ? fields_of(*quantity) : Value()},
                     {"output_shape", assembly ? config::list_of(assembly->output.sizes()) : Value()},
                     {"loss", assembly && assembly->loss ? Value(*assembly->loss) : Value()},
                     {"sheet", report.sheet}});
}

}  // namespace delta::ml
