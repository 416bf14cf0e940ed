// Gets a review the models that between them have not seen any label: quick ones, or those of a cross-validation.
#pragma once

#include <chrono>
#include <filesystem>
#include <vector>

#include "config/config.h"
#include "ml/opinions/opinions.h"
#include "ml/planning/plan.h"

namespace delta::ml {

struct Folds {
  std::vector<UnseenGround> members;
  std::vector<int64_t> steps;  // of each; empty if they were trained before
};

// The config of a quick model for all of the training labels. Of how the given one trains, it keeps only the seed, the
// augmentations, the precision and a U-Net's sizes: a model to start from may have seen the labels.
config::Config for_quick_models(config::Config config);

// review.time_limit counts from `start`.
Folds train_folds(const config::Config& config, const Preparation& prepared, Engine& engine,
                  std::chrono::steady_clock::time_point start);

// The run folders of a cross-validation; none for any other path.
std::vector<std::filesystem::path> fold_runs_in(const std::filesystem::path& folder);

// No members unless all runs have finished, and held out of these very labels.
Folds reuse_folds(const std::vector<std::filesystem::path>& runs, const Dataset& all);

}  // namespace delta::ml
