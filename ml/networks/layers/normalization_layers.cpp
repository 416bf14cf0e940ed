// Layers that scale and shift their input, by its own statistics or by given ones.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "delta/graph/ops/all.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

using config::Option;
using Numbers = std::vector<double>;

const auto kNumbers = config::one_or_more(config::number());

const Option<double> kMomentum(config::number(config::kZeroToOne), {.key = "momentum", .default_value = 0.99});
const Option<double> kEpsilon(config::number(config::kPositive), {.key = "epsilon", .default_value = 0.001});
const Option<bool> kCenter(config::boolean(), {.key = "center", .default_value = true});
const Option<bool> kScale(config::boolean(), {.key = "scale", .default_value = true});
const Option<int64_t> kNormGroups(config::integer(-1, 65'536), {.key = "groups", .default_value = 32});
const WeightArguments kGamma("gamma", "ones");
const WeightArguments kBeta("beta", "zeros");
const WeightArguments kMovingMean("moving_mean", "zeros");
const WeightArguments kMovingVariance("moving_variance", "ones");

const Option<Numbers> kMean(kNumbers, {.key = "mean", .required = true});
const Option<Numbers> kVariance(config::one_or_more(config::number(config::kNotNegative)),
                                {.key = "variance", .required = true});
const Option<bool> kInvert(config::boolean(), {.key = "invert", .default_value = false});
const Option<Numbers> kFactor(kNumbers, {.key = "scale", .required = true});
const Option<Numbers> kOffset(kNumbers, {.key = "offset", .default_value = 0.0});

struct ScaleAndShift {
  Value gamma;
  Value beta;
};

ScaleAndShift scale_and_shift(LayerBuilder& builder, const std::vector<int64_t>& sizes) {
  const auto fixed = [&](double value) {
    return constant(builder.graph, {Shape(sizes)}, Numbers(Shape(sizes).elements(), value));
  };
  const Value gamma = builder.get(kScale) ? builder.weight(kGamma, sizes) : fixed(1);
  return {gamma, builder.get(kCenter) ? builder.weight(kBeta, sizes) : fixed(0)};
}

// As in Keras, the batch is normalised with its biased variance, and for images the unbiased one is stored.
void follow_batch(LayerBuilder& builder, Statistics stored, Statistics batch) {
  Graph& graph = builder.graph;
  const double momentum = builder.get(kMomentum);
  const BatchShare& share = graph.share();
  const int64_t own_pixels = builder.input_shape().pixels();
  const auto pixels = static_cast<double>(share.is_all() ? own_pixels : own_pixels / share.computed() * share.whole);
  const auto follow = [&](Value average, Value latest, double correction) {
    const Value kept = multiply(graph, average, momentum);
    builder.assign_after_step(average, add(graph, kept, multiply(graph, latest, (1 - momentum) * correction)));
  };
  follow(stored.mean, batch.mean, 1);
  follow(stored.variance, batch.variance,
         builder.input_shape().rank() == Shape::kMaxRank ? pixels / std::max(pixels - 1, 1.0) : 1);
}

Value build_batch_normalization(LayerBuilder& builder) {
  builder.require_last_axis();
  Graph& graph = builder.graph;
  const std::vector<int64_t> channels = {builder.input_channels()};
  const auto [gamma, beta] = scale_and_shift(builder, channels);
  const Statistics stored{builder.statistic(kMovingMean.name, channels, builder.get(kMovingMean.initializer)),
                          builder.statistic(kMovingVariance.name, channels, builder.get(kMovingVariance.initializer))};
  const Value image = as_image(graph, builder.input());
  const bool learns = builder.is_training() && builder.layer.trainable;
  const Statistics used = learns ? moments(graph, image) : stored;
  if (learns) follow_batch(builder, stored, used);
  return reshape(graph, batch_norm(graph, image, used, gamma, beta, builder.get(kEpsilon)), builder.input_shape());
}

// `mean_of` gives the mean over the values that are normalised together, in a shape that repeats to the input's.
template <class Mean>
Value normalize_by(LayerBuilder& builder, const std::vector<int64_t>& weight_sizes, Mean mean_of) {
  Graph& graph = builder.graph;
  const auto [gamma, beta] = scale_and_shift(builder, weight_sizes);
  const Value centred = subtract(graph, builder.input(), mean_of(builder.input()));
  const Value gain =
      apply(graph, Function::inverse_root, add(graph, mean_of(square(graph, centred)), builder.get(kEpsilon)));
  return add(graph, multiply(graph, multiply(graph, centred, gain), gamma), beta);
}

Value build_layer_normalization(LayerBuilder& builder) {
  Graph& graph = builder.graph;
  const Shape shape = builder.input_shape();
  const auto rank = static_cast<int64_t>(shape.rank());
  std::vector<int64_t> axes = builder.find(axis_argument()).value_or(std::vector<int64_t>{-1});
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  std::ranges::sort(axes);
  const int64_t first = rank - std::ssize(axes);
  if (axes.empty() || first < 1 || axes.front() != first || axes.back() != rank - 1 ||
      (axes.size() > 1 && !builder.has_fixed_size())) {
    throw Error("works along the channels, or in a chunk network along several last axes", "remove 'axis'");
  }
  std::vector<int64_t> kept(shape.sizes().begin(), shape.sizes().end());
  std::fill(kept.begin() + first, kept.end(), 1);
  return normalize_by(builder, {shape.sizes().begin() + first, shape.sizes().end()}, [&](Value value) {
    if (axes.size() > 1) return mean_to(graph, value, Shape(kept));
    return multiply(graph, sum_over_channels(graph, value), 1 / static_cast<double>(shape.channels()));
  });
}

Value build_group_normalization(LayerBuilder& builder) {
  builder.require_last_axis();
  Graph& graph = builder.graph;
  const Shape shape = builder.input_shape();
  const int64_t groups = builder.get(kNormGroups) == -1 ? shape.channels() : builder.get(kNormGroups);
  if (groups == 0 || shape.channels() % groups != 0) {
    throw Error(fmt::format("cannot divide {} channels into {} groups", shape.channels(), groups), "change 'groups'");
  }
  std::vector<int64_t> sizes(shape.rank(), 1);
  sizes.front() = shape.batch();
  const Shape by_channel = Shape(sizes).with_channels(shape.channels());
  const Shape by_group{shape.batch(), groups, shape.channels() / groups};
  return normalize_by(builder, {shape.channels()}, [&](Value value) {
    const Value channels = reshape(graph, mean_to(graph, value, by_channel), by_group);
    return reshape(graph, broadcast(graph, mean_to(graph, channels, by_group.with_channels(1)), by_group), by_channel);
  });
}

Numbers per_channel(const LayerBuilder& builder, const Option<Numbers>& argument) {
  const Numbers given = builder.get(argument);
  if (given.size() == 1) return Numbers(builder.input_channels(), given[0]);
  if (std::ssize(given) == builder.input_channels()) return given;
  throw Error(
      fmt::format("has {} values of '{}' for {} channels", given.size(), argument.key, builder.input_channels()),
      "give one value, or one for each channel");
}

Value channel_constant(LayerBuilder& builder, const Numbers& values) {
  return constant(builder.graph, {{std::ssize(values)}}, values);
}

Value build_normalization(LayerBuilder& builder) {
  builder.require_last_axis();
  Graph& graph = builder.graph;
  Numbers deviations = per_channel(builder, kVariance);
  for (double& value : deviations) value = std::max(std::sqrt(value), 1e-7);
  const Value mean = channel_constant(builder, per_channel(builder, kMean));
  const Value deviation = channel_constant(builder, deviations);
  if (builder.get(kInvert)) return add(graph, multiply(graph, builder.input(), deviation), mean);
  return divide(graph, subtract(graph, builder.input(), mean), deviation);
}

Value build_rescaling(LayerBuilder& builder) {
  const Value scaled =
      multiply(builder.graph, builder.input(), channel_constant(builder, per_channel(builder, kFactor)));
  return add(builder.graph, scaled, channel_constant(builder, per_channel(builder, kOffset)));
}

config::Schema arguments_with(const config::OptionList& own) {
  config::Schema schema{&axis_argument(),    &kEpsilon,           &kCenter,           &kScale,
                        &kGamma.initializer, &kGamma.regularizer, &kBeta.initializer, &kBeta.regularizer};
  schema.add("", own);
  return schema;
}

}  // namespace

std::vector<LayerKind> normalization_layers() {
  return {
      {"BatchNormalization", "batch_normalization",
       arguments_with({&kMomentum, &kMovingMean.initializer, &kMovingVariance.initializer}), build_batch_normalization},
      {"LayerNormalization", "layer_normalization", arguments_with({}), build_layer_normalization},
      {"GroupNormalization", "group_normalization", arguments_with({&kNormGroups}), build_group_normalization},
      {"Normalization", "normalization", {&axis_argument(), &kMean, &kVariance, &kInvert}, build_normalization},
      {"Rescaling", "rescaling", {&kFactor, &kOffset}, build_rescaling}};
}

}  // namespace delta::ml
