// The metrics that train.metrics can name, among which is every loss.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>
#include <set>

#include "base/wording.h"
#include "config/component.h"
#include "config/json_schema.h"
#include "ml/losses/targets.h"
#include "ml/training/metrics.h"

namespace delta::ml {
namespace {

using config::Option;

const Option<std::string> kName(config::text(), {.key = "name"});
const Option<double> kThreshold(config::number(), {.key = "threshold", .default_value = 0.5});
const Option<double> kThresholds(config::number(config::kZeroToOne), {.key = "thresholds", .default_value = 0.5});
const Option<int64_t> kClassId(config::integer(0), {.key = "class_id"});
const Option<int64_t> kTopK(config::integer(1), {.key = "k", .default_value = 5});
const Option<int64_t> kNumClasses(config::integer(1), {.key = "num_classes"});
const Option<std::vector<int64_t>> kClassIds(config::one_or_more(config::integer(0)), {.key = "target_class_ids"});
// Outputs are always scores, and never class indices.
const Option<std::string> kSparseOutputs(config::one_of({"false"}), {.key = "sparse_y_pred"});
const Option<int64_t> kNumThresholds(config::integer(2, 1'000'000), {.key = "num_thresholds", .default_value = 200});
const Option<config::Value> kLabel(config::any("a class's name or value"), {.key = "label", .required = true});
const Option<bool> kBinary(config::boolean(), {.key = "binary", .default_value = false});

struct Request {
  const config::Component& component;
  config::Config arguments;
  const imagery::ClassTable& classes;
  const Objective& objective;
  int64_t outputs;

