#include "runs/checkpoints/later_pacing.h"

#include <algorithm>

#include "base/files/places.h"
#include "base/files/staging.h"
#include "base/log.h"
#include "config/yaml.h"
#include "ml/options/general_options.h"
#include "ml/options/training_options.h"
#include "ml/planning/plan.h"
#include "runs/config/options.h"
#include "runs/folder/run_files.h"

namespace delta::ml {
namespace {

// The checkpoint alone is enough to go on, so a config that is missing or damaged is passed over.
std::optional<config::Config> config_beside(const std::filesystem::path& checkpoint_file) {
  const std::filesystem::path file = absolute_place(checkpoint_file).parent_path().parent_path() / kRunConfigName;
  try {
    if (is_file(file)) return config_from(config_schema(), config::read_yaml_file(local_copy_of(file)));
  } catch (const Error& error) {
    log::verbose(error.what());
  }
  return std::nullopt;
}

}  // namespace

void take_later_pacing(Checkpoint& checkpoint, const std::filesystem::path& file) {
  if (checkpoint.terms.config.at("train").at("time_limit").is_null()) return;
  config::Config own = config_from(config_schema(), checkpoint.terms.config);
  const std::optional<config::Config> later = config_beside(file);
  const Pacing known = own.find(option::kPacing).value_or(Pacing());
  if (!later || known.empty()) return;

  TrainingPlan plan;
  plan.recipe.optimizer = read_optimizer(own.get(option::kOptimizer));
  plan.time_limit = own.find(option::kTimeLimit);
  plan.pacing = later->find(option::kPacing).value_or(Pacing());
  const auto [unmatched, added] = std::ranges::mismatch(known, plan.pacing);
  const bool continues =
      unmatched == known.end() && (added == plan.pacing.end() || added->step >= checkpoint.loop.step);
  if (!continues) return;
  if (plan.pacing.back().warmup_steps != known.back().warmup_steps && !has_open_warmup(own, plan)) return;
  write_plan(plan_pacing(plan), own);
  if (!later->find(option::kTimeLimit) && later->find(option::kTotalSteps) == plan.total_steps)
    write_plan(settle_length(plan), own);
  checkpoint.terms.config = resolved_config(own);
  checkpoint.terms.total_steps = plan.total_steps;
}

}  // namespace delta::ml
