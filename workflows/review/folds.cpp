#include "workflows/review/folds.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/files/places.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/wording.h"
#include "config/layers/layering.h"
#include "ml/options/preprocessing_options.h"
#include "ml/options/review_options.h"
#include "ml/training/pacer.h"
#include "ml/training/training_loop.h"
#include "nasa/load_model.h"
#include "runs/config/options.h"
#include "runs/folder/run_files.h"
#include "runs/folder/run_search.h"
#include "workflows/preparation/preparation.h"
#include "workflows/review/feature_weights.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

// A model of fewer steps disputes whatever it has yet to learn.
constexpr int64_t kFewestTimedSteps = 40;
// With fewer, a third of the labels would be missed too much.
constexpr int64_t kFewLabelledPixels = 100'000;

// Shows the bar, and with a share of the time limit, keeps fitting the length to it.
class FoldPace final : public TrainingObserver {
 public:
  FoldPace(Trainer& trainer, const std::string& title, std::optional<double> seconds)
      : trainer_(trainer), bar_(title, static_cast<double>(trainer.plan.total_steps.value()), "steps") {
    if (!seconds) return;
    TrainingPlan& plan = trainer.plan;
    pacer_.emplace(PacedRun{.limit = *seconds,
                            .elapsed = [&trainer] { return trainer.elapsed(); },
                            .most_steps = plan.total_steps,
                            .warmup_for = planned_warmup});
    plan.pacing = {pacer_->first_pace(plan.recipe.optimizer.schedule)};
    pacer_->begin();
  }

  void after_step() override {
    bar_.advance(1);
    if (!pacer_ || trainer_.is_finished()) return;
    pacer_->end_step();
    TrainingPlan& plan = trainer_.plan;
    const std::optional<Pace> pace = pacer_->revise(trainer_.state.step, plan.recipe.optimizer.schedule, plan.pacing);
    if (!pace) return;
    plan.pacing.push_back(*pace);
    plan_pacing(plan);
    bar_.set_total(static_cast<double>(pace->total_steps));
  }

 private:
  Trainer& trainer_;
  Progress bar_;
  std::optional<Pacer> pacer_;
};

// False if `seconds` leave too few steps.
bool train_fold(Trainer& trainer, const std::string& title, std::optional<double> seconds) {
  const int64_t fewest = std::min(kFewestTimedSteps, trainer.plan.total_steps.value());
  FoldPace pace(trainer, title, seconds);
  try {
    run_training_loop(trainer, {&pace});
  } catch (const LimitTooShort&) {
    return false;
  }
  return trainer.state.step >= fewest;
}

// Unset if the fold is empty.
std::optional<Datasets> split_for(const Dataset& all, const Split& split) {
  Datasets data{all};
  data.validation = hold_out(data.training, split).data;
  return data.validation->scenes.empty() ? std::nullopt : std::optional(std::move(data));
}

// The places of rare classes are those in all labels, of which a fold has some scenes.
TrainingPlan plan_for(const Plan& whole_plan, const Dataset& training, int64_t number) {
  TrainingPlan plan = whole_plan;
  if (!plan.sampling.rare_classes.empty()) plan.sampling.rare_classes = find_rare_classes(training);
  plan.sampling.seed += number;
  return plan;
}

int64_t count_folds(const config::Config& config, const Dataset& all, uint64_t seed) {
  const std::optional<int64_t> given = config.find(option::kReviewFolds);
  for (int64_t folds = given.value_or(all.labelled_pixels() < kFewLabelledPixels ? 5 : 3); folds >= 2; --folds) {
    if (split_for(all, {.share = 1 / static_cast<double>(folds), .seed = seed, .folds = folds, .fold = folds - 1}))
      return folds;
    if (given) throw config.error(option::kReviewFolds, "there are too few labels for this many folds", "use fewer");
  }
  throw Error("there are too few labels to judge some by the others",
              "draw at least two features of each class, or give more labelled ground");
}

bool trains_new_unet(const config::Config& config) {
  return config.find(option::kNetworkName).value_or("unet") == "unet" && !config.find(option::kNetworkLayers) &&
         !config.find(option::kNetworkFile) && !config.find(option::kEncoder) && first_model_of(config).empty();
}

}  // namespace

