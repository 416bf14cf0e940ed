#include "ml/losses/loss.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/wording.h"
#include "config/component.h"
#include "config/json_schema.h"
#include "delta/graph/ops/classes.h"
#include "ml/losses/loss_kind.h"

namespace delta::ml {
namespace {

using namespace loss_argument;

void read_term(const config::Value& value, double outer_weight, Loss& loss) {
  const config::Component component = config::read_component(value, "loss");
  const LossKind& kind = config::look_up(component, loss_kinds(), "loss");
  const config::Config arguments = config::read_arguments(component, kind.arguments);
  const double weight = outer_weight * arguments.get(kWeight);
  if (kind.build != nullptr) return loss.terms.push_back({&kind, arguments, weight});

  if (!loss.mapping.is_null() && loss.mapping != arguments.get(kMapping)) {
    throw component.location.error("the losses have different mappings", "give them one, with MappedLossSum");
  }
  loss.mapping = arguments.get(kMapping);
  for (const std::string& part : kind.parts) read_term(part, weight, loss);
  if (!kind.parts.empty()) return;
  const std::vector<config::Value> parts = config::one_or_many(arguments.get(kLosses));
  const std::vector<double> weights = arguments.find(kWeights).value_or(std::vector<double>(parts.size(), 1));
  if (weights.size() != parts.size()) {
    throw component.location.error(
        fmt::format("{} has {}, but {}", kind.name, count_of(std::ssize(parts), "loss", "losses"),
                    count_of(std::ssize(weights), "weight")),
        "give each loss one weight");
  }
  for (size_t index = 0; index < parts.size(); ++index) read_term(parts[index], weight * weights[index], loss);
}

Comparison compare(Graph& graph, const Prediction& prediction, const Truth& truth) {
  const int64_t classes = std::ssize(truth.class_weights);
  const int64_t channels = graph.shape(prediction.values).channels();
  std::vector<double> counts(classes);
  std::vector<double> weights(classes);
  std::vector<double> targets(classes * channels);
  for (int64_t index = 0; index < classes; ++index) {
    if (!truth.rows.empty() && truth.rows[index].empty()) continue;
    counts[index] = 1;
    weights[index] = truth.class_weights[index];
    if (!truth.rows.empty()) {
      std::ranges::copy(truth.rows[index], targets.begin() + index * channels);
    } else if (!truth.image) {
      targets.at(index * channels + index) = 1;
    }
  }
  const auto by_label = [&](const std::vector<double>& table) {
    const Value rows = constant(graph, {{classes, std::ssize(table) / classes}}, table);
    return Formula{&graph, look_up(graph, truth.labels, rows)};
  };
  const Formula mask = by_label(counts);
  // Operands of one shape take the fastest kernels.
  std::vector<double> wide_counts;
  for (const double count : counts) wide_counts.insert(wide_counts.end(), channels, count);
  const Formula wide_mask = by_label(wide_counts);
  const Formula pixels = mask.total();
  return {prediction,
          truth,
          mask.with(prediction.values) * wide_mask,
          truth.image ? mask.with(*truth.image) * wide_mask : by_label(targets),
          by_label(weights),
          pixels,
          pixels.over_team().at_least(1)};
}

}  // namespace

Loss read_loss(const config::Value& value) {
  Loss loss{.location = value.location()};
  for (const config::Value& item : config::one_or_many(value)) read_term(item, 1, loss);
  if (loss.terms.empty()) {
    throw value.location().error("the list of losses is empty", "name one, such as cross_entropy");
  }
  return loss;
}

std::vector<config::NamedSchema> loss_schemas() { return config::named_schemas(loss_kinds()); }

std::string describe(const Loss& loss) {
  std::vector<std::string> terms;
  for (const LossTerm& term : loss.terms) {
    const std::string name = term.arguments.find(kName).value_or(term.kind->name);
    terms.push_back(term.weight == 1 ? name : fmt::format("{} {}", term.weight, name));
  }
  return join(terms, " + ") + (loss.mapping.is_null() ? "" : ", mapped");
}

bool takes_logits(const Loss& loss) {
  return std::ranges::any_of(loss.terms, [](const LossTerm& term) {
    const LossKind::Reading reading = term.kind->reading;
    return reading != LossKind::Reading::values &&
           term.arguments.find(kFromLogits).value_or(reading == LossKind::Reading::exclusive_classes);
  });
}

Value add_loss(Graph& graph, const Loss& loss, const Prediction& prediction, const Truth& truth) {
  const Comparison comparison = compare(graph, prediction, truth);
  std::optional<Formula> total;
  for (const LossTerm& term : loss.terms) {
    const Formula value = term.kind->build(term.arguments, comparison) * term.weight;
    total = total ? *total + value : value;
  }
  return total.value().value;
}

}  // namespace delta::ml
