// What `delta test` prints.
#include <fmt/core.h>

#include <algorithm>

#include "base/wording.h"
#include "config/json.h"
#include "workflows/mapping/test.h"

namespace delta::ml {
namespace {

constexpr size_t kMostImagesShown = 20;

std::vector<ScoreName> image_columns(const Task& task) {
  return task.uses_labels ? task.scores : std::vector<ScoreName>{{"rmse", "RMSE"}, {"mae", "MAE"}};
}

std::string scarce_names(const ImageScores& image, const imagery::ClassTable& classes) {
  constexpr size_t kMostNames = 3;
  if (image.scarce.size() > kMostNames) return fmt::format("{} classes", image.scarce.size());
  std::vector<std::string> names;
  for (const int index : image.scarce) names.push_back(classes[index].name);
  return names.empty() ? "-" : join(names);
}

std::string image_table(const TestResult& result) {
  if (result.images.size() < 2) return {};
  const std::span shown(result.images.data(), std::min(result.images.size(), kMostImagesShown));
  const bool has_scarce = std::ranges::any_of(shown, [](const ImageScores& image) { return !image.scarce.empty(); });
  const std::vector<ScoreName> columns = image_columns(*result.task);
  TableRows rows{{"image", "pixels"}};
  for (const ScoreName& column : columns) rows[0].push_back(column.title);
  const bool knows_novelty = shown[0].unfamiliar_share.has_value();
  if (knows_novelty) rows[0].emplace_back("unfamiliar");
  if (has_scarce) rows[0].emplace_back("lacks");
  for (const ImageScores& image : shown) {
    rows.push_back({image.image, format_count(image.pixels)});
    for (const ScoreName& column : columns) {
      const auto found = image.figures.find(column.name);
      rows.back().push_back(found == image.figures.end() ? "-"
                            : result.task->has_classes   ? fmt::format("{:.4f}", found->second)
                                                         : fmt::format("{:.4g}", found->second));
    }
    if (knows_novelty)
      rows.back().push_back(image.unfamiliar_share ? fmt::format("{:.1f}%", 100 * *image.unfamiliar_share) : "-");
    if (has_scarce) rows.back().push_back(scarce_names(image, result.classes));
  }
  const std::string title = shown.size() == result.images.size()
                                ? "Each image, worst first"
                                : fmt::format("The worst {} of {}; --json has all", shown.size(),
                                              count_of(std::ssize(result.images), "image"));
  return fmt::format("\n{}:\n{}", title, lay_out_table(rows));
}

std::string threshold_table(const TestResult& result) {
  TableRows rows{{"class", "threshold", "IoU", "precision", "recall", "F1"}};
  for (size_t index = 0; index < result.best_thresholds.size(); ++index) {
    const std::optional<ThresholdScores>& best = result.best_thresholds[index];
    if (!best) continue;
    rows.push_back({result.classes[index].name, fmt::format("{:.2f}", best->threshold)});
    for (const auto& score : {best->scores.iou, best->scores.precision, best->scores.recall, best->scores.f1})
      rows.back().push_back(fmt::format("{:.4f}", score.value_or(0)));
  }
  if (rows.size() == 1) return {};
  return "\nThe best --threshold CLASS=P for each class by itself, fitted to these labels:\n" + lay_out_table(rows);
}

config::Value with_class_scores(config::Value fields, const ClassScores& scores) {
  fields["iou"] = config::or_null(scores.iou);
  fields["precision"] = config::or_null(scores.precision);
  fields["recall"] = config::or_null(scores.recall);
  fields["f1"] = config::or_null(scores.f1);
  return fields;
}

config::Value image_fields(const ImageScores& image, const TestResult& result) {
  using config::Value;
  Value fields = Value::map({{"image", image.image}, {"pixels", image.pixels}});
  for (const ScoreName& column : image_columns(*result.task))
    fields[column.name] = image.figures.contains(column.name) ? image.figures.at(column.name) : Value();
  fields["unfamiliar_share"] = config::or_null(image.unfamiliar_share);
  if (!result.task->has_classes) return fields;
  fields["scarce_classes"] = config::list_of(image.scarce, [&](int index) { return result.classes[index].name; });
  fields["classes"] = Value::list();
  for (size_t index = 0; index < image.classes.size(); ++index) {
    const imagery::MapClass& each = result.classes[index];
    fields["classes"].items().push_back(with_class_scores(
        Value::map({{"value", each.value}, {"name", each.name}, {"pixels", image.classes[index].pixels}}),
        image.classes[index]));
  }
  return fields;
}

}  // namespace

std::string report_text(const TestResult& result) {
  return result.task->score_text(result.evaluation, result.classes) + threshold_table(result) + image_table(result);
}

config::Value report_fields(const TestResult& result) {
  using config::Value;
  Value fields = result.task->score_fields(result.evaluation, result.classes);
  for (size_t index = 0; index < result.best_thresholds.size(); ++index) {
    const std::optional<ThresholdScores>& best = result.best_thresholds[index];
    fields["classes"].items()[index]["best_threshold"] =
        best ? with_class_scores(Value::map({{"threshold", best->threshold}}), best->scores) : Value();
  }
  fields["trained_pixels"] = config::or_null(result.trained_pixels);
  fields["images"] =
      config::list_of(result.images, [&](const ImageScores& image) { return image_fields(image, result); });
  return fields;
}

}  // namespace delta::ml