config::Config for_quick_models(config::Config config) {
  config::OptionList kept = {&option::kSeed, &option::kAugmentations, &option::kPrecision,
                             &option::kDisableMixedPrecision};
  if (trains_new_unet(config))
    kept.insert(kept.end(), {&option::kNetworkParams, &option::kTileSize, &option::kBatchSize});
  for (const config::Schema::Entry& entry : config.schema().entries()) {
    const bool is_of_training =
        entry.key.starts_with("train.") || entry.key.starts_with("test.") || entry.option == &option::kTileSize;
    if (is_of_training && std::ranges::count(kept, entry.option) == 0) config.replace(*entry.option, {}, entry.section);
  }
  config.apply(option::kValidateFromTraining.key, false);
  if (const auto steps = config.find(option::kReviewSteps)) config.apply(option::kTotalSteps.key, *steps);
  return config;
}

Folds train_folds(const config::Config& config, const Preparation& prepared, Engine& engine,
                  std::chrono::steady_clock::time_point start) {
  const Dataset& all = prepared.data.training;
  const uint64_t seed = prepared.plan.sampling.seed;
  const int64_t count = count_folds(config, all, seed);
  const std::optional<double> limit = config.find(option::kReviewTimeLimit);
  log::note(fmt::format("Training {} quick models, each without one part of the labels [review.folds]", count));
  Folds folds;
  for (int64_t fold = 0; fold < count; ++fold) {
    std::optional<Datasets> data =
        split_for(all, {.share = 1 / static_cast<double>(count), .seed = seed, .folds = count, .fold = fold});
    if (!data) continue;
    weigh_features_alike(data->training, seed + fold);
    TrainingPlan plan = plan_for(prepared.plan, data->training, fold);
    const Trainer::Clock::time_point now = Trainer::Clock::now();
    std::optional<double> seconds;
    // A tenth is left for asking the models.
    if (limit)
      seconds = (0.9 * *limit - std::chrono::duration<double>(now - start).count()) / static_cast<double>(count - fold);
    Followers alone;
    Trainer trainer{engine, plan, *data, alone, kAlone, now};
    trainer.initialise();
    if (!train_fold(trainer, fmt::format("model {} of {}", fold + 1, count), seconds)) {
      const double step = trainer.elapsed() / static_cast<double>(trainer.state.step);
      throw LimitTooShort(limit.value(),
                          fmt::format("it leaves a model only {}, which is too few to judge labels by",
                                      count_of(trainer.state.step, "step")),
                          2 * (std::chrono::duration<double>(now - start).count() +
                               static_cast<double>(count * kFewestTimedSteps) * step));
    }
    trainer.conclude();
    folds.members.push_back({trainer.checked_model(trainer.step.weights()), std::move(data->validation.value()),
                             data->training.class_pixels});
    folds.steps.push_back(trainer.state.step);
  }
  return folds;
}

std::vector<fs::path> fold_runs_in(const fs::path& folder) {
  std::vector<fs::path> runs;
  while (!folder.empty() && is_folder(folder)) {
    fs::path run = folder / fmt::format("fold-{}", runs.size() + 1);
    if (!is_file(run / kRunRecordName)) break;
    runs.push_back(std::move(run));
  }
  return runs;
}

Folds reuse_folds(const std::vector<fs::path>& runs, const Dataset& all) {
  Folds folds;
  for (const fs::path& run : runs) {
    const std::optional<RunRecord> record = read_record(run);
    if (!record || record->status != RunStatus::finished) return {};
    const config::Config config = config::load_layers(config_schema(), {.files = {run / kRunConfigName}});
    // A model that it started from may have seen the labels.
    if (config.find(option::kFolds) != std::ssize(runs) || !record->first_model.empty()) return {};
    std::optional<Datasets> data = split_for(all, split_in(config));
    const auto is_as_recorded = [&](const DataSummary& now) {
      return std::ranges::count(record->data, now.fingerprint, &DataSummary::fingerprint) > 0;
    };
    if (!data || !std::ranges::all_of(summarise(*data), is_as_recorded)) return {};
    Model model = load_model(run);
    if (!model.output.targets.empty() || model.inputs != all.inputs || model.classes.size() != all.classes.size())
      return {};
    folds.members.push_back({std::move(model), std::move(data->validation.value()), data->training.class_pixels});
  }
  return folds;
}

}  // namespace delta::ml
