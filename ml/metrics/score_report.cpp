#include "ml/metrics/score_report.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/wording.h"

namespace delta::ml {
namespace {

using config::Value;

std::string format_score(std::optional<double> score) { return score ? fmt::format("{:.4f}", *score) : "-"; }

Value or_null(std::optional<double> score) { return score ? Value(*score) : Value(); }

}  // namespace

std::string score_table(const ConfusionMatrix& confusion, const imagery::ClassTable& classes) {
  const Scores scores = compute_scores(confusion);
  TableRows rows{{"class", "value", "pixels", "IoU", "precision", "recall", "F1"}};
  for (size_t index = 0; index < classes.size(); ++index) {
    const ClassScores& own = scores.classes[index];
    rows.push_back({classes[index].name, std::to_string(classes[index].value), format_count(own.pixels),
                    format_score(own.iou), format_score(own.precision), format_score(own.recall),
                    format_score(own.f1)});
  }
  return lay_out_table(rows) + fmt::format("accuracy {}, mean IoU {}, over {}\n", format_score(scores.accuracy),
                                           format_score(scores.mean_iou), count_of(scores.pixels, "labelled pixel"));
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

Value fields_of(const ConfusionMatrix& confusion, const imagery::ClassTable& classes) {
  const Scores scores = compute_scores(confusion);
  std::vector<Value> matrix;
  std::vector<Value> by_class;
  for (int truth = 0; truth < confusion.classes(); ++truth) {
    matrix.push_back(config::list_of(confusion.row(truth)));
    const ClassScores& own = scores.classes[truth];
    by_class.push_back(Value::map({{"value", classes[truth].value},
                                   {"name", classes[truth].name},
                                   {"pixels", own.pixels},
                                   {"iou", or_null(own.iou)},
                                   {"precision", or_null(own.precision)},
                                   {"recall", or_null(own.recall)},
                                   {"f1", or_null(own.f1)}}));
  }
  return Value::map({{"pixels", scores.pixels},
                     {"accuracy", or_null(scores.accuracy)},
                     {"mean_iou", or_null(scores.mean_iou)},
                     {"confusion", Value::list(std::move(matrix))},
                     {"classes", Value::list(std::move(by_class))}});
}

void warn_if_collapsed(const ConfusionMatrix& confusion, const imagery::ClassTable& classes) {
  const Scores scores = compute_scores(confusion);
  std::vector<std::string> given;
  std::vector<std::string> missed;
  for (size_t index = 0; index < classes.size(); ++index) {
    if (scores.classes[index].predicted_pixels > 0) {
      given.push_back("'" + classes[index].name + "'");
    } else if (scores.classes[index].pixels > 0) {
      missed.push_back("'" + classes[index].name + "'");
    }
  }
  if (missed.empty()) return;
  log::warning(given.size() == 1 ? fmt::format("the model has collapsed: it calls every pixel {}", given.front())
                                 : fmt::format("the model never predicts {}", join(missed, " or ")),
               "train for longer, or give the rare classes more labels or a larger weight in dataset.classes");
}

}  // namespace delta::ml
