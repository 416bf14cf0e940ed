#include "ml/planning/optimizer_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "config/yaml.h"

namespace delta::ml {
namespace {

using config::Config;

struct PlannedOptimizer {
  const char* name;
  double rate;
  double weight_decay;
};

constexpr PlannedOptimizer kForBuiltIn{"Muon", 0.008, 0.03};
constexpr PlannedOptimizer kForOthers{"AdamW", 0.003, 0.01};
constexpr PlannedOptimizer kForPretrained{"AdamW", 0.0003, 0.01};
constexpr double kPassesRemembered = 4;
constexpr double kStrongestDecay = 0.5;
constexpr int64_t kStepsPerWarmupStep = 12;
constexpr int64_t kLongestWarmup = 500;

config::Value planned_optimizer(const PlannedOptimizer& optimizer, int64_t warmup_steps) {
  return config::parse_yaml(
      fmt::format("{}: {{weight_decay: {:g}, learning_rate: {{CosineDecay: "
                  "{{initial_learning_rate: {:g}, warmup_target: {:g}, warmup_steps: {}}}}}}}",
                  optimizer.name, optimizer.weight_decay, optimizer.rate / 30, optimizer.rate, warmup_steps));
}

// As it has been planned so far. A saved config no longer says which kind of network it has, but the rate does.
PlannedOptimizer optimizer_for(const TrainingPlan& plan) {
  const Optimizer& optimizer = plan.recipe.optimizer;
  const double rate = optimizer.schedule.peak;
  if (rate != kForBuiltIn.rate) return rate == kForOthers.rate ? kForOthers : kForPretrained;
  return {kForBuiltIn.name, rate, optimizer.arguments.resolved()["weight_decay"].number()};
}

}  // namespace

void plan_optimizer(Config& config, const NetworkSource& source) {
  const PlannedOptimizer& optimizer = source.is_pretrained ? kForPretrained
                                      : source.built_in    ? kForBuiltIn
                                                           : kForOthers;
  config.plan(option::kOptimizer, planned_optimizer(optimizer, kLongestWarmup));
}

void strengthen_decay(Config& config, Plan& plan, int64_t steps_per_pass) {
  PlannedOptimizer optimizer = kForBuiltIn;
  const double decay = 1 / (optimizer.rate * kPassesRemembered * static_cast<double>(steps_per_pass));
  optimizer.weight_decay = std::clamp(std::round(100 * decay) / 100, optimizer.weight_decay, kStrongestDecay);
  config.plan(option::kOptimizer, planned_optimizer(optimizer, kLongestWarmup));
  plan.recipe.optimizer = read_optimizer(config.get(option::kOptimizer));
}

void plan_warmup(Config& config, TrainingPlan& plan, int64_t expected_steps) {
  if (!config.get(option::kPlan)) return;
  const int64_t steps = std::min(expected_steps, plan.total_steps.value_or(expected_steps)) / kStepsPerWarmupStep;
  const PlannedOptimizer usual = optimizer_for(plan);
  // A run that was killed before its first step has saved the optimizer with its warm-up still open.
  if (plan.time_limit && config.value(option::kOptimizer) == planned_optimizer(usual, kLongestWarmup)) {
    config.replace(option::kOptimizer, {});
  }
  config.plan(option::kOptimizer, planned_optimizer(usual, std::clamp<int64_t>(steps, 2, kLongestWarmup)));
  plan.recipe.optimizer = read_optimizer(config.get(option::kOptimizer));
}

}  // namespace delta::ml
