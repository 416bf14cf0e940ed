#include <algorithm>
#include <functional>

#include "base/wording.h"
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

Html class_table(const Scores& scores, const ClassTable& classes) {
  Html rows;
  for (size_t index = 0; index < classes.size(); ++index) {
    const ClassScores& own = scores.classes[index];
    rows += html(
        "<tr><th>{}<td>{}<td>{}<td>{}<td class='iou'><span class='bar'><i style='width:{:.1f}%'></i></span>{}"
        "<td>{}<td>{}<td>{}\n",
        class_label(classes[index]), classes[index].value, format_count(own.pixels),
        format_percent(share_of(own.pixels, scores.pixels)), 100 * own.iou.value_or(0), format_score(own.iou),
        format_score(own.precision), format_score(own.recall), format_score(own.f1));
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

Html matrix_table(const ConfusionMatrix& confusion, const Scores& scores, const ClassTable& classes) {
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
      rows += matrix_cell(confusion.at(truth, given), scores.classes[truth].pixels, truth == given, count);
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

}  // namespace

Html score_section(const std::string& purpose, const Scoring& scoring, const ClassTable& classes) {
  Html figures;
  for (const auto& [name, text] : figures_of(scoring)) figures += html("<span>{} <b>{}</b></span>", name, text);
  const Scores scores = compute_scores(scoring.confusion);
  Html tables;
  if (!classes.empty()) {
    tables = class_table(scores, classes);
    if (std::ssize(classes) <= kMostShadedCells) tables += matrix_table(scoring.confusion, scores, classes);
    if (std::ssize(classes) > kMostNamedColumns) tables += mistake_table(scoring.confusion, scores, classes);
  }
  return html(
      "<section><h2>Scores on the {} data</h2><p class='legend'>{}<span>over {}, with the weights of step {}</span></p>"
      "\n{}</section>\n",
      purpose, figures, count_of(scores.pixels, "pixel"), format_count(scoring.step), tables);
}

}  // namespace delta::ml
