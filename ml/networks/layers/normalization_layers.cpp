// Layers that behave differently in training: batch norm and dropout.
#include <algorithm>

#include "delta/graph/ops/arithmetic.h"
#include "delta/graph/ops/dropout.h"
#include "delta/graph/ops/normalization.h"
#include "delta/graph/ops/sources.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

using config::Option;

const Option<double> kMomentum(config::number(config::kZeroToOne), {.key = "momentum", .default_value = 0.99});
const Option<double> kEpsilon(config::number(config::kPositive), {.key = "epsilon", .default_value = 0.001});
const Option<bool> kCenter(config::boolean(), {.key = "center", .default_value = true});
const Option<bool> kScale(config::boolean(), {.key = "scale", .default_value = true});
const Option<double> kRate(config::number(config::kBelowOne), {.key = "rate", .required = true});

// As in Keras, the batch is normalised with its biased variance, and the unbiased one is stored.
void follow_batch(LayerBuilder& builder, Statistics stored, Statistics batch) {
  Graph& graph = builder.graph;
  const double momentum = builder.get(kMomentum);
  const auto pixels = static_cast<double>(graph.shape(builder.input()).pixels());
  const auto follow = [&](Value average, Value latest, double correction) {
    const Value kept = multiply(graph, average, momentum);
    builder.assign_after_step(average, add(graph, kept, multiply(graph, latest, (1 - momentum) * correction)));
  };
  follow(stored.mean, batch.mean, 1);
  follow(stored.variance, batch.variance, pixels / std::max(pixels - 1, 1.0));
}

Value build_batch_normalization(LayerBuilder& builder) {
  const int64_t channels = builder.input_channels();
  const auto fixed = [&](double value) {
    return constant(builder.graph, {{channels}}, std::vector<double>(channels, value));
  };
  const Value gamma = builder.get(kScale) ? builder.weight("gamma", {channels}, Initializer::ones) : fixed(1);
  const Value beta = builder.get(kCenter) ? builder.weight("beta", {channels}, Initializer::zeros) : fixed(0);
  const Statistics stored{builder.weight("moving_mean", {channels}, Initializer::zeros, false),
                          builder.weight("moving_variance", {channels}, Initializer::ones, false)};
  const Statistics used = builder.is_training() ? moments(builder.graph, builder.input()) : stored;
  if (builder.is_training()) follow_batch(builder, stored, used);
  return batch_norm(builder.graph, builder.input(), used, gamma, beta, builder.get(kEpsilon));
}

Value build_dropout(LayerBuilder& builder) {
  if (!builder.is_training() || builder.get(kRate) == 0) return builder.input();
  return dropout(builder.graph, builder.input(), builder.random_key(), builder.get(kRate), builder.layer.name);
}

}  // namespace

std::vector<LayerKind> normalization_layers() {
  const config::Schema batch_norm{&channel_axis_argument(), &kMomentum, &kEpsilon, &kCenter, &kScale};
  return {{"BatchNormalization", "batch_normalization", batch_norm, build_batch_normalization},
          {"Dropout", "dropout", {&kRate}, build_dropout}};
}

}  // namespace delta::ml
