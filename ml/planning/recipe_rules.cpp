// Rules for the loss and the optimizer, with its rate, decay and warm-up.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "config/yaml.h"
#include "ml/planning/rule.h"

namespace delta::ml {
namespace {

constexpr int64_t kStepsPerWarmupStep = 12;
constexpr int64_t kLongestWarmup = 500;
constexpr double kPassesRemembered = 4;
constexpr double kStrongestDecay = 0.5;

struct PlannedOptimizer {
  const char* name;
  double rate;
  double weight_decay;
  const char* reason;

  config::Value value(int64_t warmup_steps = kLongestWarmup) const {
    return config::parse_yaml(
        fmt::format("{}: {{weight_decay: {:g}, learning_rate: {{CosineDecay: "
                    "{{initial_learning_rate: {:g}, warmup_target: {:g}, warmup_steps: {}}}}}}}",
                    name, weight_decay, rate / 30, rate, warmup_steps));
  }
};

constexpr PlannedOptimizer kForBuiltIn{"Muon", 0.008, 0.03, "Muon learns more from each step of a U-Net"};
constexpr PlannedOptimizer kForOthers{"AdamW", 0.003, 0.01, "AdamW suits any network"};
constexpr PlannedOptimizer kForPretrained{"AdamW", 0.0003, 0.01, "a low rate keeps what pretrained weights know"};

// A saved config no longer says which kind of network it has, but its rate does.
PlannedOptimizer as_planned(const Optimizer& optimizer) {
  const double rate = optimizer.schedule.peak;
  if (rate != kForBuiltIn.rate) return rate == kForOthers.rate ? kForOthers : kForPretrained;
  return {kForBuiltIn.name, rate, optimizer.arguments.resolved()["weight_decay"].number(), kForBuiltIn.reason};
}

Decision set_warmup(TrainingPlan& plan, int64_t steps) {
  const config::Value value = as_planned(plan.recipe.optimizer).value(steps);
  plan.recipe.optimizer = read_optimizer(value);
  return {&option::kOptimizer, value, "the warm-up takes a twelfth of the run"};
}

}  // namespace

void plan_recipe(Draft& draft) {
  draft.suggest(option::kPlan, draft.plan.source.built_in, "the recipe is for built-in networks");
  const TaskPtr task = choose_task(draft.config);
  if (const config::Value loss = task->default_loss(draft.uses_recipe()); !loss.is_null())
    draft.suggest(option::kLoss, loss, "it suits " + task->noun);
  if (draft.uses_recipe()) {
    draft.suggest(option::kPreprocess, config::Value::list({"standardize"}), "any sensor and unit then trains alike");
  } else if (task->has_classes) {
    draft.suggest(option::kMetrics, config::Value::list({draft.request.defaults.metric}), "it is the default");
  }
  if (task->uses_labels && draft.config.get(option::kMaskedShare) > 0)
    draft.remark_no_effect(option::kMaskedShare, "only an autoencoder is masked");
}

// The warm-up stays open until the run's length is known.
void plan_optimizer(Draft& draft) {
  if (!draft.uses_recipe()) return;
  const NetworkSource& source = draft.plan.source;
  // A Keras model's network is the user's own, although no config names it.
  const PlannedOptimizer& optimizer = draft.request.start.is_from_keras() ? kForOthers
                                      : source.is_pretrained              ? kForPretrained
                                      : source.built_in                   ? kForBuiltIn
                                                                          : kForOthers;
  draft.suggest(option::kOptimizer, optimizer.value(), optimizer.reason);
}

// So that a slip shows before the data is read.
void check_recipe(Draft& draft) {
  if (unrolled_layers(draft.plan.source)) make_network(draft.plan.source, 1, 2);
  read_loss(draft.config.get(option::kLoss));
  read_optimizer(draft.config.get(option::kOptimizer));
  check_metrics(draft.config.value(option::kMetrics));
  read_callbacks(draft.config.value(option::kCallbacks));
}

void plan_decay_and_warmup(Draft& draft) {
  Plan& plan = draft.plan;
  if (plan.steps_per_pass == 0) return;
  if (plan.is_prone_to_overfitting) {
    PlannedOptimizer optimizer = kForBuiltIn;
    const double decay = 1 / (optimizer.rate * kPassesRemembered * static_cast<double>(plan.steps_per_pass));
    optimizer.weight_decay = std::clamp(std::round(100 * decay) / 100, optimizer.weight_decay, kStrongestDecay);
    draft.suggest(option::kOptimizer, optimizer.value(), "strong decay keeps such labels from being learnt by heart");
    plan.recipe.optimizer = read_optimizer(draft.config.get(option::kOptimizer));
  }
  // A paced run has had its warm-up decided.
  if (plan.total_steps && plan.pacing.empty() && has_open_warmup(draft.config, plan))
    draft.impose({set_warmup(plan, planned_warmup(*plan.total_steps))});
}

int64_t planned_warmup(int64_t total_steps) {
  return std::clamp<int64_t>(total_steps / kStepsPerWarmupStep, 2, kLongestWarmup);
}

bool has_open_warmup(const config::Config& config, const TrainingPlan& plan) {
  if (!config.get(option::kPlan)) return false;
  if (!config.is_set_by_user(option::kOptimizer)) return true;
  // In a saved config every key counts as the user's. The plan's own warm-up has its first length, or has been moved.
  const int64_t steps = plan.recipe.optimizer.schedule.warmup_steps;
  const bool has_moved = !plan.pacing.empty() && plan.pacing.front().warmup_steps != plan.pacing.back().warmup_steps;
  return plan.time_limit && (steps == kLongestWarmup || has_moved) &&
         config.value(option::kOptimizer) == as_planned(plan.recipe.optimizer).value(steps);
}

Decisions plan_pacing(TrainingPlan& plan) {
  const Pace& pace = plan.pacing.back();
  plan.total_steps = pace.total_steps;
  Decisions decisions = {{&option::kPacing, pacing_value(plan.pacing), "so many steps fit the time limit"}};
  if (pace.warmup_steps != plan.recipe.optimizer.schedule.warmup_steps)
    decisions.push_back(set_warmup(plan, pace.warmup_steps));
  return decisions;
}

}  // namespace delta::ml
