#include "ml/metrics/score_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/log.h"
#include "base/wording.h"
#include "config/json.h"

namespace delta::ml {
namespace {

using config::or_null;
using config::Value;

constexpr size_t kMostClassesListed = 5;
constexpr std::array<std::pair<const char*, const char*>, 4> kErrorTitles = {
    {{"rmse", "RMSE"}, {"mae", "MAE"}, {"bias", "bias"}, {"r2", "R2"}}};

std::string format_score(std::optional<double> score) { return score ? fmt::format("{:.4f}", *score) : "-"; }

std::string quoted_name(const imagery::MapClass& each) { return "'" + printable(each.name) + "'"; }

std::string either_of(const std::vector<std::string>& names) {
  return names.size() > kMostClassesListed ? fmt::format("any of {} classes", names.size()) : join(names, " or ");
}

void add_class_rows(const JudgedScores& scores, size_t index, const imagery::MapClass& each, const Evidence& evidence,
                    TableRows& rows) {
  const ClassScores& own = scores.classes[index];
  const ClassIntervals& intervals = scores.intervals[index];
  const bool is_judged = !scores.is_scarce(index);
  rows.push_back({each.name, std::to_string(each.value), format_count(own.pixels)});
  for (const std::optional<double>& score : {own.iou, own.precision, own.recall, own.f1})
    rows.back().push_back(is_judged ? format_score(score) : "-");
  if (!is_judged || !intervals.iou) return;
  const std::optional<int64_t> units = units_holding(static_cast<int>(index), evidence);
  rows.push_back({"", "", units ? count_of(*units, evidence.unit) : ""});
  for (const auto& interval : {intervals.iou, intervals.precision, intervals.recall, intervals.f1})
    rows.back().push_back(interval ? format_interval(*interval, "-") : "-");
}

std::string overall_lines(const JudgedScores& scores, const imagery::ClassTable& classes, const Evidence& evidence) {
  std::string text = fmt::format("accuracy {}{}, mean IoU {}, over {}\n", format_score(scores.accuracy),
                                 scores.scarce.empty() ? "" : " (not of all classes)", format_score(scores.mean_iou),
                                 describe_support(scores.pixels, evidence, "labelled pixel"));
  text += class_interval_line(scores);
  if (scores.scarce.empty()) return text;
  return text + fmt::format("These labels hold {}, so they cannot tell how good the whole map is.\n",
                            describe_scarcity(scores, evidence, classes));
}

Value class_fields(const JudgedScores& scores, int index, const imagery::MapClass& each, const Evidence& evidence) {
  const ClassScores& own = scores.classes[index];
  const ClassIntervals& intervals = scores.intervals[index];
  return Value::map({{"value", each.value},
                     {"name", each.name},
                     {"pixels", own.pixels},
                     {"iou", or_null(own.iou)},
                     {"precision", or_null(own.precision)},
                     {"recall", or_null(own.recall)},
                     {"f1", or_null(own.f1)},
                     {"units", or_null(units_holding(index, evidence))},
                     {"scarce", scores.is_scarce(index)},
                     {"iou_interval", interval_field(intervals.iou)},
                     {"precision_interval", interval_field(intervals.precision)},
                     {"recall_interval", interval_field(intervals.recall)},
                     {"f1_interval", interval_field(intervals.f1)}});
}

void add_unit_fields(const Evidence& evidence, Value& fields) {
  fields["unit"] = or_null(evidence.unit);
  fields["units"] = evidence.unit.empty() ? Value() : Value(evidence.units);
}

}  // namespace

std::string format_interval(const ScoreInterval& interval, const char* between) {
  return fmt::format("{:.3f}{}{:.3f}", std::floor(1000 * interval.low) / 1000, between,
                     std::ceil(1000 * interval.high) / 1000);
}

std::string format_error_interval(const ScoreInterval& interval) {
  return fmt::format("{:.4g} to {:.4g}", interval.low, interval.high);
}

Value interval_field(const std::optional<ScoreInterval>& interval) {
  return interval ? Value::list({interval->low, interval->high}) : Value();
}

std::string describe_support(int64_t pixels, const Evidence& evidence, std::string_view noun) {
  return count_of(pixels, noun) + (evidence.unit.empty() ? "" : " in " + count_of(evidence.units, evidence.unit));
}

std::string describe_scarcity(const Scores& scores, const Evidence& evidence, const imagery::ClassTable& classes) {
  const std::vector<int> scarce = scarce_classes(scores, evidence);
  if (scarce.size() > kMostClassesListed) return fmt::format("little or nothing of {} classes", scarce.size());
  std::vector<std::string> parts;
  for (const int index : scarce) {
    const int64_t pixels = scores.classes[index].pixels;
    const std::string name = quoted_name(classes[index]);
    const bool is_confined = std::ranges::count(evidence.confined_classes, index) > 0;
    parts.push_back(pixels == 0   ? "no " + name
                    : is_confined ? name + " in too few places"
                                  : fmt::format("only {} of {}", count_of(pixels, "pixel"), name));
  }
  return join(parts, " and ");
}

std::string class_interval_line(const JudgedScores& scores) {
  if (!scores.accuracy_interval) return {};
  return fmt::format("95% intervals: accuracy {}{}; each class's are under its scores\n",
                     format_interval(*scores.accuracy_interval),
                     scores.mean_iou_interval ? ", mean IoU " + format_interval(*scores.mean_iou_interval) : "");
}

std::string score_table(const ConfusionMatrix& confusion, const imagery::ClassTable& classes,
                        const Evidence& evidence) {
  const JudgedScores scores = judge_scores(confusion, evidence);
  TableRows rows{{"class", "value", "pixels", "IoU", "precision", "recall", "F1"}};
  for (size_t index = 0; index < classes.size(); ++index) add_class_rows(scores, index, classes[index], evidence, rows);
  return lay_out_table(rows) + overall_lines(scores, classes, evidence);
}

std::string confusion_table(const ConfusionMatrix& confusion, const imagery::ClassTable& classes) {
  TableRows rows{{"truth \\ map"}};
  for (int truth = 0; truth < confusion.classes(); ++truth) {
    rows.front().push_back(classes[truth].name);
    rows.push_back({classes[truth].name});
    for (int predicted = 0; predicted < confusion.classes(); ++predicted) {
      rows.back().push_back(format_count(confusion.at(truth, predicted)));
    }
  }
  return lay_out_table(rows);
}

Value fields_of(const ConfusionMatrix& confusion, const imagery::ClassTable& classes, const Evidence& evidence) {
  const JudgedScores scores = judge_scores(confusion, evidence);
  std::vector<Value> matrix;
  std::vector<Value> by_class;
  for (int truth = 0; truth < confusion.classes(); ++truth) {
    matrix.push_back(config::list_of(confusion.row(truth)));
    by_class.push_back(class_fields(scores, truth, classes[truth], evidence));
  }
  Value fields =
      Value::map({{"pixels", scores.pixels},
                  {"accuracy", or_null(scores.accuracy)},
                  {"mean_iou", or_null(scores.mean_iou)},
                  {"confusion", Value::list(std::move(matrix))},
                  {"classes", Value::list(std::move(by_class))},
                  {"accuracy_interval", interval_field(scores.accuracy_interval)},
                  {"mean_iou_interval", interval_field(scores.mean_iou_interval)},
                  {"scarce_classes", config::list_of(scores.scarce, [&](int index) { return classes[index].name; })},
                  {kPartialMeanIou, or_null(scores.partial_mean_iou)}});
  add_unit_fields(evidence, fields);
  return fields;
}

std::string error_interval_line(const Evidence& evidence) {
  if (evidence.unit.empty()) return {};
  const std::map<std::string, ScoreInterval> intervals = error_intervals(evidence);
  std::vector<std::string> parts;
  for (const auto& [name, title] : kErrorTitles) {
    if (const auto found = intervals.find(name); found != intervals.end())
      parts.push_back(fmt::format("{} {}", title, format_error_interval(found->second)));
  }
  const std::string units = count_of(evidence.units, evidence.unit);
  return parts.empty() ? fmt::format("No interval follows from {}.\n", units)
                       : fmt::format("95% intervals, from {}: {}\n", units, join(parts));
}

Value error_fields(const Evidence& evidence) {
  const Figures figures = error_figures(total_of(evidence.groups));
  const std::map<std::string, ScoreInterval> intervals = error_intervals(evidence);
  Value fields = Value::map();
  for (const auto& [name, title] : kErrorTitles) fields[name] = figures.contains(name) ? figures.at(name) : Value();
  for (const auto& [name, title] : kErrorTitles)
    fields[std::string(name) + "_interval"] = intervals.contains(name) ? interval_field(intervals.at(name)) : Value();
  add_unit_fields(evidence, fields);
  return fields;
}

std::vector<size_t> missed_classes(const JudgedScores& scores) {
  std::vector<size_t> missed;
  for (size_t index = 0; index < scores.classes.size(); ++index) {
    const ClassScores& own = scores.classes[index];
    if (own.pixels > 0 && own.predicted_pixels == 0 && !scores.is_scarce(index)) missed.push_back(index);
  }
  return missed;
}

// Other ground may well be given these classes, so it speaks only of the pixels that were scored.
void warn_of_missed_classes(const ConfusionMatrix& confusion, const imagery::ClassTable& classes,
                            const Evidence& evidence, std::string_view purpose) {
  const JudgedScores scores = judge_scores(confusion, evidence);
  std::vector<std::string> missed;
  int64_t pixels = 0;
  for (const size_t index : missed_classes(scores)) {
    missed.push_back(quoted_name(classes[index]));
    pixels += scores.classes[index].pixels;
  }
  if (missed.empty()) return;
  const auto only = std::ranges::find(scores.classes, scores.pixels, &ClassScores::predicted_pixels);
  log::warning(
      only != scores.classes.end()
          ? fmt::format("the model may have collapsed: it calls all {} {} pixels {}", format_count(scores.pixels),
                        purpose, quoted_name(classes[only - scores.classes.begin()]))
          : fmt::format("the model finds none of the {} {} pixels that are labelled {}", format_count(pixels), purpose,
                        either_of(missed)),
      "train for longer, or give the rare classes more labels or a larger weight in dataset.classes");
}

}  // namespace delta::ml
