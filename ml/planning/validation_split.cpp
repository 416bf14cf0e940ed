#include "ml/planning/validation_split.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/wording.h"
#include "config/layers/layering.h"
#include "ml/options/data_options.h"
#include "ml/splits/hold_out.h"

namespace delta::ml {
namespace {

using config::Config;

constexpr int64_t kNasaValidationSamples = 1000;
constexpr double kLargestValidationShare = 0.5;

double validation_share(Config& config, const Plan& plan, const Dataset& training) {
  if (!config.get(option::kPlan)) config.plan(option::kValidationSamples, kNasaValidationSamples);
  const std::optional<int64_t> wanted = config.find(option::kValidationSamples);
  if (!wanted) return config.get(option::kValidationShare);
  SamplingSettings singly = plan.sampling;
  singly.batch_size = 1;
  const int64_t samples = Sampler(training, singly).steps_per_epoch();
  double share = static_cast<double>(*wanted) / static_cast<double>(samples);
  if (share > kLargestValidationShare) {
    share = config.get(option::kValidationShare);
    log::note(fmt::format("The data has only {}, so {}% of it is held out in place of {} [train.validation.share]",
                          count_of(samples, "sample"), 100 * share, format_count(*wanted)));
  }
  config.replace(option::kValidationShare, share);
  return share;
}

// As wide as leaves most of the held-out ground to be scored.
int64_t planned_gap(const Dataset& training, double share) {
  const double held_pixels = share * static_cast<double>(training.labelled_pixels());
  return std::clamp<int64_t>(
      std::min<int64_t>(std::llround(std::sqrt(held_pixels) / 16), side_of_plots(training, share) / 8), 2, 32);
}

Split split_for(Config& config, const Plan& plan, const Dataset& training) {
  Split split{.seed = static_cast<uint64_t>(config.get(option::kSeed)),
              .folds = config.find(option::kFolds).value_or(0),
              .fold = config.find(option::kFold).value_or(1) - 1};
  split.share = split.folds > 0 ? 1 / static_cast<double>(split.folds) : validation_share(config, plan, training);
  if (split.folds > 0) config.replace(option::kValidationShare, split.share);
  if (config.get(option::kPlan) || split.folds > 0)
    config.plan(option::kValidationGap, planned_gap(training, split.share));
  split.gap = config.get(option::kValidationGap);
  return split;
}

Error empty_fold(const Config& config, const Split& split) {
  return config.error(
      option::kFolds,
      fmt::format("there is too little labelled ground for this many folds: fold {} would be empty", split.fold + 1),
      "use fewer, another --seed, or a smaller train.validation.gap");
}

// Before hours go into the first.
void check_later_folds(const Config& config, const Dataset& training, Split split) {
  split.is_rehearsal = true;
  while (++split.fold < split.folds) {
    Dataset rest = training;
    if (hold_out(rest, split).scenes.empty()) throw empty_fold(config, split);
  }
}

}  // namespace

void check_folds(const Config& config) {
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

std::optional<Dataset> hold_out_validation(Config& config, const Plan& plan, Dataset& training) {
  const bool has_folds = config.find(option::kFolds).has_value();
  // Pretraining is judged by the runs that start from it.
  if (has_folds || !config.get(option::kPlan) || !config.get(option::kAutoencoder))
    config.plan(option::kValidateFromTraining, true);
  if (!config.get(option::kValidateFromTraining)) return std::nullopt;
  const Split split = split_for(config, plan, training);
  if (has_folds && split.fold == 0) check_later_folds(config, training, split);
  Dataset held_out = hold_out(training, split);
  if (!held_out.scenes.empty()) return held_out;
  if (has_folds) throw empty_fold(config, split);
  if (config.is_set_by_user(option::kValidationGap) && config.get(option::kValidationGap) > 0 &&
      !config.get(config::kResolved)) {
    throw config.error(option::kValidationGap, "no held-out ground lies this far from the training labels",
                       "lower train.validation.gap, or raise train.validation.share");
  }
  constexpr const char* kProblem = "there is too little labelled ground to hold some out for validation";
  constexpr const char* kRemedy = "set train.validation.from_training to false, or name validation images";
  if (config.is_set_by_user(option::kValidateFromTraining))
    throw config.error(option::kValidateFromTraining, kProblem, kRemedy);
  if (config.get(option::kPlan)) {
    log::note("There is too little labelled ground to hold some out for validation [train.validation]");
  } else {
    log::warning(kProblem, kRemedy);
  }
  config.replace(option::kValidateFromTraining, false);
  return std::nullopt;
}

}  // namespace delta::ml
