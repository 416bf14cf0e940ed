// The formulas of the losses. Those that Keras 2 has give its values.
#include <algorithm>
#include <numbers>
#include <numeric>

#include "delta/graph/ops/classes.h"
#include "delta/graph/ops/resampling.h"
#include "ml/losses/loss_kind.h"

namespace delta::ml {

using config::Config;
using config::Option;

namespace loss_argument {

const Option<double> kWeight(config::number(config::kPositive), {.key = "weight", .default_value = 1});
const Option<std::string> kName(config::text(), {.key = "name"});
const Option<bool> kFromLogits(config::boolean(), {.key = "from_logits"});
const Option<config::Value> kMapping(config::any("a target for each class, as a map or a list"),
                                     {.key = "mapping", .required = true});
const Option<config::Value> kLosses(config::any("a list of losses"), {.key = "losses", .required = true});
const Option<std::vector<double>> kWeights(config::one_or_more(config::number(config::kNotNegative)),
                                           {.key = "weights"});

}  // namespace loss_argument

namespace {

using namespace loss_argument;

// Keras keeps probabilities this far from 0 and 1.
constexpr double kEpsilon = 1e-7;

const Option<std::string> kReduction(config::one_of({"auto", "sum_over_batch_size"}), {.key = "reduction"});
const Option<std::string> kAxis(config::one_of({"-1", "3"}), {.key = "axis"});
const Option<double> kSmooth(config::number({.low = 1e-12}), {.key = "smooth", .default_value = 1});
const Option<double> kSmoothing(config::number(config::kZeroToOne), {.key = "label_smoothing", .default_value = 0});
const Option<double> kAlpha(config::number(config::kZeroToOne), {.key = "alpha", .default_value = 0.25});
const Option<double> kGamma(config::number(config::kNotNegative), {.key = "gamma", .default_value = 2});
const Option<bool> kBalancing(config::boolean(), {.key = "apply_class_balancing", .default_value = false});
const Option<double> kDelta(config::number(config::kPositive), {.key = "delta", .default_value = 1});

Formula channel_maximum(Formula image) {
  const int64_t channels = image.shape().channels();
  if (channels == 1) return image;
  const std::vector<Value> parts = split(*image.graph, image.value, std::vector<int64_t>(channels, 1));
  Formula largest = image.with(parts[0]);
  for (int64_t index = 1; index < channels; ++index) largest = largest.at_least(image.with(parts[index]));
  return largest;
}

Formula smoothed(const Config& arguments, Formula wanted, int64_t classes) {
  const double smoothing = arguments.get(kSmoothing);
  return wanted * (1 - smoothing) + smoothing / static_cast<double>(classes);
}

Formula log_probabilities(const Comparison& c) {
  if (!c.prediction.softmax_logits) {
    return (c.predicted / c.predicted.channel_sum().at_least(kEpsilon)).clipped(kEpsilon, 1 - kEpsilon).log();
  }
  const Formula logits = c.predicted.with(*c.prediction.softmax_logits);
  const Formula lowered = logits - channel_maximum(logits);
  return lowered - lowered.exp().channel_sum().log();
}

Formula categorical_cross_entropy(const Config& arguments, const Comparison& c) {
  const int64_t channels = c.predicted.shape().channels();
  if (c.prediction.softmax_logits && c.truth.rows.empty() && !c.truth.image && arguments.get(kSmoothing) == 0) {
    Graph& graph = *c.predicted.graph;
    const Value weights = constant(graph, {{channels}}, c.truth.class_weights);
    const Formula mean{&graph, cross_entropy(graph, *c.prediction.softmax_logits, c.truth.labels, weights)};
    return graph.share().is_all() ? mean : (mean * c.own_pixels).over_team() / c.pixels;
  }
  return -c.mean((smoothed(arguments, c.wanted, channels) * log_probabilities(c)).channel_sum());
}

Formula binary_entropies(const Comparison& c, Formula wanted) {
  if (c.prediction.sigmoid_logits) {
    const Formula logits = wanted.with(*c.prediction.sigmoid_logits);
    return logits.apply(Function::softplus) - wanted * logits;
  }
  const Formula kept = c.predicted.clipped(kEpsilon, 1 - kEpsilon);
  return -(wanted * (kept + kEpsilon).log() + (1 - wanted) * ((1 - kept) + kEpsilon).log());
}

Formula binary_cross_entropy(const Config& arguments, const Comparison& c) {
  return c.mean(binary_entropies(c, smoothed(arguments, c.wanted, 2)).channel_mean());
}

// Lin et al. 2017, "Focal loss for dense object detection".
Formula focal_entropies(const Config& arguments, const Comparison& c, Formula wanted, bool is_balanced) {
  const Formula miss = (wanted * (1 - c.predicted) + (1 - wanted) * c.predicted).at_least(0);
  Formula entropies = binary_entropies(c, wanted);
  if (const double gamma = arguments.get(kGamma); gamma > 0) entropies = entropies * miss.apply(Function::power, gamma);
  const double alpha = arguments.get(kAlpha);
  return is_balanced ? entropies * (wanted * (2 * alpha - 1) + (1 - alpha)) : entropies;
}

Formula binary_focal(const Config& arguments, const Comparison& c) {
  const Formula wanted = smoothed(arguments, c.wanted, 2);
  return c.mean(focal_entropies(arguments, c, wanted, arguments.get(kBalancing)).channel_mean());
}

Formula sigmoid_focal(const Config& arguments, const Comparison& c) {
  return c.mean(focal_entropies(arguments, c, c.wanted, true).channel_sum());
}

Formula squared_error(const Config&, const Comparison& c) {
  return c.mean((c.predicted - c.wanted).squared().channel_mean());
}

Formula absolute_error(const Config&, const Comparison& c) {
  return c.mean((c.predicted - c.wanted).abs().channel_mean());
}

Formula percentage_error(const Config&, const Comparison& c) {
  return 100 * c.mean(((c.predicted - c.wanted).abs() / c.wanted.abs().at_least(kEpsilon)).channel_mean());
}

Formula logarithmic_error(const Config&, const Comparison& c) {
  const auto logarithm = [](Formula image) { return (image.at_least(kEpsilon) + 1).log(); };
  return c.mean((logarithm(c.predicted) - logarithm(c.wanted)).squared().channel_mean());
}

Formula huber(const Config& arguments, const Comparison& c) {
  const Formula error = (c.predicted - c.wanted).abs();
  const Formula near = error.at_most(arguments.get(kDelta));
  return c.mean((near * (error - 0.5 * near)).channel_mean());
}

Formula log_cosh(const Config&, const Comparison& c) {
  const Formula error = c.predicted - c.wanted;
  return c.mean((error + (-2 * error).apply(Function::softplus) - std::numbers::ln2).channel_mean());
}

// Targets that are all 0 or 1 stand for -1 and 1.
Formula hinge_shortfalls(const Comparison& c) {
  const auto is_binary_row = [](const std::vector<double>& row) {
    return std::ranges::all_of(row, [](double value) { return value == 0 || value == 1; });
  };
  const bool are_binary = !c.truth.image && std::ranges::all_of(c.truth.rows, is_binary_row);
  return (1 - (are_binary ? 2 * c.wanted - 1 : c.wanted) * c.predicted).at_least(0);
}

Formula hinge(const Config&, const Comparison& c) { return c.mean(hinge_shortfalls(c).channel_mean()); }

Formula squared_hinge(const Config&, const Comparison& c) {
  return c.mean(hinge_shortfalls(c).squared().channel_mean());
}

Formula categorical_hinge(const Config&, const Comparison& c) {
  const Formula right = (c.wanted * c.predicted).channel_sum();
  return c.mean((channel_maximum((1 - c.wanted) * c.predicted) - right + 1).at_least(0));
}

Formula kl_divergence(const Config&, const Comparison& c) {
  const Formula wanted = c.wanted.clipped(kEpsilon, 1);
  return c.mean((wanted * (wanted / c.predicted.clipped(kEpsilon, 1)).log()).channel_sum());
}

Formula poisson(const Config&, const Comparison& c) {
  return c.mean((c.predicted - c.wanted * (c.predicted + kEpsilon).log()).channel_mean());
}

Formula negative_cosine(const Config&, const Comparison& c) {
  const auto unit = [](Formula image) { return image / image.squared().channel_sum().at_least(1e-12).root(); };
  return -c.mean((unit(c.predicted) * unit(c.wanted)).channel_sum());
}

Formula pixel_dice(const Config&, const Comparison& c) {
  const Formula overlap = (c.wanted * c.predicted).abs().channel_sum();
  return c.mean(1 - (2 * overlap + 1) / ((c.wanted.squared() + c.predicted.squared()).channel_sum() + 1));
}

// One minus the mean over outputs of (2 overlap + smooth) / (predicted + labelled + smooth), each term summed over the
// whole batch, so that a class that one tile lacks does not swing the loss.
Formula soft_dice(const Config& arguments, const Comparison& c) {
  const Shape outputs{c.predicted.shape().channels()};
  const bool are_classes = c.truth.rows.empty() && !c.truth.image;
  // Classes weigh their own outputs if they have any, and otherwise their pixels.
  const auto area = [&](Formula image) {
    return (are_classes ? image : image * c.weights).summed_to(outputs).over_team();
  };
  const double smooth = arguments.get(kSmooth);
  const Formula dice = (2 * area(c.predicted * c.wanted) + smooth) / (area(c.predicted) + area(c.wanted) + smooth);
  const std::vector<double> weights = are_classes ? c.truth.class_weights : std::vector<double>(outputs[0], 1);
  return ((1 - dice) * dice.with(constant(*dice.graph, {outputs}, weights))).total() /
         std::accumulate(weights.begin(), weights.end(), 0.0);
}

Formula ms_ssim_mse(const Config& arguments, const Comparison& c) {
  const Formula dissimilarity = multiscale_dissimilarity(arguments, c);
  return dissimilarity + squared_error(arguments, c);
}

// Kervadec et al. 2019, "Boundary loss for highly unbalanced segmentation".
Formula surface(const Config&, const Comparison& c) {
  return c.mean(c.predicted * c.predicted.with(input(*c.predicted.graph, kDistancesInput, {c.weights.shape()})));
}

std::vector<LossKind> make_kinds() {
  using Reading = LossKind::Reading;
  std::vector<LossKind> kinds;
  const auto add_kind = [&](const std::vector<std::string>& names, const config::OptionList& arguments, LossKind kind) {
    kind.arguments = {&kWeight, &kName, &kReduction};
    kind.arguments.add("", arguments);
    for (const std::string& name : names) kinds.emplace_back(kind).name = name;
  };
  add_kind({"cross_entropy", "sparse_categorical_crossentropy", "SparseCategoricalCrossentropy",
            "categorical_crossentropy", "CategoricalCrossentropy"},
           {&kFromLogits, &kSmoothing, &kAxis},
           {.reading = Reading::exclusive_classes, .build = categorical_cross_entropy});
  add_kind({"soft_dice"}, {&kFromLogits, &kSmooth}, {.reading = Reading::exclusive_classes, .build = soft_dice});
  add_kind({"binary_crossentropy", "BinaryCrossentropy", "bce"}, {&kFromLogits, &kSmoothing, &kAxis},
           {.reading = Reading::independent_classes, .build = binary_cross_entropy});
  add_kind({"binary_focal_crossentropy", "BinaryFocalCrossentropy"},
           {&kFromLogits, &kSmoothing, &kAxis, &kBalancing, &kAlpha, &kGamma},
           {.reading = Reading::independent_classes, .build = binary_focal});
  add_kind({"focal"}, {&kFromLogits, &kAlpha, &kGamma},
           {.reading = Reading::independent_classes, .build = sigmoid_focal});
  add_kind({"mean_squared_error", "MeanSquaredError", "mse"}, {}, {.build = squared_error, .by_difference = true});
  add_kind({"mean_absolute_error", "MeanAbsoluteError", "mae"}, {}, {.build = absolute_error, .by_difference = true});
  add_kind({"mean_absolute_percentage_error", "MeanAbsolutePercentageError", "mape"}, {}, {.build = percentage_error});
  add_kind({"mean_squared_logarithmic_error", "MeanSquaredLogarithmicError", "msle"}, {}, {.build = logarithmic_error});
  add_kind({"huber", "Huber", "huber_loss"}, {&kDelta}, {.build = huber, .by_difference = true});
  add_kind({"log_cosh", "LogCosh", "logcosh"}, {}, {.build = log_cosh, .by_difference = true});
  add_kind({"hinge", "Hinge"}, {}, {.build = hinge});
  add_kind({"squared_hinge", "SquaredHinge"}, {}, {.build = squared_hinge});
  add_kind({"categorical_hinge", "CategoricalHinge"}, {}, {.build = categorical_hinge});
  add_kind({"kl_divergence", "KLDivergence", "kld", "kullback_leibler_divergence"}, {}, {.build = kl_divergence});
  add_kind({"poisson", "Poisson"}, {}, {.build = poisson});
  add_kind({"cosine_similarity", "CosineSimilarity"}, {&kAxis}, {.build = negative_cosine});
  add_kind({"dice"}, {}, {.build = pixel_dice});
  add_kind({"ms_ssim"}, {}, {.build = multiscale_dissimilarity});
  add_kind({"ms_ssim_mse"}, {}, {.build = ms_ssim_mse});
  add_kind({"surface"}, {}, {.build = surface});
  add_kind({"MappedCategoricalCrossentropy"}, {&kMapping}, {.parts = {"categorical_crossentropy"}});
  add_kind({"MappedBinaryCrossentropy"}, {&kMapping}, {.parts = {"binary_crossentropy"}});
  add_kind({"MappedDice"}, {&kMapping}, {.parts = {"dice"}});
  add_kind({"MappedMsssim"}, {&kMapping}, {.parts = {"ms_ssim"}});
  add_kind({"MappedDiceBceMsssim"}, {&kMapping}, {.parts = {"dice", "binary_crossentropy", "ms_ssim"}});
  add_kind({"MappedLossSum"}, {&kMapping, &kLosses, &kWeights}, {});
  return kinds;
}

}  // namespace

const std::vector<LossKind>& loss_kinds() {
  static const std::vector<LossKind> kinds = make_kinds();
  return kinds;
}

}  // namespace delta::ml
