// Layers that draw random numbers in training, and none in inference.
#include <fmt/core.h>

#include "delta/graph/ops/all.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

using config::Option;

// 0 stands for the input's size.
int64_t read_noise_size(const config::Value& size) {
  return size.is_null() || size.text() == "None" ? 0 : config::integer(1).read(size);
}

const Option<double> kRate(config::number(config::kBelowOne), {.key = "rate", .required = true});
const Option<std::vector<int64_t>> kNoiseShape(config::one_or_more(config::Type<int64_t>{{"a size or ~"},
                                                                                         read_noise_size}),
                                               {.key = "noise_shape"});
const Option<int64_t> kSeed(config::integer(), {.key = "seed"});
const Option<double> kDeviation(config::number(config::kNotNegative), {.key = "stddev", .required = true});
const Option<bool> kAddsKl(config::boolean(), {.key = "kl_loss", .default_value = true});

std::string purpose_of(const LayerBuilder& builder) {
  const std::optional<int64_t> seed = builder.find(kSeed);
  return seed ? fmt::format("{} {}", builder.layer.name, *seed) : builder.layer.name;
}

// One draw serves all the values that `mask` repeats to.
Value drop(LayerBuilder& builder, const Shape& mask, bool serves_all_samples = false) {
  Graph& graph = builder.graph;
  if (!builder.is_training() || builder.get(kRate) == 0) return builder.input();
  const bool is_whole = mask == builder.input_shape();
  const Value subject = is_whole ? builder.input() : broadcast(graph, scalar_like(graph, builder.input(), 1), mask);
  const Value key = serves_all_samples ? builder.batch_key() : builder.random_key();
  const Value dropped = dropout(graph, subject, key, builder.get(kRate), purpose_of(builder));
  return is_whole ? dropped : multiply(graph, builder.input(), dropped);
}

Value build_dropout(LayerBuilder& builder) {
  const Shape shape = builder.input_shape();
  std::vector<int64_t> sizes = builder.find(kNoiseShape).value_or(std::vector<int64_t>(shape.rank()));
  // The batch's size is not the network's to fix.
  if (!sizes.empty() && sizes[0] > 1) sizes[0] = 0;
  const bool serves_all_samples = !sizes.empty() && sizes[0] == 1;
  for (size_t axis = 0; axis < std::min(sizes.size(), shape.rank()); ++axis)
    sizes[axis] = sizes[axis] == 0 ? shape[axis] : sizes[axis];
  if (sizes.size() != shape.rank() || !broadcasts_to(Shape(sizes), shape)) {
    throw Error(fmt::format("has a noise_shape that does not fit its input, {}", describe_sample(shape)),
                "give 1 or ~ for the batch and for each axis, as in [~, 1, 1, 1]");
  }
  return drop(builder, Shape(sizes), serves_all_samples);
}

Value build_spatial_dropout(LayerBuilder& builder) {
  const Shape shape = builder.graph.shape(builder.image());
  return drop(builder, {shape.batch(), 1, 1, shape.channels()});
}

Value build_gaussian_noise(LayerBuilder& builder) {
  if (!builder.is_training()) return builder.input();
  Graph& graph = builder.graph;
  const Value noise = normal_noise(graph, builder.input(), builder.random_key(), purpose_of(builder));
  return add(graph, builder.input(), multiply(graph, noise, builder.get(kDeviation)));
}

// The mean over pixels of the divergence from a standard normal, divided by the number of values.
void add_divergence(LayerBuilder& builder, Value mean, Value log_variance) {
  Graph& graph = builder.graph;
  const Value spread = subtract(graph, apply(graph, Function::exp, log_variance), log_variance);
  const Value total = sum(graph, add(graph, add(graph, square(graph, mean), spread), -1));
  const Shape shape = graph.shape(mean);
  const double factor = 0.5 / static_cast<double>(shape.pixels()) / static_cast<double>(shape.elements());
  // It is divided by the batch's size twice.
  const Value divergence = team_mean(graph, multiply(graph, total, factor * graph.share().weight()));
  builder.add_penalty(multiply(graph, divergence, input(graph, kKlWeightInput, {})));
}

// In inference it gives the mean, so that a map is the same each time.
Value build_gaussian_sample(LayerBuilder& builder) {
  Graph& graph = builder.graph;
  if (builder.inputs.size() != 2 || graph.shape(builder.inputs[1]) != builder.input_shape()) {
    throw Error("needs two inputs of one shape", "give it 'inputs: [mean, log_variance]'");
  }
  const Value mean = builder.inputs[0];
  const Value log_variance = builder.inputs[1];
  if (!builder.is_training()) return mean;
  if (builder.get(kAddsKl)) add_divergence(builder, mean, log_variance);
  const Value deviation = apply(graph, Function::exp, multiply(graph, log_variance, 0.5));
  return add(graph, mean,
             multiply(graph, deviation, normal_noise(graph, mean, builder.random_key(), builder.layer.name)));
}

}  // namespace

std::vector<LayerKind> noise_layers() {
  return {{"Dropout", "dropout", {&kRate, &kNoiseShape, &kSeed}, build_dropout},
          {"SpatialDropout2D", "spatial_dropout2d", {&kRate, &kSeed, &data_format_argument()}, build_spatial_dropout},
          {"GaussianNoise", "gaussian_noise", {&kDeviation, &kSeed}, build_gaussian_noise},
          {"GaussianSample", "gaussian_sample", {&kAddsKl}, build_gaussian_sample, Arity::several}};
}

}  // namespace delta::ml
