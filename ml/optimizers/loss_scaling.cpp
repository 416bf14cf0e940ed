#include "ml/optimizers/loss_scaling.h"

#include "delta/graph/ops/formula.h"
#include "delta/graph/ops/update.h"

namespace delta::ml {
namespace {

constexpr const char* kLayer = "loss_scaling";
constexpr double kFirstScale = 32768;
constexpr double kStepsToDouble = 2000;
// Float32 gradients never overflow, and would otherwise take the scale to infinity.
constexpr double kLargestScale = 0x1p32;

Formula exceeds(Formula left, double right) {
  return left.with(greater(*left.graph, left.value, left.number(right).value));
}

}  // namespace

ScaledGradients scaled_gradients(Graph& graph, Value loss, const std::vector<Value>& weights) {
  graph.begin_layer(kLayer);
  const Formula stored{&graph, parameter(graph, kLossScaleParameter, {})};
  const Formula scale = stored + (1 - exceeds(stored, 0)) * kFirstScale;
  ScaledGradients scaled{.gradients = team_gradients(graph, multiply(graph, loss, scale.value), weights),
                         .scale = scale.value,
                         .stored_scale = stored.value};

  graph.begin_layer(kLayer, Phase::update);
  // Times zero, only NaN and infinity leave a trace.
  Formula trace = scale.number(0);
  const Formula share = 1 / scale;
  for (Value& gradient : scaled.gradients) {
    trace = trace + (scale.with(gradient) * 0).total();
    gradient = (scale.with(gradient) * share).value;
  }
  scaled.are_finite = exceeds(trace, -1).value;
  scaled.skipped_steps = parameter(graph, "loss_scaling/skipped_steps", {});
  return scaled;
}

void skip_step_on_overflow(Graph& graph, const ScaledGradients& scaled) {
  ops::gate_updates(graph, scaled.are_finite);
  graph.begin_layer(kLayer, Phase::update);
  const Formula finite{&graph, scaled.are_finite};
  const Formula good_steps{&graph, parameter(graph, "loss_scaling/good_steps", {})};
  const Formula counted = (good_steps + 1) * finite;
  const Formula doubles = exceeds(counted, kStepsToDouble - 0.5);
  const Formula factor = (finite + 1) * 0.5 + doubles;
  const Formula scale = (finite.with(scaled.scale) * factor).clipped(1, kLargestScale);
  const Formula skipped = finite.with(scaled.skipped_steps) + (1 - finite);
  graph.add(ops::Assign{}, {good_steps.value, (counted * (1 - doubles)).value});
  graph.add(ops::Assign{}, {scaled.stored_scale, scale.value});
  graph.add(ops::Assign{}, {scaled.skipped_steps, skipped.value});
}

}  // namespace delta::ml
