#include "ml/optimizers/optimizer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "config/component.h"
#include "config/json_schema.h"
#include "delta/graph/ops/formula.h"
#include "delta/graph/ops/update.h"
#include "ml/optimizers/orthogonalisation.h"

namespace delta::ml {

using config::Config;
using config::Option;

// The update of one weight. Every read of a parameter must come before its assignment.
struct Update {
  Formula weight;
  Formula gradient;
  Formula rate;
  Formula step;
  double weight_decay;

  Graph& graph() const { return *weight.graph; }

  Formula slot(const char* name, const TensorType& type) const {
    const std::string full_name = fmt::format("{}/{}", graph().producer<ops::Parameter>(weight.value)->name, name);
    return weight.with(parameter(graph(), full_name, type));
  }
  Formula slot(const char* name) const { return slot(name, graph().type(weight.value)); }

  Formula assign(Formula stored, Formula value) const {
    graph().add(ops::Assign{}, {stored.value, value.value});
    return value;
  }

  // Keeps `decay` of the slot, takes the rest from `latest`, and gives the result.
  Formula average(const char* name, double decay, Formula latest) const {
    const Formula stored = slot(name);
    return assign(stored, stored + (latest - stored) * (1 - decay));
  }

  // The share of an average that its start at zero no longer holds back: 1 - decay^step.
  Formula settled(double decay) const { return 1 - (step * std::log(std::max(decay, 1e-30))).exp(); }

