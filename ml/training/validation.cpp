#include "ml/training/validation.h"

#include <algorithm>

#include "base/log.h"
#include "base/rounding.h"
#include "base/shared_work.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/graph/ops/sources.h"

namespace delta::ml {
namespace {

constexpr const char* kOutputsInput = "outputs";
// Pieces of map are scored in strips, to bound the memory. This many rows give ms_ssim its whole window.
constexpr int64_t kStripRows = 256;
// Losses and metrics are a small part of the work beside a network, so a part of its threads keeps up with it.
constexpr int kThreadsForEachScoring = 4;

// Pieces arrive while the run's engine is busy with the next, so this has one of its own.
class PieceScorer {
 public:
  PieceScorer(Objective objective, Metrics metrics, int threads = 1)
      : objective_(std::move(objective)), metrics_(std::move(metrics)), engine_(make_cpu_backend(threads)) {}

  void add(const ScoredPiece& piece) {
    for (int64_t row = 0; row < piece.size.rows; row += kStripRows) {
      const Shape shape{1, std::min(kStripRows, piece.size.rows - row), piece.size.columns, piece.channels};
      const int64_t first = row * piece.size.columns;
      const std::span<const int32_t> labels = piece.labels.subspan(first, shape.pixels());
      copy_labelled(piece.outputs.subspan(first * piece.channels), labels, piece.channels, outputs_);
      if (objective_.has_target_image())
        copy_labelled(piece.targets.subspan(first * piece.channels), labels, piece.channels, image_);
      const Units* units = objective_.task->units();
      for (size_t at = 0; units != nullptr && at < outputs_.size(); ++at) {
        for (float* value : {&outputs_[at], &image_[at]}) *value = units->standardised(*value);
      }
      add_strip(shape, {labels, image_});
    }
  }

  void add_up(const WorkShare& share) {
    std::vector<std::vector<double>> with_pieces = {{tallies_.empty() ? 0.0 : 1.0}};
    share.add_up(with_pieces);
    if (with_pieces[0][0] == 0) return;
    tallies_.resize(metrics_.size());
    for (size_t index = 0; index < metrics_.size(); ++index) tallies_[index].resize(metrics_[index].cells);
    share.add_up(tallies_);
  }

  void report_to(Figures& figures, const std::string& prefix) const { report(metrics_, tallies_, prefix, figures); }

 private:
  // Outputs are NaN where the image is invalid, and no mask would remove that.
  static void copy_labelled(std::span<const float> values, std::span<const int32_t> labels, int64_t channels,
                            std::vector<float>& copy) {
    copy.assign(labels.size() * channels, 0);
    for (int64_t pixel = 0; pixel < std::ssize(labels); ++pixel) {
      if (labels[pixel] >= 0) std::copy_n(&values[pixel * channels], channels, &copy[pixel * channels]);
    }
  }

  void add_strip(const Shape& shape, const TruthArrays& truth) {
    const std::shared_ptr<TapeMachine> machine = engine_.machine(to_string(shape), [&] {
      Graph graph;
      const Prediction prediction{input(graph, kOutputsInput, {shape})};
      add_metrics(graph, metrics_, prediction, add_truth(graph, objective_, shape));
      return graph;
    });
    machine->let(kOutputsInput, TensorView::of(shape, outputs_.data()));
    bind_truth(*machine, objective_, shape, truth);
    machine->run();
    add_to_tallies(metrics_, objective_, *machine, truth, tallies_);
  }

  Objective objective_;
  Metrics metrics_;
  std::vector<Tally> tallies_;
  Engine engine_;
  std::vector<float> outputs_;
  std::vector<float> image_;
};

}  // namespace

Validation validate(Engine& engine, const Model& model, const TrainingPlan& plan, const Datasets& data,
                    bool of_test_data, const WorkShare& share) {
  const StepRecipe& recipe = plan.recipe;
  const Dataset& dataset = (of_test_data ? data.test : data.validation).value();
  Metrics metrics = recipe.metrics;
  metrics.push_back(metric_of_loss("loss", recipe.loss, recipe.objective));
  PieceScorer scorer(recipe.objective, std::move(metrics), ceil_div(sharing_threads(), kThreadsForEachScoring));
  std::optional<TemperatureSearch> temperatures;
  if (plan.calibrates && !of_test_data) temperatures.emplace(dataset.labelled_pixels());
  const auto on_piece = [&](const ScoredPiece& piece) {
    scorer.add(piece);
    if (temperatures) temperatures->add(piece);
  };
  Evaluation evaluation =
      score_dataset(engine, model, dataset,
                    {.title = of_test_data ? "testing" : "validating", .on_piece = on_piece, .share = &share});
  evaluation.evidence.is_held_out = data.is_held_out && !of_test_data;
  if (evaluation.evidence.is_held_out) evaluation.evidence.confined_classes = data.confined_classes;
  const bool has_all_classes = scarce_classes(compute_scores(evaluation.confusion), evaluation.evidence).empty();
  Validation result{.confusion = evaluation.confusion, .evidence = evaluation.evidence};
  scorer.add_up(share);
  if (temperatures) temperatures->add_up(share);
  if (temperatures && has_all_classes) result.calibration = temperatures->result();
  scorer.report_to(result.figures, "val_");
  if (!has_all_classes) result.figures.erase("val_mean_iou");
  const Task& task = *recipe.objective.task;
  for (const auto& [name, figure] : task.figures(evaluation)) {
    // A metric of the same name, such as accuracy by mapped targets, stands; one of errors would differ by rounding.
    if (!task.has_classes || !result.figures.contains("val_" + name)) result.figures["val_" + name] = figure;
  }
  return result;
}

std::function<MetricTally()> metric_tallies(const config::Value& value, const Model& model) {
  const Objective objective{.class_weights = std::vector<double>(model.classes.size(), 1),
                            .rows = model.output.targets,
                            .takes_logits = model.output.logits};
  const Metrics metrics = read_metrics(value, model.classes, objective, model.shape().output_channels);
  for (const Metric& metric : metrics) {
    if (!metric.note.empty()) log::note(metric.note);
  }
  return [=] {
    const auto scorer = std::make_shared<PieceScorer>(objective, metrics);
    return MetricTally{[=](const ScoredPiece& piece) { scorer->add(piece); },
                       [=] {
                         Figures figures;
                         scorer->report_to(figures, "");
                         return figures;
                       }};
  };
}

}  // namespace delta::ml
