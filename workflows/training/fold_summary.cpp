#include "workflows/training/fold_summary.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "base/wording.h"
#include "ml/metrics/score_report.h"

namespace delta::ml {
namespace {

struct Spread {
  std::string key;
  std::string title;
  std::vector<double> values;  // of each fold
  double mean = 0;
  double deviation = 0;
};

// Of the figures that all folds have.
std::vector<Spread> spreads_of(const std::vector<TrainingResult>& folds) {
  std::vector<Spread> spreads;
  const auto count = static_cast<double>(folds.size());
  for (Spread spread : {Spread{"accuracy", "accuracy"},
                        {"mean_iou", "mean IoU"},
                        {"rmse", "RMSE"},
                        {"mae", "MAE"},
                        {"r2", "R2"},
                        {"loss", "loss"}}) {
    for (const TrainingResult& fold : folds) {
      const Figures& figures = fold.record.validation.value().figures;
      if (const auto found = figures.find("val_" + spread.key); found != figures.end())
        spread.values.push_back(found->second);
    }
    if (spread.values.size() < folds.size()) continue;
    spread.mean = std::accumulate(spread.values.begin(), spread.values.end(), 0.0) / count;
    double squares = 0;
    for (const double value : spread.values) squares += (value - spread.mean) * (value - spread.mean);
    spread.deviation = std::sqrt(squares / (count - 1));
    spreads.push_back(std::move(spread));
  }
  return spreads;
}

ConfusionMatrix pooled(const std::vector<TrainingResult>& folds) {
  ConfusionMatrix all(folds[0].record.validation->confusion.classes());
  for (const TrainingResult& fold : folds) {
    for (int truth = 0; truth < all.classes(); ++truth) {
      for (int given = 0; given < all.classes(); ++given)
        all.add(truth, given, fold.record.validation->confusion.at(truth, given));
    }
  }
  return all;
}

}  // namespace

std::string summarise_folds(const std::vector<TrainingResult>& folds) {
  TableRows table = {{"fold"}};
  for (size_t fold = 1; fold <= folds.size(); ++fold) table.push_back({std::to_string(fold)});
  table.insert(table.end(), {{"mean"}, {"deviation"}});
  for (Spread& spread : spreads_of(folds)) {
    table[0].push_back(spread.title);
    spread.values.insert(spread.values.end(), {spread.mean, spread.deviation});
    for (size_t row = 1; row < table.size(); ++row) table[row].push_back(fmt::format("{:.4f}", spread.values[row - 1]));
  }
  const imagery::ClassTable& classes = folds[0].record.classes;
  return "Cross-validation:\n" + lay_out_table(table) +
         (classes.empty() ? "" : "\nAll folds together:\n" + score_table(pooled(folds), classes));
}

config::Value cross_validation_fields(const std::vector<TrainingResult>& folds) {
  using config::Value;
  const RunRecord& last = folds.back().record;
  Value fields = Value::map({{"kind", "cross_validation"},
                             {"path", folds[0].run_folder.parent_path().string()},
                             {"status", to_string(last.status)},
                             {"mean", Value()},
                             {"deviation", Value()},
                             {"together", Value()}});
  if (last.status != RunStatus::finished) return fields;
  fields["mean"] = Value::map();
  fields["deviation"] = Value::map();
  for (const Spread& spread : spreads_of(folds)) {
    fields["mean"][spread.key] = spread.mean;
    fields["deviation"][spread.key] = spread.deviation;
  }
  if (!last.classes.empty()) fields["together"] = fields_of(pooled(folds), last.classes);
  return fields;
}

}  // namespace delta::ml
