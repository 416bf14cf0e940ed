// Rules for holding validation data out of the training data.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/wording.h"
#include "config/layers/layering.h"
#include "ml/planning/rule.h"

namespace delta::ml {
namespace {

constexpr double kLargestValidationShare = 0.5;

void plan_share_of_samples(Draft& draft) {
  if (!draft.uses_recipe())
    draft.suggest(option::kValidationSamples, draft.request.defaults.validation_samples, "it is the default");
  const std::optional<int64_t> wanted = draft.config.find(option::kValidationSamples);
  if (!wanted) return;
  const int64_t samples = count_samples(draft);
  double share = static_cast<double>(*wanted) / static_cast<double>(samples);
  if (share > kLargestValidationShare) {
    share = draft.config.get(option::kValidationShare);
    draft.remark(fmt::format("The data has only {}, so {}% of it is held out in place of {} [train.validation.share]",
                             count_of(samples, "sample"), 100 * share, format_count(*wanted)));
  }
  draft.impose({{&option::kValidationShare, share, "it follows from the number of validation samples"}});
}

int64_t planned_gap(const Dataset& training, double share) {
  const auto side_held_out = [&](int64_t pixels) { return std::sqrt(share * static_cast<double>(pixels)); };
  int64_t gap = std::min<int64_t>(std::llround(side_held_out(training.labelled_pixels()) / 16),
                                  side_of_plots(training, share) / 8);
  // A rare class may need small squares. One of a few stray pixels cannot be shared out at any gap.
  for (const int64_t pixels : training.class_pixels) {
    if (side_held_out(pixels) >= 8) gap = std::min<int64_t>(gap, std::llround(side_held_out(pixels) / 4));
  }
  return std::clamp<int64_t>(gap, 2, 32);
}

// A run that was saved before there was a choice was split by shuffling.
bool is_shuffled(const config::Config& config, bool is_saved) {
  return config.is_set_by_user(option::kSplitMethod) ? config.get(option::kSplitMethod) == "shuffled" : is_saved;
}

}  // namespace

void check_folds(const config::Config& config) {
  const std::optional<int64_t> folds = config.find(option::kFolds);
  if (const auto fold = config.find(option::kFold); fold && *fold > folds.value_or(0)) {
    throw config.error(option::kFold,
                       folds ? fmt::format("there is no fold {} among {}", *fold, *folds)
                             : "a fold is named, but not the number of folds",
                       "give --folds N, and a --fold from 1 to N");
  }
  if (!folds) return;
  // A fold's saved config has its share.
  const bool has_other_share = !config.get(config::kResolved) && config.is_set_by_user(option::kValidationShare);
  if (has_other_share || config.find(option::kValidationSamples)) {
    throw config.error(option::kFolds,
                       "the number of folds decides how much is held out, and train.validation says otherwise",
                       "remove its 'share' or 'steps'");
  }
  if (names_data(config, kValidationData)) {
    throw config.error(option::kFolds,
                       "cross-validation cuts its own validation data, but train.validation names images",
                       "name them as test data, or add them to the training images");
  }
  if (config.is_set_by_user(option::kValidateFromTraining) && !config.get(option::kValidateFromTraining)) {
    throw config.error(option::kFolds,
                       "cross-validation holds training ground out, but train.validation.from_training is false",
                       "remove one of them");
  }
}

Split split_in(const config::Config& config) {
  return {.share = config.get(option::kValidationShare),
          .seed = static_cast<uint64_t>(config.get(option::kSeed)),
          .gap = config.get(option::kValidationGap),
          .folds = config.find(option::kFolds).value_or(0),
          .fold = config.find(option::kFold).value_or(1) - 1,
          .is_shuffled = is_shuffled(config, config.get(config::kResolved))};
}

void check_new_folds(Draft& draft) {
  if (!draft.request.start.is_checkpoint()) check_folds(draft.config);
}

void plan_split(Draft& draft) {
  const config::Config& config = draft.config;
  if (names_data(config, kValidationData)) {
    if (config.is_set_by_user(option::kValidationSamples))
      draft.remark("train.validation.steps has no effect, since all of the validation images are scored");
    if (config.is_set_by_user(option::kValidateFromTraining) && config.get(option::kValidateFromTraining))
      draft.remark("train.validation.from_training has no effect, since validation images are named");
    return;
  }
  const int64_t folds = config.find(option::kFolds).value_or(0);
  // Pretraining is judged by the runs that start from it.
  if (folds > 0 || !draft.uses_recipe() || draft.survey.training.task->uses_labels)
    draft.suggest(option::kValidateFromTraining, true, "every model should come with scores on unseen ground");
  if (!config.get(option::kValidateFromTraining)) return;
  if (folds > 0) {
    draft.impose({{&option::kValidationShare, 1 / static_cast<double>(folds), "it is one fold"}});
  } else {
    plan_share_of_samples(draft);
  }
  const double share = config.get(option::kValidationShare);
  if (draft.uses_recipe() || folds > 0) {
    draft.suggest(option::kValidationGap, planned_gap(draft.survey.training, share),
                  "neighbouring pixels would flatter the scores, and this costs little training ground");
  }
  draft.plan.split = split_in(config);
  if (draft.request.start.is_checkpoint()) draft.plan.split->is_shuffled = is_shuffled(config, true);
  if (draft.plan.split->is_shuffled) draft.suggest(option::kSplitMethod, "shuffled", "the saved run was split so");
}

// So that the saved config need not find any of it out again.
void record_survey(Draft& draft) {
  if (draft.survey.training.task->has_classes)
    draft.suggest(option::kClasses, classes_as_config(draft.survey.training.classes), "the labels hold them");
  if (draft.plan.split && !draft.survey.validation)
    draft.impose({{&option::kValidateFromTraining, false, "there is too little labelled ground"}});
  draft.impose({{&option::kValidationSamples, {}, "a saved config has the share, and cannot have both"}});
}

}  // namespace delta::ml
