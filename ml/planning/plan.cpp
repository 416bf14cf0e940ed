#include "ml/planning/plan.h"

#include <fmt/core.h>

#include "ml/planning/rule.h"

namespace delta::ml {

// The rules are in the files named *_rules.cpp.
using Rule = void(Draft&);
Rule plan_source, plan_recipe, plan_optimizer, check_recipe, check_new_folds, plan_inherited_loss, plan_given_inputs,
    ask_for_spot_checks, plan_standardisation, plan_augmentations, plan_unet, plan_trained_tile, plan_network,
    plan_tile, plan_step, plan_sampling, plan_split, ask_for_rare_classes, record_survey, plan_batch, plan_rare_classes,
    plan_length, plan_recorded_pacing, plan_decay_and_warmup, plan_validation, plan_calibration;

namespace {

// Each rule sees what those before it have decided.
constexpr std::pair<Stage, Rule*> kRules[] = {
    {Stage::recipe, plan_source},
    {Stage::recipe, plan_recipe},
    {Stage::recipe, plan_optimizer},
    {Stage::recipe, check_recipe},
    {Stage::reading, check_new_folds},
    {Stage::reading, plan_inherited_loss},
    {Stage::reading, plan_given_inputs},
    {Stage::reading, ask_for_spot_checks},
    {Stage::sizing, plan_standardisation},
    {Stage::sizing, plan_augmentations},
    {Stage::sizing, plan_unet},
    {Stage::sizing, plan_trained_tile},
    {Stage::network, plan_network},
    {Stage::network, plan_tile},
    {Stage::network, plan_step},
    {Stage::network, plan_sampling},
    {Stage::split, plan_split},
    {Stage::split, ask_for_rare_classes},
    {Stage::schedule, record_survey},
    {Stage::schedule, plan_batch},
    {Stage::schedule, plan_rare_classes},
    {Stage::schedule, plan_length},
    {Stage::schedule, plan_recorded_pacing},
    {Stage::schedule, plan_decay_and_warmup},
    {Stage::schedule, plan_validation},
    {Stage::schedule, plan_calibration},
};

}  // namespace

void extend_plan(Plan& plan, Stage stage, const PlanRequest& request, const Survey& survey, const Machine& machine) {
  Draft draft{request, survey, machine, plan, request.config};
  write_plan(plan.decisions, draft.config);
  for (const auto& [its_stage, rule] : kRules) {
    if (its_stage == stage) rule(draft);
  }
}

void write_plan(const Decisions& decisions, config::Config& config) {
  for (const Decision& decision : decisions) config.replace(*decision.key, decision.value);
}

void Draft::suggest(const config::AnyOption& key, const config::Value& value, std::string reason) {
  config.plan(key, value);
  if (!config.is_set_by_user(key) && config.value(key) == value) plan.decisions.push_back({&key, value, reason});
}

void Draft::impose(const Decisions& decisions) {
  write_plan(decisions, config);
  plan.decisions.insert(plan.decisions.end(), decisions.begin(), decisions.end());
}

void Draft::remark_no_effect(const config::AnyOption& key, const std::string& reason) {
  if (config.is_set_by_user(key)) remark(fmt::format("{} has no effect on training, since {}", key.key, reason));
}

}  // namespace delta::ml
