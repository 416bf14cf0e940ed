// Rules for the size of a batch, the length of the run, and what its validations are for.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/rounding.h"
#include "base/wording.h"
#include "ml/planning/rule.h"
#include "ml/training/calibration.h"

namespace delta::ml {
namespace {

constexpr double kPlannedRareShare = 0.25;
constexpr int64_t kPlannedEpochs = 30;
constexpr int64_t kFewestPlannedSteps = 500;
constexpr int64_t kMostPlannedSteps = 10'000;
constexpr int64_t kQuickEpochs = 5;
constexpr int64_t kFewestQuickSteps = 200;
constexpr int64_t kMostQuickSteps = 1000;
constexpr int64_t kLongerThanAnyRun = 1'000'000'000'000;
constexpr double kValidationShareOfTime = 0.05;
// A forward pass is a third of a step; reading and halos add a little.
constexpr double kScoringCostPerPixel = 0.4;

// About how many training steps take as long as scoring `dataset` once.
double scoring_cost(const TrainingPlan& plan, const Dataset& dataset) {
  // Scoring skips the windows that have no labels.
  double pixels = 0;
  for (const LabelledScene& scene : dataset.scenes) {
    for (const imagery::Window& window : imagery::cut_into_windows(imagery::whole(scene.size), {512, 512})) {
      if (scene.coverage.any(window)) pixels += static_cast<double>(window.area());
    }
  }
  return kScoringCostPerPixel * pixels / static_cast<double>(plan.images.pixels());
}

void plan_validation_interval(Draft& draft) {
  const config::Config& config = draft.config;
  Plan& plan = draft.plan;
  const auto affordable =
      static_cast<int64_t>(std::ceil(scoring_cost(plan, *draft.survey.validation) / kValidationShareOfTime));
  const bool each_epoch = !draft.uses_recipe() || reads_validation(plan.callbacks);
  const std::optional<int64_t> given = config.find(option::kLeastValidationSteps);
  const int64_t least = given == 0 ? kLongerThanAnyRun : given.value_or(1);
  draft.suggest(option::kValidateEverySteps,
                round_up(std::max(each_epoch ? 1 : affordable, least), plan.steps_per_epoch),
                each_epoch ? "each epoch is validated" : "validation then takes about 5% of the time");
  plan.validate_every = config.get(option::kValidateEverySteps);
  if (plan.validate_every >= least) return;
  throw config.error(option::kLeastValidationSteps,
                     "train.validation.every_steps validates more often than train.validation.min_steps allows",
                     "remove one of them");
}

}  // namespace

void plan_batch(Draft& draft) {
  Plan& plan = draft.plan;
  if (draft.config.find(option::kBatchSize)) return;
  const auto images = [&](int64_t batch) { return Shape::image(batch, plan.images.extent(), plan.images.channels()); };
  const auto fitting = [&](int64_t batch) {
    return draft.machine.largest_batch(fully_released(plan.recipe, plan.callbacks), images(batch));
  };
  const int64_t samples = count_samples(draft);
  int64_t batch = draft.request.defaults.batch;
  if (draft.uses_recipe() || samples < batch || fitting(batch) < batch) {
    batch = plan.images.batch();
    if (!plan.sampling.step) batch = std::min(batch, std::max(samples, kSmallestPlannedBatch));
    batch = std::max<int64_t>(fitting(std::max<int64_t>(batch, draft.machine.members)), 1);
  }
  draft.suggest(option::kBatchSize, batch, "it suits the network, as far as the data and the memory allow");
  plan.images = images(batch);
  plan.sampling.batch_size = static_cast<int>(batch);
}

// Where a sample is a chunk of a few pixels, the map would hold far too much of a class that is shown more often.
void ask_for_rare_classes(Draft& draft) {
  draft.plan.spot_checks.rare_classes = draft.config.is_set_by_user(option::kRareShare)
                                            ? draft.config.get(option::kRareShare) > 0
                                            : draft.uses_recipe() && !draft.plan.sampling.step;
}

void plan_rare_classes(Draft& draft) {
  if (!draft.plan.spot_checks.rare_classes) return;
  if (draft.survey.rare_classes.empty()) return draft.remark_no_effect(option::kRareShare, "no class is rare");
  draft.suggest(option::kRareShare, kPlannedRareShare, "most batches would hold nothing of a rare class");
  draft.plan.sampling.rare_classes = draft.survey.rare_classes;
  draft.plan.sampling.rare_share = draft.config.get(option::kRareShare);
}

void plan_length(Draft& draft) {
  const config::Config& config = draft.config;
  Plan& plan = draft.plan;
  if (config.find(option::kStepsPerEpoch) == 0) {
    plan.steps_per_epoch = 1;
    plan.total_steps = 0;
    return;
  }
  plan.steps_per_pass = Sampler(draft.survey.training, plan.sampling).steps_per_epoch();
  plan.steps_per_epoch = config.find(option::kStepsPerEpoch).value_or(plan.steps_per_pass);
  plan.time_limit = config.find(option::kTimeLimit);
  if (draft.request.effort == Effort::quick) {
    draft.suggest(option::kTotalSteps,
                  std::clamp(kQuickEpochs * plan.steps_per_epoch, kFewestQuickSteps, kMostQuickSteps),
                  "a rough model will do");
  } else if (!plan.time_limit && draft.uses_recipe()) {
    const int64_t steps = std::clamp(kPlannedEpochs * plan.steps_per_epoch, kFewestPlannedSteps, kMostPlannedSteps);
    draft.suggest(option::kEpochs, ceil_div(steps, plan.steps_per_epoch),
                  "small sets get enough steps, and large ones end");
  } else if (!plan.time_limit) {
    draft.suggest(option::kEpochs, draft.request.defaults.epochs, "it is the default");
  }
  const std::optional<int64_t> epochs = config.find(option::kEpochs);
  plan.total_steps = epochs ? *epochs * plan.steps_per_epoch : config.find(option::kTotalSteps);
  // A saved config has a length, even if its user never gave one.
  if (!plan.time_limit || !plan.total_steps || draft.request.effort == Effort::quick) return;
  draft.remark(
      fmt::format("The run ends after {}, even if time is left. To use all of the time, remove that length from the "
                  "command or the config [{}]",
                  count_of(*plan.total_steps, "step"), epochs ? option::kEpochs.key : option::kTotalSteps.key));
}

// The config may be a saved one whose length or optimizer has been changed since.
void plan_recorded_pacing(Draft& draft) {
  Plan& plan = draft.plan;
  Pacing pacing = draft.config.find(option::kPacing).value_or(Pacing());
  if (pacing.empty()) return;
  if (!plan.time_limit && plan.total_steps != pacing.back().total_steps) {
    draft.remark("The rate follows the run's new length, and no longer what its time limit decided [train.pacing]");
    return draft.impose({{&option::kPacing, {}, "it is of another length"}});
  }
  const int64_t warmup = plan.recipe.optimizer.schedule.warmup_steps;
  if (warmup != pacing.back().warmup_steps) {
    for (Pace& pace : pacing) pace.warmup_steps = warmup;
    draft.impose({{&option::kPacing, pacing_value(pacing), "the optimizer has another warm-up"}});
  }
  plan.pacing = std::move(pacing);
}

void plan_validation(Draft& draft) {
  const config::Config& config = draft.config;
  if (draft.survey.validation) {
    plan_validation_interval(draft);
  } else if (draft.plan.total_steps == 0) {
    throw config.error(option::kStepsPerEpoch,
                       "train.steps is 0, which only validates, but there is no validation data",
                       "name some in train.validation");
  } else if (config.get(option::kKeep) == Keep::best) {
    throw config.error(option::kKeep, "train.keep is 'best', but there is no validation data to judge by",
                       "name some in train.validation, or keep 'last'");
  } else {
    draft.remark_no_effect(option::kLeastValidationSteps, "there is no validation data");
  }
  if (draft.uses_recipe()) {
    draft.suggest(option::kKeep, names_data(config, kValidationData) ? "best" : "average",
                  "only named validation images are enough to choose by");
  }
  draft.plan.keep = config.get(option::kKeep);
}

void plan_calibration(Draft& draft) {
  const StepRecipe& recipe = draft.plan.recipe;
  const bool is_possible = can_calibrate({.network = recipe.network, .output = output_of(recipe)});
  if (draft.config.find(option::kTemperature)) {
    if (is_possible && !draft.config.get(option::kCalibrate)) return;
    throw draft.config.error(
        option::kTemperature,
        is_possible ? "train.calibrate fits a temperature, and train.temperature gives one"
                    : "only a softmax over classes, after a convolution or a dense layer, has a temperature",
        "remove train.temperature");
  }
  if (is_possible && draft.survey.validation) {
    if (draft.uses_recipe() && draft.plan.total_steps != 0)
      draft.suggest(option::kCalibrate, true, "Dice and weight decay distort the probabilities");
  } else if (draft.config.get(option::kCalibrate)) {
    throw draft.config.error(
        option::kCalibrate,
        is_possible ? "calibration needs validation data, and there is none"
                    : "only a softmax over classes, after a convolution or a dense layer, can be calibrated",
        "remove train.calibrate");
  }
  draft.plan.calibrates = draft.config.get(option::kCalibrate);
}

Decisions settle_length(TrainingPlan& plan) {
  plan.time_limit.reset();
  return {{&option::kTotalSteps, plan.total_steps.value(), "so many fit the time limit"},
          {&option::kTimeLimit, {}, "train.pacing repeats the run, and the clock would not"}};
}

}  // namespace delta::ml