  int64_t index_below(int64_t index, int64_t count, const config::AnyOption& argument) const {
    if (index < count) return index;
    throw component.location.error(
        fmt::format("{} has {} {}, but only 0 to {} exist", component.name, argument.key, index, count - 1),
        "count from 0, in the order of the classes' values");
  }
};

using Count = std::function<void(const ScoredPixel&, Tally&)>;

// The cells of a tally of answers to a question of yes or no.
enum Answer { kTrueNo, kFalseYes, kFalseNo, kTrueYes };
void answer(bool truth, bool predicted, Tally& tally) { ++tally[(truth ? 2 : 0) + (predicted ? 1 : 0)]; }

// As in Keras, 0/0 is 0.
double ratio(double part, double whole) { return whole == 0 ? 0 : part / whole; }
double precision(const Tally& tally) { return ratio(tally[kTrueYes], tally[kTrueYes] + tally[kFalseYes]); }
double recall(const Tally& tally) { return ratio(tally[kTrueYes], tally[kTrueYes] + tally[kFalseNo]); }
double share_right(const Tally& tally) {
  return ratio(tally[kTrueYes] + tally[kTrueNo], std::accumulate(tally.begin(), tally.end(), 0.0));
}
template <Answer kAnswer>
double answers(const Tally& tally) {
  return tally[kAnswer];
}

Count thresholded(double threshold, std::optional<int64_t> only_output = {}) {
  return [=](const ScoredPixel& pixel, Tally& tally) {
    for (int64_t at = 0; at < std::ssize(pixel.wanted); ++at) {
      if (at == only_output.value_or(at)) answer(pixel.wanted[at] != 0, pixel.outputs[at] > threshold, tally);
    }
  };
}

template <double (*kFinish)(const Tally&), bool kHigherIsBetter = true>
Metric of_outputs(const Request& request) {
  const std::optional<int64_t> output = request.arguments.find(kClassId);
  if (output) request.index_below(*output, request.outputs, kClassId);
  return {.higher_is_better = kHigherIsBetter,
          .cells = 4,
          .count = thresholded(request.arguments.get(kThresholds), output),
          .finish = kFinish};
}

Metric binary_accuracy(const Request& request) {
  return {.cells = 4, .count = thresholded(request.arguments.get(kThreshold)), .finish = share_right};
}

Metric accuracy(const Request&) {
  const auto count = [](const ScoredPixel& pixel, Tally& tally) {
    if (!pixel.wanted.empty()) answer(true, pixel.predicted_class == pixel.true_class, tally);
  };
  return {.cells = 4, .count = count, .finish = share_right};
}

Metric top_k_accuracy(const Request& request) {
  const auto count = [k = request.arguments.get(kTopK)](const ScoredPixel& pixel, Tally& tally) {
    if (pixel.wanted.empty()) return;
    const float own = pixel.outputs[std::ranges::max_element(pixel.wanted) - pixel.wanted.begin()];
    answer(true, std::ranges::count_if(pixel.outputs, [&](float other) { return other > own; }) < k, tally);
  };
  return {.cells = 4, .count = count, .finish = share_right};
}

// Of a tally that is a confusion matrix, over those of the request's classes that occur in it.
std::function<double(const Tally&)> mean_iou_of(const Request& request, int64_t classes) {
  std::vector<int64_t> chosen(classes);
  std::iota(chosen.begin(), chosen.end(), 0);
  chosen = request.arguments.find(kClassIds).value_or(chosen);
  for (const int64_t index : chosen) request.index_below(index, classes, kClassIds);
  return [=](const Tally& tally) {
    double sum = 0;
    double occurring = 0;
    for (const int64_t index : chosen) {
      const double both = tally[index * classes + index];
      double either = -both;
      for (int64_t other = 0; other < classes; ++other)
        either += tally[index * classes + other] + tally[other * classes + index];
      sum += ratio(both, either);
      occurring += either > 0 ? 1 : 0;
    }
    return ratio(sum, occurring);
  };
}

Metric iou(const Request& request) {
  const size_t classes = request.classes.size();
  const std::optional<int64_t> said = request.arguments.find(kNumClasses);
  if (said && *said != std::ssize(request.classes) && *said != request.outputs) {
    throw request.component.location.error(
        fmt::format("{} has num_classes {}, but there are {}", request.component.name, *said, classes), "leave it out");
  }
  const auto count = [classes](const ScoredPixel& pixel, Tally& tally) {
    if (!pixel.wanted.empty()) ++tally[pixel.true_class * classes + pixel.predicted_class];
  };
  return {.cells = classes * classes, .count = count, .finish = mean_iou_of(request, std::ssize(request.classes))};
}

Metric binary_iou(const Request& request) {
  const double just_below = std::nextafter(request.arguments.get(kThreshold), -HUGE_VAL);
  return {.cells = 4, .count = thresholded(just_below), .finish = mean_iou_of(request, 2)};
}

// The area under the ROC curve, from a count of each truth between neighbouring thresholds.
Metric area_under_curve(const Request& request) {
  const auto bins = static_cast<size_t>(request.arguments.get(kNumThresholds) - 1);
  const auto count = [bins](const ScoredPixel& pixel, Tally& tally) {
    for (size_t at = 0; at < pixel.wanted.size(); ++at) {
      const double bin = std::ceil(std::fmin(pixel.outputs[at], 1.0) * static_cast<double>(bins)) - 1;
      ++tally[2 * static_cast<size_t>(std::max(bin, 0.0)) + (pixel.wanted[at] != 0 ? 1 : 0)];
    }
  };
  const auto finish = [](const Tally& tally) {
    double negatives = 0;
    double positives = 0;
    double ordered_pairs = 0;
    for (size_t cell = 0; cell < tally.size(); cell += 2) {
      ordered_pairs += tally[cell + 1] * (negatives + tally[cell] / 2);
      negatives += tally[cell];
      positives += tally[cell + 1];
    }
    return ratio(ordered_pairs, negatives * positives);
  };
  return {.cells = 2 * bins, .count = count, .finish = finish};
}

// One class against all others.
template <double (*kFinish)(const Tally&)>
Metric of_one_class(const Request& request) {
  const auto label = static_cast<int64_t>(class_named(request.arguments.get(kLabel), request.classes));
  const bool is_binary = request.arguments.get(kBinary);
  if (is_binary != (request.outputs == 1)) {
    throw request.component.location.error(
        fmt::format("{} has 'binary: {}', but the network has {}", request.component.name, is_binary,
                    count_of(request.outputs, "output")),
        "'binary: true' is for networks with one output");
  }
  int64_t output = label;
  if (const TargetRows& rows = request.objective.rows; !rows.empty()) {
    output = std::ranges::max_element(rows[label]) - rows[label].begin();
  }
  output = request.arguments.find(kClassId).value_or(output);
  if (!is_binary) request.index_below(output, request.outputs, kClassId);
  const auto count = [=](const ScoredPixel& pixel, Tally& tally) {
    const int64_t highest = std::ranges::max_element(pixel.outputs) - pixel.outputs.begin();
    answer(pixel.label == label, is_binary ? pixel.outputs[0] >= 0.5F : highest == output, tally);
  };
  return {.cells = 4, .count = count, .finish = kFinish};
}

struct MetricKind {
  std::string name;
  config::Schema arguments;
  Metric (*make)(const Request&) = nullptr;  // null for the mean of a loss
  // The loss, if it has another name than the metric, and what becomes of its mean.
  const char* loss = nullptr;
  double (*of_mean)(double) = nullptr;
  bool higher_is_better = false;
};

// It is taken without class weights, and in the units of the labels.
Metric mean_of_loss(const Request& request, const MetricKind& kind, const config::Value& written) {
  const Loss loss = read_loss(kind.loss != nullptr ? kind.loss : written);
  Objective objective = request.objective;
  std::ranges::fill(objective.class_weights, 1);
  objective.task->check_metric(loss, request.component);
  check_loss_suits(loss, request.outputs);
  if (!loss.mapping.is_null()) objective.rows = target_rows(loss, request.classes, request.outputs).value();
  Metric metric = metric_of_loss({}, loss, objective);
  metric.in_units = true;
  metric.note = mapping_note(loss, request.classes).value_or("");
  metric.higher_is_better = kind.higher_is_better;
  if (kind.of_mean != nullptr)
    metric.finish = [mean = metric.finish, of_mean = kind.of_mean](const Tally& tally) { return of_mean(mean(tally)); };
  return metric;
}

std::vector<MetricKind> make_kinds() {
  std::vector<MetricKind> kinds;
  const auto add_kind = [&](const std::vector<std::string>& names, config::Schema arguments,
                            Metric (*make)(const Request&)) {
    arguments.add("", {&kName});
    for (const std::string& name : names) kinds.push_back({name, arguments, make});
  };
  add_kind({"accuracy", "acc", "sparse_categorical_accuracy", "SparseCategoricalAccuracy", "categorical_accuracy",
            "CategoricalAccuracy"},
           {}, accuracy);
  add_kind({"binary_accuracy", "BinaryAccuracy"}, {&kThreshold}, binary_accuracy);
  add_kind({"sparse_top_k_categorical_accuracy", "SparseTopKCategoricalAccuracy", "top_k_categorical_accuracy",
            "TopKCategoricalAccuracy"},
           {&kTopK}, top_k_accuracy);
  add_kind({"Precision"}, {&kThresholds, &kClassId}, of_outputs<precision>);
  add_kind({"Recall"}, {&kThresholds, &kClassId}, of_outputs<recall>);
  add_kind({"TruePositives"}, {&kThresholds, &kClassId}, of_outputs<answers<kTrueYes>>);
  add_kind({"TrueNegatives"}, {&kThresholds, &kClassId}, of_outputs<answers<kTrueNo>>);
  add_kind({"FalsePositives"}, {&kThresholds, &kClassId}, of_outputs<answers<kFalseYes>, false>);
  add_kind({"FalseNegatives"}, {&kThresholds, &kClassId}, of_outputs<answers<kFalseNo>, false>);
  add_kind({"AUC"}, {&kNumThresholds}, area_under_curve);
  add_kind({"mean_iou", "MeanIoU", "IoU", "OneHotMeanIoU", "OneHotIoU"}, {&kNumClasses, &kClassIds, &kSparseOutputs},
           iou);
  add_kind({"BinaryIoU"}, {&kClassIds, &kThreshold}, binary_iou);
  add_kind({"SparseRecall"}, {&kLabel, &kClassId, &kBinary}, of_one_class<recall>);
  add_kind({"SparsePrecision"}, {&kLabel, &kClassId, &kBinary}, of_one_class<precision>);
  add_kind({"SparseBinaryAccuracy"}, {&kLabel, &kClassId, &kBinary}, of_one_class<share_right>);
  for (const char* name : {"root_mean_squared_error", "RootMeanSquaredError", "rmse"})
    kinds.push_back({name, {&kName}, nullptr, "mean_squared_error", [](double mean) { return std::sqrt(mean); }});
  kinds.push_back({"LogCoshError", {&kName}, nullptr, "log_cosh"});
  // The loss of this name is the metric's negative.
  for (const char* name : {"cosine_similarity", "CosineSimilarity"})
    kinds.push_back({name, {&kName}, nullptr, "cosine_similarity", [](double mean) { return -mean; }, true});
  for (const config::NamedSchema& loss : loss_schemas()) {
    if (std::ranges::count(kinds, loss.name, &MetricKind::name) == 0) kinds.push_back({loss.name, loss.arguments});
  }
  return kinds;
}

const std::vector<MetricKind>& metric_kinds() {
  static const std::vector<MetricKind> kinds = make_kinds();
  return kinds;
}

// Keras's name for an instance of a class, by which configs monitor it: MeanIoU gives mean_io_u.
std::string in_snake_case(const std::string& name) {
  const auto is_lower = [&](size_t at) { return at < name.size() && std::islower(name[at]) != 0; };
  std::string words;
  for (size_t at = 0; at < name.size(); ++at) {
    if (at > 0 && std::isupper(name[at]) != 0 && (is_lower(at - 1) || is_lower(at + 1))) words += '_';
    words += name[at];
  }
  return lower_case(words);
}

}  // namespace

void check_metrics(const config::Value& value) {
  if (value.is_null()) return;
  for (const config::Value& item : config::one_or_many(value)) {
    const config::Component component = config::read_component(item, "metric");
    config::read_arguments(component, config::look_up(component, metric_kinds(), "metric").arguments);
  }
}

Metrics read_metrics(const config::Value& value, const imagery::ClassTable& classes, const Objective& objective,
                     int64_t outputs) {
  Metrics metrics;
  if (value.is_null()) return metrics;
  std::set<std::string> taken = {"epoch", "step", "seconds", "learning_rate", "loss"};
  for (const config::Value& item : config::one_or_many(value)) {
    const config::Component component = config::read_component(item, "metric");
    const MetricKind& kind = config::look_up(component, metric_kinds(), "metric");
    const Request request{component, config::read_arguments(component, kind.arguments), classes, objective, outputs};
    if (objective.has_target_image() && kind.make != nullptr) {
      throw component.location.error(
          fmt::format("the metric {} needs classes, and {} has none", kind.name, objective.task->noun),
          "use mean_absolute_error, for example (train.metrics)");
    }
    Metric& metric =
        metrics.emplace_back(kind.make != nullptr ? kind.make(request) : mean_of_loss(request, kind, item));

    const config::Value* given = component.arguments.find(kName.key);
    const bool is_named = given != nullptr && !given->is_null();
    const std::string stem = is_named ? given->text() : in_snake_case(component.name);
    if (is_named && (taken.contains(stem) || stem.starts_with("val_"))) {
      throw component.location.error(fmt::format("the name '{}' is taken in metrics.csv", stem), "choose another");
    }
    metric.name = stem;
    for (int serial = 1; !taken.insert(metric.name).second; ++serial) metric.name = fmt::format("{}_{}", stem, serial);
  }
  return metrics;
}

std::vector<config::NamedSchema> metric_schemas() { return config::named_schemas(metric_kinds()); }

}  // namespace delta::ml
