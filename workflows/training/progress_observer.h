// Shows a run's progress bar, and a line with its figures now and then.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/log.h"
#include "base/progress.h"
#include "base/wording.h"
#include "ml/metrics/score_report.h"
#include "workflows/training/run.h"

namespace delta::ml {

class ProgressObserver final : public RunObserver {
 public:
  using RunObserver::RunObserver;

  void on_loop_start() override {
    bar_.emplace("training", expected_steps(), "steps").start_at(static_cast<double>(run_.trainer.state.step));
    reported_at_ = run_.trainer.elapsed();
  }

  void on_step(double /*seconds*/) override {
    bar_->set_total(expected_steps());
    bar_->set_detail(fmt::format("loss {:.4f}", run_.trainer.state.since_metrics.mean_loss()));
    bar_->advance(1);
  }

  void on_row(bool has_validation) override {
    const Trainer& trainer = run_.trainer;
    const bool is_informative = has_validation || trainer.plan.validate_every == 0;
    const bool is_shown =
        trainer.is_finished() || (is_informative && trainer.elapsed() - reported_at_ >= kSecondsBetweenLines);
    if (is_shown) reported_at_ = trainer.elapsed();
    (is_shown ? log::note : log::verbose)(line_for(trainer.state.metrics.rows.back(), trainer.plan.recipe.metrics) +
                                          (has_validation ? caveat() : ""));
  }

  void on_loop_end() override { bar_.reset(); }

 private:
  // Epochs may take milliseconds, so lines on the screen are spaced out.
  static constexpr double kSecondsBetweenLines = 10;

  double expected_steps() const { return static_cast<double>(run_.trainer.plan.total_steps.value()); }

  // Every validation of a run has the same labels.
  std::string caveat() const {
    const std::optional<Scoring>& kept = run_.trainer.state.kept;
    if (!kept) return "";
    const Scores scores = compute_scores(kept->confusion);
    if (scarce_classes(scores, kept->evidence).empty()) return "";
    return ", on labels that hold " + describe_scarcity(scores, kept->evidence, run_.trainer.data.training.classes);
  }

  static std::string line_for(const FigureRow& row, const Metrics& metrics) {
    const auto shown = [&](const std::string& label, const std::string& name) {
      return row.figures.contains(name) ? fmt::format(", {} {:.4f}", label, row.figures.at(name)) : "";
    };
    std::string training = shown("loss", "loss");
    std::string validation =
        shown("loss", "val_loss") + shown("accuracy", "val_accuracy") + shown("mean IoU", "val_mean_iou");
    if (std::ranges::count(metrics, "rmse", &Metric::name) == 0) validation += shown("RMSE", "val_rmse");
    for (const Metric& metric : metrics) {
      training += shown(metric.name, metric.name);
      if (metric.name != "accuracy" && metric.name != "mean_iou")
        validation += shown(metric.name, "val_" + metric.name);
    }
    std::vector<std::string> parts;
    if (!training.empty()) parts.push_back(training.substr(2));
    if (!validation.empty()) parts.push_back("validation " + validation.substr(2));
    return fmt::format("epoch {}, step {}: {}", row.epoch, format_count(row.step), join(parts, "; "));
  }

  std::optional<Progress> bar_;
  double reported_at_ = 0;  // seconds since the start
};

}  // namespace delta::ml