  void descend(Formula move) const {
    assign(weight, (weight_decay == 0 ? weight : weight - weight * (rate * weight_decay)) - move);
  }
};

struct OptimizerKind {
  std::string name;
  const Option<Schedule>* rate;
  const Option<double>* weight_decay;
  config::Schema arguments;
  void (*build)(const Config& arguments, const Update&);
};

namespace {

Option<double> share_option(const char* key, double usual) {
  return {config::number(config::kBelowOne), {.key = key, .default_value = usual}};
}

const Option<Schedule> kSgdRate(schedule_type(), {.key = "learning_rate", .default_value = 0.01});
const Option<Schedule> kRate(schedule_type(), {.key = "learning_rate", .default_value = 0.001});
const Option<double> kMomentum(config::number(config::kZeroToOne), {.key = "momentum", .default_value = 0.0});
const Option<double> kMuonMomentum = share_option("momentum", 0.9);
const Option<bool> kNesterov(config::boolean(), {.key = "nesterov", .default_value = false});
const Option<double> kBeta1 = share_option("beta_1", 0.9);
const Option<double> kBeta2 = share_option("beta_2", 0.999);
const Option<double> kRmsRho = share_option("rho", 0.9);
const Option<double> kAdadeltaRho = share_option("rho", 0.95);
const Option<double> kEpsilon(config::number(config::kPositive), {.key = "epsilon", .default_value = 1e-7});
const Option<bool> kAmsgrad(config::boolean(), {.key = "amsgrad", .default_value = false});
const Option<bool> kCentered(config::boolean(), {.key = "centered", .default_value = false});
const Option<double> kFirstAccumulator(config::number(config::kNotNegative),
                                       {.key = "initial_accumulator_value", .default_value = 0.1});
const Option<double> kWeightDecay(config::number(config::kNotNegative), {.key = "weight_decay", .default_value = 0});
const Option<double> kAdamWDecay(config::number(config::kNotNegative), {.key = "weight_decay", .default_value = 0.004});
const Option<double> kClipNorm(config::number(config::kPositive), {.key = "clipnorm", .choice = "clipping"});
const Option<double> kClipValue(config::number(config::kPositive), {.key = "clipvalue", .choice = "clipping"});
const Option<double> kGlobalClipNorm(config::number(config::kPositive),
                                     {.key = "global_clipnorm", .choice = "clipping"});

void build_sgd(const Config& arguments, const Update& u) {
  const double momentum = arguments.get(kMomentum);
  const Formula stored = u.slot("velocity");
  if (u.weight_decay == 0) {
    u.graph().add(ops::SgdUpdate{momentum, arguments.get(kNesterov)},
                  {u.weight.value, stored.value, u.gradient.value, u.rate.value});
    return;
  }
  const Formula push = u.gradient * u.rate;
  const Formula velocity = stored * momentum - push;
  u.descend(arguments.get(kNesterov) ? push - velocity * momentum : -velocity);
  u.assign(stored, velocity);
}

void build_rmsprop(const Config& arguments, const Update& u) {
  const double rho = arguments.get(kRmsRho);
  Formula variance = u.average("v", rho, u.gradient.squared());
  // Rounding must not take the variance of a steady gradient below zero.
  if (arguments.get(kCentered)) variance = (variance - u.average("m", rho, u.gradient).squared()).at_least(0);
  const Formula push = u.gradient * u.rate / (variance + arguments.get(kEpsilon)).root();
  if (arguments.get(kMomentum) == 0) return u.descend(push);
  const Formula velocity = u.slot("velocity");
  u.descend(u.assign(velocity, velocity * arguments.get(kMomentum) + push));
}

void build_adagrad(const Config& arguments, const Update& u) {
  const Formula stored = u.slot("squares");
  const Formula squares = u.assign(stored, stored + u.gradient.squared());
  u.descend(u.gradient * u.rate / (squares + (arguments.get(kFirstAccumulator) + arguments.get(kEpsilon))).root());
}

void build_adadelta(const Config& arguments, const Update& u) {
  const double rho = arguments.get(kAdadeltaRho);
  const double epsilon = arguments.get(kEpsilon);
  const Formula moves = u.slot("moves");
  const Formula move = u.gradient * ((moves + epsilon) / (u.average("v", rho, u.gradient.squared()) + epsilon)).root();
  u.assign(moves, moves + (move.squared() - moves) * (1 - rho));
  u.descend(move * u.rate);
}

void add_adam_update(const Config& arguments, const Update& u) {
  u.graph().add(ops::AdamUpdate{arguments.get(kBeta1), arguments.get(kBeta2), arguments.get(kEpsilon), u.weight_decay},
                {u.weight.value, u.slot("m").value, u.slot("v").value, u.gradient.value, u.rate.value, u.step.value});
}

void build_adam(const Config& arguments, const Update& u) {
  if (!arguments.get(kAmsgrad)) return add_adam_update(arguments, u);
  const double beta1 = arguments.get(kBeta1);
  const double beta2 = arguments.get(kBeta2);
  const Formula mean = u.average("m", beta1, u.gradient);
  const Formula stored = u.slot("largest_v");
  const Formula largest = u.assign(stored, stored.at_least(u.average("v", beta2, u.gradient.squared())));
  u.descend(mean * (u.rate * u.settled(beta2).root() / u.settled(beta1)) / (largest.root() + arguments.get(kEpsilon)));
}

void build_adamax(const Config& arguments, const Update& u) {
  const double beta1 = arguments.get(kBeta1);
  const Formula mean = u.average("m", beta1, u.gradient);
  const Formula stored = u.slot("largest");
  const Formula largest = u.assign(stored, (stored * arguments.get(kBeta2)).at_least(u.gradient.abs()));
  u.descend(mean * (u.rate / u.settled(beta1)) / (largest + arguments.get(kEpsilon)));
}

// Dozat 2016. The momentum rises from half of beta_1 to all of it.
void build_nadam(const Config& arguments, const Update& u) {
  const double beta1 = arguments.get(kBeta1);
  const double beta2 = arguments.get(kBeta2);
  const auto momentum_at = [&](Formula step) { return beta1 * (1 - 0.5 * (step * std::log(0.96)).exp()); };
  const Formula now = momentum_at(u.step);
  const Formula next = momentum_at(u.step + 1);
  // One minus the product of the momenta so far, since slots start at zero.
  const Formula stored = u.slot("settled", {});
  const Formula settled = u.assign(stored, 1 - (1 - stored) * now);
  const Formula mean = u.average("m", beta1, u.gradient) * (next / (1 - (1 - settled) * next));
  const Formula spread = (u.average("v", beta2, u.gradient.squared()) / u.settled(beta2)).root();
  u.descend((mean + u.gradient * ((1 - now) / settled)) * u.rate / (spread + arguments.get(kEpsilon)));
}

// Hidden filters move along their orthogonalised Nesterov momentum, and all other weights as in AdamW.
void build_muon(const Config& arguments, const Update& u) {
  const Shape shape = u.weight.shape();
  if (!suits_orthogonalisation(shape)) return add_adam_update(arguments, u);
  // About the root mean square of Adam's moves, so that one rate serves both.
  constexpr double kTypicalMove = 0.2;
  const double momentum = arguments.get(kMuonMomentum);
  const Formula stored = u.slot("velocity");
  const Formula velocity = u.assign(stored, stored * momentum + u.gradient);
  const double rows = static_cast<double>(shape.elements()) / static_cast<double>(shape.channels());
  u.descend(orthogonalised(velocity * momentum + u.gradient) * (u.rate * (kTypicalMove * std::sqrt(rows))));
}

OptimizerKind make_kind(std::string name, void (*build)(const Config&, const Update&), const config::OptionList& own,
                        const Option<Schedule>& rate = kRate, const Option<double>& decay = kWeightDecay) {
  OptimizerKind kind{std::move(name), &rate, &decay, {&rate}, build};
  kind.arguments.add("", own);
  kind.arguments.add("", {&decay, &kClipNorm, &kClipValue, &kGlobalClipNorm});
  return kind;
}

const std::vector<OptimizerKind>& optimizer_kinds() {
  static const std::vector<OptimizerKind> kinds = {
      make_kind("SGD", build_sgd, {&kMomentum, &kNesterov}, kSgdRate),
      make_kind("RMSprop", build_rmsprop, {&kRmsRho, &kMomentum, &kEpsilon, &kCentered}),
      make_kind("Adagrad", build_adagrad, {&kFirstAccumulator, &kEpsilon}),
      make_kind("Adadelta", build_adadelta, {&kAdadeltaRho, &kEpsilon}),
      make_kind("Adam", build_adam, {&kBeta1, &kBeta2, &kEpsilon, &kAmsgrad}),
      make_kind("AdamW", build_adam, {&kBeta1, &kBeta2, &kEpsilon, &kAmsgrad}, kRate, kAdamWDecay),
      make_kind("Adamax", build_adamax, {&kBeta1, &kBeta2, &kEpsilon}),
      make_kind("Nadam", build_nadam, {&kBeta1, &kBeta2, &kEpsilon}),
      make_kind("Muon", build_muon, {&kMuonMomentum, &kBeta1, &kBeta2, &kEpsilon})};
  return kinds;
}

std::vector<Formula> clipped(Graph& graph, const Config& arguments, const std::vector<Value>& gradients) {
  const auto shrinking = [](Formula squares, double limit) { return limit / squares.root().at_least(limit); };
  std::vector<Formula> results;
  for (const Value value : gradients) {
    Formula gradient{&graph, value};
    if (const auto limit = arguments.find(kClipValue)) gradient = gradient.clipped(-*limit, *limit);
    if (const auto limit = arguments.find(kClipNorm))
      gradient = gradient * shrinking(gradient.squared().total(), *limit);
    results.push_back(gradient);
  }
  if (const auto limit = arguments.find(kGlobalClipNorm); limit && !results.empty()) {
    Formula squares = results[0].number(0);
    for (const Formula gradient : results) squares = squares + gradient.squared().total();
    const Formula factor = shrinking(squares, *limit);
    for (Formula& gradient : results) gradient = gradient * factor;
  }
  return results;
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
  if (schedule.curve) return text + " with " + schedule.curve_name;
  if (schedule.warmup_steps > 0) text += " with warm-up";
  if (schedule.final_share < 1) text += schedule.warmup_steps > 0 ? " and cosine decay" : " with cosine decay";
  return text;
}

void add_updates(Graph& graph, const Optimizer& optimizer, const std::vector<Value>& weights,
                 const std::vector<Value>& gradients, std::optional<Value> skipped) {
  graph.begin_layer("optimizer", Phase::update);
  const Formula rate{&graph, input(graph, kRateInput, {})};
  Formula step{&graph, input(graph, kStepInput, {})};
  if (skipped) step = step - step.with(*skipped);
  const std::vector<Formula> used = clipped(graph, optimizer.arguments, gradients);
  const double weight_decay = optimizer.arguments.get(*optimizer.kind->weight_decay);
  for (size_t index = 0; index < weights.size(); ++index) {
    graph.set_origin({graph.node(weights[index].node).origin.layers, Phase::update});
    optimizer.kind->build(optimizer.arguments, {{&graph, weights[index]}, used[index], rate, step, weight_decay});
  }
}

}  // namespace delta::ml
