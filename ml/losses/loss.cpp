#include "ml/losses/loss.h"

#include <fmt/core.h>

#include <numeric>
#include <optional>

#include "base/wording.h"
#include "config/component.h"
#include "config/json_schema.h"
#include "delta/graph/ops/activation.h"
#include "delta/graph/ops/arithmetic.h"
#include "delta/graph/ops/labels.h"
#include "delta/graph/ops/reduction.h"
#include "delta/graph/ops/sources.h"

namespace delta::ml {

struct LossKind {
  std::string name;
  config::Schema arguments;
  Value (*build)(Graph&, const config::Config& arguments, const LossInputs&);
};

namespace {

const config::Option<double> kWeight(config::number(config::kPositive), {.key = "weight", .default_value = 1});
const config::Option<double> kSmooth(config::number({.low = 1e-12}), {.key = "smooth", .default_value = 1});

Value class_weights(Graph& graph, const LossInputs& inputs) {
  return constant(graph, {{std::ssize(inputs.class_weights)}}, inputs.class_weights);
}

Value build_cross_entropy(Graph& graph, const config::Config&, const LossInputs& inputs) {
  return cross_entropy(graph, inputs.logits, inputs.labels, class_weights(graph, inputs));
}

// One minus the weighted mean over classes of (2 overlap + smooth) / (predicted + labelled + smooth), each term summed
// over the whole batch, so that a class that one tile lacks does not swing the loss.
Value build_soft_dice(Graph& graph, const config::Config& arguments, const LossInputs& inputs) {
  const int64_t classes = std::ssize(inputs.class_weights);
  const TensorType table{{classes, classes}};
  std::vector<double> identity(classes * classes);
  for (int64_t index = 0; index < classes; ++index) identity[index * classes + index] = 1;
  const Value truth = look_up(graph, inputs.labels, constant(graph, table, identity));
  const Value mask = look_up(graph, inputs.labels, constant(graph, table, std::vector<double>(identity.size(), 1)));
  const Value predicted = multiply(graph, softmax(graph, inputs.logits), mask);

  const double smooth = arguments.get(kSmooth);
  const Value overlap = sum_per_channel(graph, multiply(graph, predicted, truth));
  const Value predicted_area = sum_per_channel(graph, predicted);
  const Value both_areas = add(graph, predicted_area, sum_per_channel(graph, truth));
  const Value numerator = add(graph, multiply(graph, overlap, 2), smooth);
  const Value dice = divide(graph, numerator, add(graph, both_areas, smooth));

  const Value shortfall = add(graph, multiply(graph, dice, -1), 1);
  const double total_weight = std::accumulate(inputs.class_weights.begin(), inputs.class_weights.end(), 0.0);
  return multiply(graph, sum(graph, multiply(graph, shortfall, class_weights(graph, inputs))), 1 / total_weight);
}

const std::vector<LossKind>& loss_kinds() {
  static const std::vector<LossKind> kinds = {{"cross_entropy", {&kWeight}, build_cross_entropy},
                                              {"sparse_categorical_crossentropy", {&kWeight}, build_cross_entropy},
                                              {"SparseCategoricalCrossentropy", {&kWeight}, build_cross_entropy},
                                              {"soft_dice", {&kWeight, &kSmooth}, build_soft_dice}};
  return kinds;
}

}  // namespace

Loss read_loss(const config::Value& value) {
  Loss loss;
  for (const config::Value& item : value.is_list() ? value.items() : std::vector<config::Value>{value}) {
    const config::Component component = config::read_component(item, "loss");
    const LossKind& kind = config::look_up(component, loss_kinds(), "loss");
    loss.push_back({&kind, config::read_arguments(component, kind.arguments)});
  }
  if (loss.empty()) throw value.location().error("the list of losses is empty", "name one, such as cross_entropy");
  return loss;
}

std::vector<config::NamedSchema> loss_schemas() { return config::named_schemas(loss_kinds()); }

std::string describe(const Loss& loss) {
  std::vector<std::string> terms;
  for (const LossTerm& term : loss) {
    const double weight = term.arguments.get(kWeight);
    terms.push_back(weight == 1 ? term.kind->name : fmt::format("{} {}", weight, term.kind->name));
  }
  return join(terms, " + ");
}

Value add_loss(Graph& graph, const Loss& loss, const LossInputs& inputs) {
  graph.begin_layer("loss");
  std::optional<Value> total;
  for (const LossTerm& term : loss) {
    const Value value = multiply(graph, term.kind->build(graph, term.arguments, inputs), term.arguments.get(kWeight));
    total = total ? add(graph, *total, value) : value;
  }
  return total.value();
}

}  // namespace delta::ml
