#include "ml/optimizers/optimizer.h"

#include <fmt/core.h>

#include "config/component.h"
#include "config/json_schema.h"
#include "delta/graph/ops/sources.h"
#include "delta/graph/ops/update.h"

namespace delta::ml {

// The update of one weight.
struct Update {
  Graph& graph;
  Value weight;
  Value gradient;
  Value rate;
  Value step;

  Value slot(const char* name) const {
    const std::string full_name = fmt::format("{}/{}", graph.producer<ops::Parameter>(weight)->name, name);
    return parameter(graph, full_name, graph.type(weight));
  }
};

struct OptimizerKind {
  std::string name;
  const config::Option<Schedule>* rate;
  config::Schema arguments;
  void (*build)(const config::Config& arguments, const Update&);
};

namespace {

using config::Option;

const Option<Schedule> kSgdRate(schedule_type(), {.key = "learning_rate", .default_value = 0.01});
const Option<double> kMomentum(config::number(config::kZeroToOne), {.key = "momentum", .default_value = 0.0});
const Option<bool> kNesterov(config::boolean(), {.key = "nesterov", .default_value = false});

const Option<Schedule> kAdamRate(schedule_type(), {.key = "learning_rate", .default_value = 0.001});
const Option<double> kBeta1(config::number(config::kBelowOne), {.key = "beta_1", .default_value = 0.9});
const Option<double> kBeta2(config::number(config::kBelowOne), {.key = "beta_2", .default_value = 0.999});
const Option<double> kEpsilon(config::number(config::kPositive), {.key = "epsilon", .default_value = 1e-7});
const Option<double> kWeightDecay(config::number(config::kNotNegative),
                                  {.key = "weight_decay", .default_value = 0.004});

void build_sgd(const config::Config& arguments, const Update& update) {
  update.graph.add(ops::SgdUpdate{arguments.get(kMomentum), arguments.get(kNesterov)},
                   {update.weight, update.slot("velocity"), update.gradient, update.rate});
}

void add_adam(const config::Config& arguments, const Update& update, double weight_decay) {
  update.graph.add(ops::AdamUpdate{arguments.get(kBeta1), arguments.get(kBeta2), arguments.get(kEpsilon), weight_decay},
                   {update.weight, update.slot("m"), update.slot("v"), update.gradient, update.rate, update.step});
}

void build_adam(const config::Config& arguments, const Update& update) { add_adam(arguments, update, 0); }

void build_adamw(const config::Config& arguments, const Update& update) {
  add_adam(arguments, update, arguments.get(kWeightDecay));
}

const std::vector<OptimizerKind>& optimizer_kinds() {
  static const std::vector<OptimizerKind> kinds = {
      {"SGD", &kSgdRate, {&kSgdRate, &kMomentum, &kNesterov}, build_sgd},
      {"Adam", &kAdamRate, {&kAdamRate, &kBeta1, &kBeta2, &kEpsilon}, build_adam},
      {"AdamW", &kAdamRate, {&kAdamRate, &kBeta1, &kBeta2, &kEpsilon, &kWeightDecay}, build_adamw}};
  return kinds;
}

}  // namespace

Optimizer read_optimizer(const config::Value& value) {
  const config::Component component = config::read_component(value, "optimizer");
  const OptimizerKind& kind = config::look_up(component, optimizer_kinds(), "optimizer");
  const config::Config arguments = config::read_arguments(component, kind.arguments);
  return {&kind, arguments, arguments.get(*kind.rate)};
}

std::vector<config::NamedSchema> optimizer_schemas() { return config::named_schemas(optimizer_kinds()); }

std::string describe(const Optimizer& optimizer) {
  const Schedule& schedule = optimizer.schedule;
  std::string text = fmt::format("{} at {}", optimizer.kind->name, schedule.peak);
  if (schedule.warmup_steps > 0) text += " with warm-up";
  if (schedule.final_share < 1) text += schedule.warmup_steps > 0 ? " and cosine decay" : " with cosine decay";
  return text;
}

void add_updates(Graph& graph, const Optimizer& optimizer, const std::vector<Value>& weights,
                 const std::vector<Value>& gradients) {
  graph.begin_layer("optimizer", Phase::update);
  const Value rate = input(graph, kRateInput, {});
  const Value step = input(graph, kStepInput, {});
  for (size_t index = 0; index < weights.size(); ++index) {
    graph.set_origin({graph.node(weights[index].node).origin.layers, Phase::update});
    optimizer.kind->build(optimizer.arguments, {graph, weights[index], gradients[index], rate, step});
  }
}

}  // namespace delta::ml
