#include "ml/planning/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/rounding.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "cluster/jobs/job_options.h"
#include "ml/model/model.h"
#include "ml/networks/last_activation.h"
#include "ml/networks/layer_kind.h"
#include "ml/options/data_options.h"
#include "ml/planning/optimizer_plan.h"
#include "ml/planning/step_memory.h"
#include "ml/training/calibration.h"

namespace delta::ml {
namespace {

using config::Config;

// docs/plan.md gives the reason for each of these.
constexpr Extent kPlannedTile{128, 128};
constexpr int64_t kPlannedBatch = 8;
constexpr int64_t kLargestPlannedBatch = 128;
constexpr int64_t kPlannedChunks = 128;
constexpr double kPlannedRareShare = 0.25;
constexpr double kPlannedMaskedShare = 0.5;
constexpr int64_t kPlannedEpochs = 30;
constexpr int64_t kFewestPlannedSteps = 500;
constexpr int64_t kMostPlannedSteps = 10'000;
constexpr double kValidationShareOfTime = 0.05;
// A forward pass is a third of a step; reading and halos add a little.
constexpr double kScoringCostPerPixel = 0.4;

// NASA DELTA's defaults.
constexpr Extent kNasaTile{256, 1024};
constexpr int64_t kNasaBatch = 500;
constexpr int64_t kNasaEpochs = 5;

Extent extent_of(const std::array<int64_t, 2>& pair) { return {pair[0], pair[1]}; }
imagery::Size size_of(Extent extent) { return {extent.rows, extent.columns}; }

void say_no_effect(const Config& config, const config::AnyOption& option, const char* reason) {
  if (config.is_set_by_user(option))
    log::note(fmt::format("{} has no effect on training, since {}", option.key, reason));
}

void fit_tile(Config& config, const Network& network, const DataOutline& data) {
  if (config.find(option::kTileSize)) return;
  const Extent usual = data.tile.value_or(config.get(option::kPlan) ? kPlannedTile : kNasaTile);
  const Extent largest = data.largest_scene.value_or(usual);
  const Extent wanted{std::min(usual.rows, largest.rows), std::min(usual.columns, largest.columns)};
  const int64_t bands = data.bands;
  Extent tile = fitting_tile(network, bands, wanted);
  // An unpadded network that keeps less than half of a tile's side would mostly compute margins.
  const Extent output = measure_network(network, bands, tile).output;
  if (2 * output.rows < tile.rows || 2 * output.columns < tile.columns) {
    const Extent margin{tile.rows - output.rows, tile.columns - output.columns};
    tile = fitting_tile(network, bands, {wanted.rows + margin.rows, wanted.columns + margin.columns});
  }
  config.plan(option::kTileSize, config::Value::list({tile.rows, tile.columns}));
}

Extent choose_tile(Config& config, const Network& network, const DataOutline& data) {
  const std::optional<Extent> chunk = chunk_size(network);
  if (!chunk) {
    say_no_effect(config, option::kStride, "the network's input has no fixed size");
    fit_tile(config, network, data);
    return extent_of(config.get(option::kTileSize));
  }
  if (chunk->rows != chunk->columns) {
    throw network.layers.front().location.error(
        "chunks must be square, but the network's input is " + to_string(*chunk),
        "give it equal rows and columns, or the shape [~, ~, num_bands]");
  }
  say_no_effect(config, option::kTileSize, "the network takes chunks of a fixed size");
  if (config.get(option::kTileOverlap) != std::array<int64_t, 2>{}) {
    say_no_effect(config, option::kTileOverlap, "train.stride spaces the chunks");
  }
  return *chunk;
}

// Such a network has no narrow middle, and would only learn to copy what it is shown.
bool is_joined_across(const Network& network) {
  return std::ranges::any_of(network.layers, [](const Layer& layer) { return layer.kind->name == "Concatenate"; });
}

// As NASA DELTA does.
bool skips_augmentations(const Config& config) {
  return config.get(option::kAutoencoder) && !config.get(option::kPlan);
}

SamplingSettings sampling_settings(const Config& config, const Plan& plan) {
  const NetworkShape& shape = plan.shape;
  const bool takes_chunks = chunk_size(plan.recipe.network).has_value();
  const Extent overlap = takes_chunks ? Extent() : extent_of(config.get(option::kTileOverlap));
  if (overlap.rows >= shape.output.rows || overlap.columns >= shape.output.columns) {
    throw config.error(option::kTileOverlap,
                       fmt::format("train.tile_overlap is {}, but must be less than a tile's output, {}",
                                   to_string(overlap), to_string(shape.output)),
                       "lower it, or raise io.tile_size");
  }
  return {.tile_size = size_of(plan.images.extent()),
          .output_size = size_of(shape.output),
          .batch_size = 1,
          .tile_overlap = size_of(overlap),
          .step = takes_chunks ? std::optional(size_of(extent_of(config.get(option::kStride)))) : std::nullopt,
          .max_tile_offset = config.get(option::kMaxTileOffset),
          .augmentations = skips_augmentations(config) ? Augmentations() : config.get(option::kAugmentations),
          .seed = static_cast<uint64_t>(config.get(option::kSeed)),
          .masking = {config.get(option::kAutoencoder) ? config.get(option::kMaskedShare) : 0,
                      config.get(option::kMaskedPatchSize)}};
}

void size_batches(const Config& config, Plan& plan, Extent tile, int64_t bands) {
  plan.images = Shape::image(config.find(option::kBatchSize).value_or(plan.usual_batch), tile, bands);
  plan.sampling = sampling_settings(config, plan);
  plan.sampling.batch_size = static_cast<int>(plan.images.batch());
}

void fit_batch(Config& config, const Plan& plan, const Dataset& training, Engine& engine) {
  const int64_t members = engine.team() != nullptr ? engine.team()->size() : 1;
  if (const auto batch = config.find(option::kBatchSize)) return warn_of_idle_members(engine, *batch);
  // Half is left for the image cache, for validation and for other programs.
  const auto fitting = [&](int64_t batch) {
    const Shape images = Shape::image(batch, plan.images.extent(), plan.images.channels());
    return largest_batch(engine, fully_released(plan.recipe, plan.callbacks), images,
                         std::min(available_memory() / 2, memory_for_steps()));
  };
  const int64_t tiles = Sampler(training, sampling_settings(config, plan)).steps_per_epoch();
  const int64_t usual =
      plan.sampling.step ? plan.usual_batch : std::min(plan.usual_batch, std::max(tiles, kPlannedBatch));
  const bool as_nasa = !config.get(option::kPlan) && tiles >= kNasaBatch && fitting(kNasaBatch) == kNasaBatch;
  config.plan(option::kBatchSize, as_nasa ? kNasaBatch : std::max<int64_t>(fitting(std::max(usual, members)), 1));
}

void fit_rare_classes(Config& config, Plan& plan, const Dataset& training) {
  // Where a sample is a few pixels, the share would be the classes' own, and the map would hold far too much of them.
  const bool is_planned = config.get(option::kPlan) && !plan.sampling.step;
  if (config.is_set_by_user(option::kRareShare) ? config.get(option::kRareShare) == 0 : !is_planned) return;
  plan.sampling.rare_classes = find_rare_classes(training);
  if (plan.sampling.rare_classes.empty()) return say_no_effect(config, option::kRareShare, "no class is rare");
  config.plan(option::kRareShare, kPlannedRareShare);
  plan.sampling.rare_share = config.get(option::kRareShare);
}

void fit_length(Config& config, Plan& plan, const Dataset& training) {
  if (config.find(option::kStepsPerEpoch) == 0) {
    plan.steps_per_epoch = 1;
    plan.total_steps = 0;
    return;
  }
  const int64_t steps_per_pass = Sampler(training, plan.sampling).steps_per_epoch();
  plan.steps_per_epoch = config.find(option::kStepsPerEpoch).value_or(steps_per_pass);
  if (plan.decays_strongly) strengthen_decay(config, plan, steps_per_pass);
  plan.time_limit = config.find(option::kTimeLimit);
  if (!plan.time_limit && !config.get(option::kPlan)) config.plan(option::kEpochs, kNasaEpochs);
  if (!plan.time_limit && config.get(option::kPlan)) {
    const int64_t steps = std::clamp(kPlannedEpochs * plan.steps_per_epoch, kFewestPlannedSteps, kMostPlannedSteps);
    config.plan(option::kEpochs, ceil_div(steps, plan.steps_per_epoch));
  }
  plan.total_steps = config.find(option::kTotalSteps);
  if (const auto epochs = config.find(option::kEpochs)) plan.total_steps = *epochs * plan.steps_per_epoch;
  if (plan.total_steps) plan_warmup(config, plan, *plan.total_steps);
}

// It is raised to whole epochs, unless the user has set it.
void keep_validations_apart(Config& config, int64_t steps_per_epoch) {
  constexpr int64_t kLongerThanAnyRun = 1'000'000'000'000;
  const std::optional<int64_t> given = config.find(option::kLeastValidationSteps);
  const int64_t least = given == 0 ? kLongerThanAnyRun : given.value_or(1);
  if (config.get(option::kValidateEverySteps) >= least) return;
  if (config.is_set_by_user(option::kValidateEverySteps)) {
    throw config.error(option::kLeastValidationSteps,
                       "train.validation.every_steps validates more often than train.validation.min_steps allows",
                       "remove one of them");
  }
  config.plan(option::kValidateEverySteps, round_up(least, steps_per_epoch));
}

void fit_validation(Config& config, Plan& plan, const Dataset* validation) {
  if (validation != nullptr) {
    const auto steps = static_cast<int64_t>(std::ceil(scoring_cost(plan, *validation) / kValidationShareOfTime));
    const bool each_epoch = !config.get(option::kPlan) || reads_validation(plan.callbacks);
    config.plan(option::kValidateEverySteps,
                round_up(each_epoch ? 1 : std::max<int64_t>(steps, 1), plan.steps_per_epoch));
    keep_validations_apart(config, plan.steps_per_epoch);
    plan.validate_every = config.get(option::kValidateEverySteps);
  } else if (plan.total_steps == 0) {
    throw config.error(option::kStepsPerEpoch,
                       "train.steps is 0, which only validates, but there is no validation data",
                       "name some in train.validation");
  } else if (config.get(option::kKeep) == Keep::best) {
    throw config.error(option::kKeep, "train.keep is 'best', but there is no validation data to judge by",
                       "name some in train.validation, or keep 'last'");
  }
  if (validation == nullptr) say_no_effect(config, option::kLeastValidationSteps, "there is no validation data");
  // A held-out tenth is too little to choose by: its best score is mostly luck.
  if (config.get(option::kPlan)) config.plan(option::kKeep, names_data(config, kValidationData) ? "best" : "average");
  plan.keep = config.get(option::kKeep);
}

void fit_calibration(Config& config, const Plan& plan, bool has_validation) {
  const bool is_possible = can_calibrate({.network = plan.recipe.network, .output = output_of(plan.recipe)});
  if (is_possible && has_validation) {
    if (config.get(option::kPlan) && plan.total_steps != 0) config.plan(option::kCalibrate, true);
  } else if (config.get(option::kCalibrate)) {
    throw config.error(option::kCalibrate,
                       is_possible
                           ? "calibration needs validation data, and there is none"
                           : "only a softmax over classes, after a convolution or a dense layer, can be calibrated",
                       "remove train.calibrate");
  }
}

}  // namespace

void plan_recipe(Config& config, const NetworkSource& source) {
  config.plan(option::kPlan, source.built_in);
  using config::Value;
  const TaskPtr task = choose_task(config);
  const bool reconstructs = !task->uses_labels;
  const bool has_classes = task->has_classes;
  if (config.get(option::kPlan)) {
    config.plan(option::kPreprocess, Value::list({"standardize"}));
    config.plan(option::kLoss, Value::list({"cross_entropy", "soft_dice"}));
    plan_optimizer(config, source);
  } else if (has_classes) {
    config.plan(option::kMetrics, Value::list({"sparse_categorical_accuracy"}));
  }
  if (!reconstructs && config.get(option::kMaskedShare) > 0)
    say_no_effect(config, option::kMaskedShare, "only an autoencoder is masked");
  if (!has_classes) config.plan(option::kLoss, "mean_squared_error");
  if (unrolled_layers(source)) make_network(source, 1, 2);
  read_loss(config.get(option::kLoss));
  read_optimizer(config.get(option::kOptimizer));
  check_metrics(config.value(option::kMetrics));
  read_callbacks(config.value(option::kCallbacks));
}

DataOutline outline_of(const Dataset& dataset) {
  Extent largest;
  for (const LabelledScene& scene : dataset.scenes) {
    largest = {std::max(largest.rows, scene.size.rows), std::max(largest.columns, scene.size.columns)};
  }
  return {std::ssize(dataset.inputs.bands), dataset.classes, largest, dataset.task};
}

Plan fit_network(Config& config, const NetworkSource& source, const DataOutline& data) {
  const int64_t classes = data.task->outputs(data.bands, std::ssize(data.classes));
  Network network = data.task->with_head(make_network(source, data.bands, classes), config.get(option::kPlan));
  if (source.built_in && config.get(option::kAutoencoder) && config.get(option::kPlan) && is_joined_across(network))
    config.plan(option::kMaskedShare, kPlannedMaskedShare);
  // The saved config must not depend on a network's file, or on what a later version builds in.
  record_layers(config, unrolled_layers(source).value_or(unrolled_layers(source, data.bands, classes)));

  const Extent tile = choose_tile(config, network, data);
  const NetworkShape shape = measure_network(network, data.bands, tile);
  Plan plan{{read_recipe(config, std::move(network), shape, data.bands, data.classes, data.task),
             read_callbacks(config.value(option::kCallbacks)), shape}};
  if (chunk_size(plan.recipe.network)) {
    const Extent stride = config.get(option::kPlan) ? plan.shape.output : Extent{1, 1};
    config.plan(option::kStride, config::Value::list({stride.rows, stride.columns}));
  }
  if (config.get(option::kPlan)) config.plan(option::kMaxTileOffset, std::max(tile.rows, tile.columns));
  if (skips_augmentations(config) && !names_of(config.get(option::kAugmentations)).empty()) {
    say_no_effect(config, option::kAugmentations,
                  "NASA DELTA skips them for autoencoders; 'train.plan: true' applies them");
  }
  plan.usual_batch = chunk_size(plan.recipe.network)
                         ? kPlannedChunks
                         : std::clamp(data.batch_pixels / tile.area(), kPlannedBatch, kLargestPlannedBatch);
  plan.decays_strongly = data.invites_memorising;
  size_batches(config, plan, tile, data.bands);
  return plan;
}

void complete_plan(Config& config, Plan& plan, const Dataset& training, const Dataset* validation, Engine& engine) {
  if (!training.classes.empty()) config.plan(option::kClasses, classes_as_config(training.classes));
  fit_batch(config, plan, training, engine);
  size_batches(config, plan, plan.images.extent(), plan.images.channels());
  fit_rare_classes(config, plan, training);
  fit_length(config, plan, training);
  fit_validation(config, plan, validation);
  fit_calibration(config, plan, validation != nullptr);
  fit_callbacks(plan.callbacks, figure_columns(plan.recipe), validation != nullptr);
}

void record_total_steps(Config& config, TrainingPlan& plan, int64_t total_steps) {
  plan.total_steps = std::min(total_steps, plan.total_steps.value_or(total_steps));
  plan.time_limit.reset();
  config.replace(option::kTotalSteps, *plan.total_steps);
  config.replace(option::kTimeLimit, {});
}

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

}  // namespace delta::ml
