#include <algorithm>

#include "base/wording.h"
#include "runs/report/chart.h"
#include "runs/report/sections.h"

namespace delta::ml {
namespace {

// From Okabe and Ito's palette, which colour-blind readers can tell apart.
constexpr imagery::Color kBlue = 0x0072b2;
constexpr imagery::Color kOrange = 0xd55e00;
constexpr imagery::Color kGreen = 0x009e73;

// A metric for each of many classes would otherwise bury the rest of the report.
constexpr int64_t kMostMetricCharts = 12;

Curve curve_of(const FigureTable& table, const std::string& column, std::string name, imagery::Color color) {
  Curve curve{std::move(name), color};
  for (const FigureRow& row : table.rows) {
    const auto found = row.figures.find(column);
    if (found != row.figures.end()) curve.points.push_back({row.step, found->second});
  }
  return curve;
}

// Those of the user, without their "val_".
std::vector<std::string> metric_names(const FigureTable& metrics) {
  std::vector<std::string> names;
  for (const std::string& column : metrics.columns) {
    const std::string name = column.starts_with("val_") ? column.substr(4) : column;
    const bool has_own_chart = name == "loss" || column == kRateColumn || column == "val_accuracy" ||
                               column == "val_mean_iou" || column == kPartialMeanIouColumn;
    if (!has_own_chart && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

}  // namespace

Html curves_section(const StoredRun& run) {
  const RunRecord& record = run.record;
  std::vector<int64_t> resumed;
  for (size_t index = 1; index < record.starts.size(); ++index) resumed.push_back(record.starts[index].step);
  const auto kept = record.validation ? std::optional(record.validation->step) : std::nullopt;
  Html charts;
  const auto add_scores = [&](std::string title, std::vector<Curve> curves) {
    charts += draw_chart({std::move(title), std::move(curves), false, record.step, kept, resumed});
  };
  const auto add_pace = [&](std::string title, Curve curve) {
    charts += draw_chart({std::move(title), {std::move(curve)}, true, record.step, std::nullopt, resumed});
  };

  const FigureTable& finest = run.progress.rows.empty() ? run.metrics : run.progress;
  add_scores("Loss",
             {curve_of(finest, "loss", "training", kBlue), curve_of(run.metrics, "val_loss", "validation", kOrange)});
  const bool is_partial = std::ranges::count(run.metrics.columns, kPartialMeanIouColumn) > 0;
  add_scores(is_partial ? "Validation scores, not of all classes" : "Validation scores",
             {curve_of(run.metrics, "val_accuracy", "accuracy", kGreen),
              curve_of(run.metrics, is_partial ? kPartialMeanIouColumn : "val_mean_iou", "mean IoU", kOrange)});
  const std::vector<std::string> names = metric_names(run.metrics);
  for (int64_t index = 0; index < std::min(std::ssize(names), kMostMetricCharts); ++index) {
    add_scores(names[index], {curve_of(run.metrics, names[index], "training", kBlue),
                              curve_of(run.metrics, "val_" + names[index], "validation", kOrange)});
  }
  add_pace("Learning rate", curve_of(finest, kRateColumn, "as applied", kBlue));
  add_pace("Throughput", curve_of(run.progress, kSpeedColumn, "megapixels per second", kBlue));
  if (charts.markup.empty()) return {};

  const int64_t left_out = std::ssize(names) - kMostMetricCharts;
  const Html rest =
      left_out > 0 ? html("<p class='note'>metrics.csv has {}.</p>", count_of(left_out, "more metric")) : Html{};
  return html("<section><h2>Training</h2><div class='charts'>\n{}</div>{}</section>\n", charts, rest);
}

}  // namespace delta::ml
