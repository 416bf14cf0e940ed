#include <algorithm>
#include <functional>

#include "base/wording.h"
#include "ml/metrics/score_report.h"
#include "runs/report/run_wording.h"
#include "runs/report/sections.h"

namespace delta::ml {
namespace {

using imagery::ClassTable;

// What fits the width of a printed page: columns with names, cells with numbers, and cells at all.
constexpr int kMostNamedColumns = 8;
constexpr int kMostNumberedCells = 20;
constexpr int kMostShadedCells = 100;
constexpr size_t kMistakesListed = 10;

double share_of(int64_t part, int64_t all) {
  return all > 0 ? static_cast<double>(part) / static_cast<double>(all) : 0;
}

Html with_interval(std::optional<double> score, const std::optional<ScoreInterval>& interval) {
  return html("{}{}", format_score(score), interval ? html("<small>{}</small>", format_interval(*interval)) : Html{});
}

Html score_cells(const JudgedScores& scores, size_t index) {
  const ClassScores& own = scores.classes[index];
  if (scores.is_scarce(index))
    return html("<td colspan='4'><em>{}</em>", own.pixels == 0 ? "not in these labels" : "too few pixels to score");
  const ClassIntervals& intervals = scores.intervals[index];
  return html("<td class='iou'><span class='bar'><i style='width:{:.1f}%'></i></span>{}<td>{}<td>{}<td>{}",
              100 * own.iou.value_or(0), with_interval(own.iou, intervals.iou),
              with_interval(own.precision, intervals.precision), with_interval(own.recall, intervals.recall),
              with_interval(own.f1, intervals.f1));
}

Html class_table(const JudgedScores& scores, const ClassTable& classes, const Evidence& evidence) {
  Html rows;
  for (size_t index = 0; index < classes.size(); ++index) {
    const int64_t pixels = scores.classes[index].pixels;
    const int64_t units = units_holding(static_cast<int>(index), evidence).value_or(0);
    rows +=
        html("<tr><th>{}<td>{}<td>{}{}<td>{}{}\n", class_label(classes[index]), classes[index].value,
             format_count(pixels), units > 0 ? html("<small>in {}</small>", count_of(units, evidence.unit)) : Html{},
             format_percent(share_of(pixels, scores.pixels)), score_cells(scores, index));
  }
  return html(
      "<table class='classes'><thead><tr><th>Class<th>Value<th>Pixels<th>Share<th>IoU"
      "<th>Precision<small>user's accuracy</small><th>Recall<small>producer's "
      "accuracy</small><th>F1<tbody>\n{}</table>",
      rows);
}

Html matrix_cell(int64_t pixels, int64_t row_pixels, bool is_right, int classes) {
  if (pixels <= 0) return html("<td>");
  const double share = share_of(pixels, row_pixels);
  const std::string text = classes <= kMostNamedColumns    ? format_percent(share)
                           : classes <= kMostNumberedCells ? (share < 0.01 ? "<1" : fmt::format("{:.0f}", 100 * share))
                                                           : "";
  return html("<td class='{}{}' style='--share:{:.2f}' title='{}'>{}", is_right ? "right" : "wrong",
              share > 0.6 ? " dark" : "", share, count_of(pixels, "pixel"), text);
}

// For a scarce class, whose percentages would claim too much.
Html count_cell(int64_t pixels, int classes) {
  return pixels > 0 && classes <= kMostNamedColumns ? html("<td>{}", count_of(pixels, "pixel")) : html("<td>");
}

Html matrix_table(const ConfusionMatrix& confusion, const JudgedScores& scores, const ClassTable& classes) {
  const int count = confusion.classes();
  Html heads;
  Html rows;
  for (int truth = 0; truth < count; ++truth) {
    const imagery::MapClass& each = classes[truth];
    heads += html("<th title='{}'>{}", each.name,
                  count <= kMostNamedColumns    ? class_label(each)
                  : count <= kMostNumberedCells ? html("{}{}", swatch(each.color), each.value)
                                                : swatch(each.color));
    const bool is_numbered = count > kMostNamedColumns && count <= kMostNumberedCells;
    rows += html("<tr><th title='{}'>{}{}", each.name,
                 is_numbered ? html("<span class='number'>{}</span>", each.value) : Html{}, class_label(each));
    for (int given = 0; given < count; ++given)
      rows += scores.is_scarce(truth)
                  ? count_cell(confusion.at(truth, given), count)
                  : matrix_cell(confusion.at(truth, given), scores.classes[truth].pixels, truth == given, count);
    rows += html("\n");
  }
  return html(
      "<figure><figcaption><b>Confusion matrix.</b> Each row is a true class, and shows what percentage of its pixels "
      "the model gave to each class.</figcaption><table class='matrix {}' style='--classes:{}'><thead><tr>"
      "<th>truth &darr; &ensp; prediction &rarr;{}<tbody>\n{}</table></figure>",
      count <= kMostNamedColumns    ? "named"
      : count <= kMostNumberedCells ? "numbered"
                                    : "shaded",
      count, heads, rows);
}

// For a matrix that is too large to read cell by cell.
Html mistake_table(const ConfusionMatrix& confusion, const Scores& scores, const ClassTable& classes) {
  struct Mistake {
    int64_t pixels;
    int truth;
    int given;
  };
  std::vector<Mistake> mistakes;
  for (int truth = 0; truth < confusion.classes(); ++truth) {
    for (int given = 0; given < confusion.classes(); ++given) {
      if (truth != given && confusion.at(truth, given) > 0)
        mistakes.push_back({confusion.at(truth, given), truth, given});
    }
  }
  if (mistakes.empty()) return {};
  std::ranges::stable_sort(mistakes, std::greater(), &Mistake::pixels);
  mistakes.resize(std::min(mistakes.size(), kMistakesListed));
  Html rows;
  for (const auto& [pixels, truth, given] : mistakes) {
    rows += html("<tr><th>{}<th>{}<td>{}<td>{}\n", class_label(classes[truth]), class_label(classes[given]),
                 format_count(pixels), format_percent(share_of(pixels, scores.classes[truth].pixels)));
  }
  return html(
      "<figure><figcaption><b>The most frequent mistakes</b></figcaption><table><thead><tr><th>Truth"
      "<th class='text'>Prediction<th>Pixels<th>Share of the true class<tbody>\n{}</table></figure>",
      rows);
}

Html interval_note(const JudgedScores& scores, const Evidence& evidence, bool has_classes) {
  if (evidence.groups.empty()) return {};
  return html("<p class='note'>{}</p>\n", has_classes ? class_interval_line(scores) : error_interval_line(evidence));
}

}  // namespace

Html score_section(const std::string& purpose, const Scoring& scoring, const ClassTable& classes) {
  Html figures;
  for (const auto& [name, text] : figures_of(scoring)) figures += html("<span>{} <b>{}</b></span>", name, text);
  const JudgedScores scores = classes.empty() ? JudgedScores{compute_scores(scoring.confusion)}
                                              : judge_scores(scoring.confusion, scoring.evidence);
  Html tables = interval_note(scores, scoring.evidence, !classes.empty());
  if (!classes.empty()) {
    tables += class_table(scores, classes, scoring.evidence);
    if (std::ssize(classes) <= kMostShadedCells) tables += matrix_table(scoring.confusion, scores, classes);
    if (std::ssize(classes) > kMostNamedColumns) tables += mistake_table(scoring.confusion, scores, classes);
  }
  return html(
      "<section><h2>Scores on the {} data</h2><p class='legend'>{}<span>over {}, with the weights of step {}</span></p>"
      "\n{}</section>\n",
      purpose, figures, describe_support(scores.pixels, scoring.evidence), format_count(scoring.step), tables);
}

}  // namespace delta::ml
