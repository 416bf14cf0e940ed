#include "workflows/training/fold_summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/collect.h"
#include "base/wording.h"
#include "config/json.h"
#include "ml/metrics/score_report.h"
#include "workflows/training/cross_validation.h"

namespace delta::ml {
namespace {

struct Spread {
  std::string key;
  std::string title;
  std::vector<std::optional<double>> values;  // of each fold
  // Unset unless all folds have the figure.
  std::optional<double> mean;
  std::optional<double> deviation;
};

const Scoring& scoring_of(const TrainingResult& fold) { return fold.record.validation.value(); }

// Of the task's scores and the loss.
std::vector<Spread> spreads_of(const std::vector<TrainingResult>& folds) {
  std::vector<Spread> spreads;
  const TaskPtr task = folds[0].record.task();
  for (const ScoreName& score : task->scores) {
    if (score.name != "bias") spreads.push_back({score.name, score.title});
  }
  spreads.push_back({"loss", "loss"});
  const auto count = static_cast<double>(folds.size());
  for (Spread& spread : spreads) {
    double sum = 0;
    for (const TrainingResult& fold : folds) {
      const Figures& figures = scoring_of(fold).figures;
      const auto found = figures.find("val_" + spread.key);
      sum +=
          spread.values.emplace_back(found == figures.end() ? std::nullopt : std::optional(found->second)).value_or(0);
    }
    if (std::ranges::count(spread.values, std::optional<double>()) > 0) continue;
    spread.mean = sum / count;
    double squares = 0;
    for (const std::optional<double>& value : spread.values) squares += std::pow(value.value() - sum / count, 2);
    spread.deviation = std::sqrt(squares / (count - 1));
  }
  return spreads;
}

std::string scarcity_lines(const std::vector<TrainingResult>& folds) {
  std::string lines;
  for (size_t fold = 0; fold < folds.size(); ++fold) {
    const Scores scores = compute_scores(scoring_of(folds[fold]).confusion);
    const Evidence& evidence = scoring_of(folds[fold]).evidence;
    if (scarce_classes(scores, evidence).empty()) continue;
    lines += fmt::format("Fold {} holds {}, so its scores are not of all classes.\n", fold + 1,
                         describe_scarcity(scores, evidence, folds[fold].record.classes));
  }
  return lines;
}

Evaluation pooled(const std::vector<TrainingResult>& folds) {
  ConfusionMatrix all(scoring_of(folds[0]).confusion.classes());
  for (const TrainingResult& fold : folds) {
    for (int truth = 0; truth < all.classes(); ++truth) {
      for (int given = 0; given < all.classes(); ++given)
        all.add(truth, given, scoring_of(fold).confusion.at(truth, given));
    }
  }
  Evidence evidence =
      pool_evidence(collect(folds, [](const TrainingResult& fold) { return scoring_of(fold).evidence; }));
  // Runs of format 1 recorded no shares.
  if (evidence.usual_shares.empty()) evidence.usual_shares.assign(folds[0].record.classes.size(), kAssumedShare);
  return {all, evidence};
}

std::string caveat_of_method(const std::vector<TrainingResult>& folds) {
  if (split_method_of(folds[0].run_folder) != "shuffled") return {};
  return "These folds were shuffled, as in format 1, so some labels may not be scored, even most of a class. To score "
         "all, start anew with train.validation.method: balanced.\n";
}

// An autoencoder's errors are in each fold's own units.
bool can_pool(const RunRecord& record, const Evaluation& all) {
  return record.task()->has_classes || (record.task()->uses_labels && !all.evidence.groups.empty());
}

}  // namespace

std::string summarise_folds(const std::vector<TrainingResult>& folds) {
  TableRows table = {{"fold"}};
  for (size_t fold = 1; fold <= folds.size(); ++fold) table.push_back({std::to_string(fold)});
  table.insert(table.end(), {{"mean"}, {"deviation"}});
  for (Spread& spread : spreads_of(folds)) {
    table[0].push_back(spread.title);
    spread.values.insert(spread.values.end(), {spread.mean, spread.deviation});
    for (size_t row = 1; row < table.size(); ++row) {
      const std::optional<double>& value = spread.values[row - 1];
      table[row].push_back(value ? fmt::format("{:.4f}", *value) : "-");
    }
  }
  const std::string text =
      "Cross-validation:\n" + lay_out_table(table) + scarcity_lines(folds) + caveat_of_method(folds);
  const RunRecord& record = folds[0].record;
  const Evaluation all = pooled(folds);
  if (!can_pool(record, all)) return text;
  return text + "\nAll folds together:\n" +
         (record.task()->has_classes ? score_table(all.confusion, record.classes, all.evidence)
                                     : record.task()->score_text(all, {}));
}

config::Value cross_validation_fields(const std::vector<TrainingResult>& folds) {
  using config::Value;
  const RunRecord& last = folds.back().record;
  Value fields = Value::map({{"kind", "cross_validation"},
                             {"path", folds[0].run_folder.parent_path().string()},
                             {"status", to_string(last.status)},
                             {"method", Value()},
                             {"mean", Value()},
                             {"deviation", Value()},
                             {"together", Value()}});
  if (last.status != RunStatus::finished) return fields;
  fields["method"] = split_method_of(folds[0].run_folder);
  fields["mean"] = Value::map();
  fields["deviation"] = Value::map();
  for (const Spread& spread : spreads_of(folds)) {
    fields["mean"][spread.key] = config::or_null(spread.mean);
    fields["deviation"][spread.key] = config::or_null(spread.deviation);
  }
  if (const Evaluation all = pooled(folds); can_pool(last, all))
    fields["together"] = last.task()->score_fields(all, last.classes);
  return fields;
}

}  // namespace delta::ml
