#include "ml/training/metrics.h"

#include <algorithm>

#include "delta/graph/ops/formula.h"
#include "delta/graph/ops/sources.h"
#include "ml/losses/targets.h"

namespace delta::ml {
namespace {

constexpr const char* kLabelsInput = "labels";
constexpr const char* kTargetsInput = "targets";
constexpr const char* kCountedOutput = "counted outputs";

Shape labels_shape(const Shape& outputs) { return {outputs.batch(), outputs.extent().rows, outputs.extent().columns}; }

std::string output_name(const Metric& metric) { return "metric " + metric.name; }

bool counts_pixels(const Metric& metric) { return !metric.loss; }

int64_t pixels_that_count(const TargetRows& rows, std::span<const int32_t> labels) {
  return std::ranges::count_if(labels,
                               [&](int32_t label) { return label >= 0 && (rows.empty() || !rows[label].empty()); });
}

std::vector<std::vector<float>> wanted_by_class(const Objective& objective, size_t outputs) {
  std::vector<std::vector<float>> wanted;
  for (const std::vector<double>& row : objective.rows) wanted.emplace_back(row.begin(), row.end());
  while (wanted.size() < objective.class_weights.size()) {
    wanted.emplace_back(outputs);
    wanted.back()[wanted.size() - 1] = 1;
  }
  return wanted;
}

int nearest_row(const std::vector<std::vector<float>>& rows, std::span<const float> outputs) {
  int nearest = 0;
  std::optional<double> least;
  for (int index = 0; index < std::ssize(rows); ++index) {
    double distance = 0;
    for (size_t at = 0; at < rows[index].size(); ++at) {
      distance += (outputs[at] - rows[index][at]) * (outputs[at] - rows[index][at]);
    }
    if (rows[index].empty() || (least && distance >= *least)) continue;
    nearest = index;
    least = distance;
  }
  return nearest;
}

void count_pixels(const Metrics& metrics, const Objective& objective, const TensorView& outputs,
                  const TruthArrays& truth, std::vector<Tally>& tallies) {
  const size_t channels = outputs.shape().channels();
  const std::span<const float> values = outputs.floats();
  const std::vector<std::vector<float>> wanted = wanted_by_class(objective, channels);
  std::vector<int> first_alike;
  for (const auto& row : wanted)
    first_alike.push_back(static_cast<int>(std::ranges::find(wanted, row) - wanted.begin()));

  for (size_t index = 0; index < truth.labels.size(); ++index) {
    const int32_t label = truth.labels[index];
    if (label < 0) continue;
    ScoredPixel pixel{values.subspan(index * channels, channels), wanted[label], label, first_alike[label]};
    pixel.predicted_class = objective.rows.empty()
                                ? static_cast<int>(std::ranges::max_element(pixel.outputs) - pixel.outputs.begin())
                                : nearest_row(wanted, pixel.outputs);
    for (size_t at = 0; at < metrics.size(); ++at) {
      if (counts_pixels(metrics[at])) metrics[at].count(pixel, tallies[at]);
    }
  }
}

}  // namespace

Metric metric_of_loss(std::string name, Loss loss, Objective objective) {
  return {.name = std::move(name),
          .higher_is_better = false,
          .finish = [](const Tally& tally) { return tally[0] / std::max(tally[1], 1.0); },
          .loss = std::move(loss),
          .objective = std::move(objective)};
}

TruthValues add_truth(Graph& graph, const Objective& objective, const Shape& outputs) {
  TruthValues truth{input(graph, kLabelsInput, {labels_shape(outputs), DType::i32})};
  if (objective.has_target_image()) truth.image = input(graph, kTargetsInput, {outputs});
  return truth;
}

void bind_truth(TapeMachine& machine, const Objective& objective, const Shape& outputs, const TruthArrays& truth) {
  DELTA_ASSERT(std::ssize(truth.labels) == outputs.pixels());
  machine.let(kLabelsInput, TensorView::of(labels_shape(outputs), truth.labels.data()));
  if (objective.has_target_image()) {
    DELTA_ASSERT(std::ssize(truth.image) == outputs.elements());
    machine.let(kTargetsInput, TensorView::of(outputs, truth.image.data()));
  }
  if (machine.needs_input(kDistancesInput)) {
    const std::vector<float> distances = boundary_distances(truth.labels, outputs.extent(), objective.rows);
    machine.set(kDistancesInput, TensorView::of(outputs.with_channels(1), distances.data()));
  }
}

void foretell_truth(TapeMachine& machine, const Objective& objective, const Shape& outputs, const TruthArrays& truth) {
  machine.foretell(kLabelsInput, TensorView::of(labels_shape(outputs), truth.labels.data()));
  if (objective.has_target_image()) machine.foretell(kTargetsInput, TensorView::of(outputs, truth.image.data()));
}

void add_metrics(Graph& graph, const Metrics& metrics, const Prediction& prediction, const TruthValues& truth) {
  graph.begin_layer("metrics");
  for (const Metric& metric : metrics) {
    if (counts_pixels(metric)) {
      graph.add_output(kCountedOutput, prediction.values);
      continue;
    }
    Prediction given = prediction;
    Truth wanted{truth.labels, metric.objective.class_weights, metric.objective.rows, truth.image};
    if (const Units* units = metric.in_units ? metric.objective.task->units() : nullptr) {
      for (Value* image : {&given.values, &wanted.image.value()})
        *image = (Formula{&graph, *image} * units->deviation + units->mean).value;
    }
    graph.add_output(output_name(metric), add_loss(graph, *metric.loss, given, wanted));
  }
}

void add_to_tallies(const Metrics& metrics, const Objective& objective, const TapeMachine& machine,
                    const TruthArrays& truth, std::vector<Tally>& tallies) {
  tallies.resize(metrics.size());
  for (size_t at = 0; at < metrics.size(); ++at) {
    const Metric& metric = metrics[at];
    tallies[at].resize(metric.cells);
    if (counts_pixels(metric)) continue;
    const auto pixels = static_cast<double>(pixels_that_count(metric.objective.rows, truth.labels));
    tallies[at][0] += machine.output(output_name(metric)).at(0) * pixels;
    tallies[at][1] += pixels;
  }
  if (std::ranges::any_of(metrics, counts_pixels)) {
    count_pixels(metrics, objective, machine.output(kCountedOutput), truth, tallies);
  }
}

void report(const Metrics& metrics, const std::vector<Tally>& tallies, const std::string& prefix, Figures& figures) {
  // They may come from a checkpoint.
  if (!std::ranges::equal(
          metrics, tallies, {}, [](const Metric& metric) { return static_cast<size_t>(metric.cells); }, &Tally::size))
    return;
  for (size_t at = 0; at < tallies.size(); ++at) figures[prefix + metrics[at].name] = metrics[at].finish(tallies[at]);
}

}  // namespace delta::ml
