// Rules for the network's layers, and for the tiles or chunks that it is trained on.
#include <fmt/core.h>

#include <algorithm>

#include "config/expressions/scope.h"
#include "ml/architectures/encoders.h"
#include "ml/losses/targets.h"
#include "ml/networks/layer_kind.h"
#include "ml/options/data_options.h"
#include "ml/planning/rule.h"

namespace delta::ml {
namespace {

constexpr Extent kPlannedTile{128, 128};
constexpr int64_t kLargestPlannedBatch = 128;
constexpr int64_t kPlannedChunks = 128;
constexpr double kPlannedMaskedShare = 0.5;

Extent extent_of(const std::array<int64_t, 2>& pair) { return {pair[0], pair[1]}; }
imagery::Size size_of(Extent extent) { return {extent.rows, extent.columns}; }

// A mapped or a binary loss decides the number of outputs itself, so --init leaves the last layer as it is.
bool loss_decides_outputs(const Draft& draft) {
  const size_t classes = draft.survey.training.classes.size();
  const Loss loss = read_loss(draft.config.get(option::kLoss));
  return classes > 0 && (!loss.mapping.is_null() || (classes == 2 && !chooses_between_outputs(loss)));
}

bool has_skip_connections(const Network& network) {
  return std::ranges::any_of(network.layers, [](const Layer& layer) { return layer.kind->name == "Concatenate"; });
}

Extent fitted_tile(const Draft& draft, const Network& network) {
  const Extent usual =
      draft.plan.preferred_tile.value_or(draft.uses_recipe() ? kPlannedTile : draft.request.defaults.tile);
  Extent wanted = draft.survey.training.scenes.empty() ? usual : Extent();
  for (const LabelledScene& scene : draft.survey.training.scenes)
    wanted = max(wanted, min(usual, Extent{scene.size.rows, scene.size.columns}));
  const Extent tile = fitting_tile(network, draft.bands(), wanted);
  const Extent output = measure_network(network, draft.bands(), tile).output;
  if (fits_in(tile, output * 2)) return tile;
  // An unpadded network that keeps less than half of a tile's side would mostly compute margins.
  return fitting_tile(network, draft.bands(), wanted + tile - output);
}

bool skips_augmentations(const Draft& draft) {
  return !draft.survey.training.task->uses_labels && !draft.uses_recipe();
}

}  // namespace

void plan_network(Draft& draft) {
  const StartingPoint& start = draft.request.start;
  const Task& task = *draft.survey.training.task;
  NetworkSource& source = draft.plan.source;
  const int64_t outputs = task.outputs(draft.bands(), std::ssize(draft.survey.training.classes));
  if (start.kind == StartingPoint::Kind::fine_tuning) {
    source.layers = config::with_expressions_escaped(
        loss_decides_outputs(draft) ? layers_as_config(start.model->network) : with_outputs(*start.model, outputs));
  }
  draft.plan.recipe.network = task.with_head(make_network(source, draft.bands(), outputs), draft.uses_recipe());
  if (!task.uses_labels && source.built_in && draft.uses_recipe() && has_skip_connections(draft.plan.recipe.network))
    draft.suggest(option::kMaskedShare, kPlannedMaskedShare,
                  "a U-Net that saw all of its input would learn to copy it");

  // A resumed run keeps its layers as they were written, so that its config still repeats it from the first step.
  std::optional<config::Value> layers = start.is_checkpoint() ? unrolled_layers(draft.request.network) : std::nullopt;
  if (!layers) layers = unrolled_layers(source);
  draft.impose(plain_layers(draft.config, layers ? *layers : unrolled_layers(source, draft.bands(), outputs)));
}

void plan_tile(Draft& draft) {
  const Network& network = draft.plan.recipe.network;
  const std::optional<Extent> chunk = chunk_size(network);
  if (!chunk) {
    draft.remark_no_effect(option::kStride, "the network's input has no fixed size");
    if (draft.config.find(option::kTileSize)) return;
    const Extent tile = fitted_tile(draft, network);
    return draft.suggest(option::kTileSize, config::Value::list({tile.rows, tile.columns}),
                         "it suits the network, and fits the largest scene");
  }
  if (chunk->rows != chunk->columns) {
    throw network.layers.front().location.error(
        "chunks must be square, but the network's input is " + to_string(*chunk),
        "give it equal rows and columns, or the shape [~, ~, num_bands]");
  }
  draft.remark_no_effect(option::kTileSize, "the network takes chunks of a fixed size");
  if (extent_of(draft.config.get(option::kTileOverlap)) != Extent())
    draft.remark_no_effect(option::kTileOverlap, "train.stride spaces the chunks");
}

// Joins the network to its loss, and gives it the batch that suits it, whatever the data and the memory.
void plan_step(Draft& draft) {
  Plan& plan = draft.plan;
  const Dataset& training = draft.survey.training;
  const std::optional<Extent> chunk = chunk_size(plan.recipe.network);
  const Extent tile = chunk ? *chunk : extent_of(draft.config.get(option::kTileSize));
  plan.shape = measure_network(plan.recipe.network, draft.bands(), tile);
  plan.recipe = read_recipe(draft.config, std::move(plan.recipe.network), plan.shape, draft.bands(), training.classes,
                            training.task);
  if (const auto note = mapping_note(plan.recipe.loss, training.classes)) draft.remark(*note);
  for (const Metric& metric : plan.recipe.metrics) {
    if (!metric.note.empty()) draft.remark(metric.note);
  }
  plan.callbacks = read_callbacks(draft.config.value(option::kCallbacks));
  const int64_t tiles = std::clamp(plan.batch_pixels / tile.area(), kSmallestPlannedBatch, kLargestPlannedBatch);
  const int64_t batch = draft.config.find(option::kBatchSize).value_or(chunk ? kPlannedChunks : tiles);
  plan.images = Shape::image(batch, tile, draft.bands());
}

void plan_sampling(Draft& draft) {
  Plan& plan = draft.plan;
  const config::Config& config = draft.config;
  const Extent tile = plan.images.extent();
  const bool takes_chunks = chunk_size(plan.recipe.network).has_value();
  if (takes_chunks) {
    const Extent stride = draft.uses_recipe() ? plan.shape.output : Extent{1, 1};
    draft.suggest(option::kStride, config::Value::list({stride.rows, stride.columns}), "each pixel is then a target");
  }
  if (draft.uses_recipe())
    draft.suggest(option::kMaxTileOffset, std::max(tile.rows, tile.columns), "tile borders then move in each epoch");
  if (skips_augmentations(draft) && !names_of(config.get(option::kAugmentations)).empty()) {
    draft.remark_no_effect(option::kAugmentations, draft.request.defaults.program +
                                                       " skips them for autoencoders; 'train.plan: true' applies them");
  }
  const Extent overlap = takes_chunks ? Extent() : extent_of(config.get(option::kTileOverlap));
  if (overlap.rows >= plan.shape.output.rows || overlap.columns >= plan.shape.output.columns) {
    throw config.error(option::kTileOverlap,
                       fmt::format("train.tile_overlap is {}, but must be less than a tile's output, {}",
                                   to_string(overlap), to_string(plan.shape.output)),
                       "lower it, or raise io.tile_size");
  }
  plan.sampling = {.tile_size = size_of(tile),
                   .output_size = size_of(plan.shape.output),
                   .batch_size = static_cast<int>(plan.images.batch()),
                   .tile_overlap = size_of(overlap),
                   .step = takes_chunks ? std::optional(size_of(extent_of(config.get(option::kStride)))) : std::nullopt,
                   .max_tile_offset = config.get(option::kMaxTileOffset),
                   .augmentations = skips_augmentations(draft) ? Augmentations() : config.get(option::kAugmentations),
                   .seed = static_cast<uint64_t>(config.get(option::kSeed)),
                   .masking = {draft.survey.training.task->uses_labels ? 0 : config.get(option::kMaskedShare),
                               config.get(option::kMaskedPatchSize)},
                   .interleaved_blocks = config.get(option::kInterleavedBlocks)};
}

int64_t count_samples(const Draft& draft) {
  SamplingSettings singly = draft.plan.sampling;
  singly.batch_size = 1;
  return Sampler(draft.survey.training, singly).steps_per_epoch();
}

Decisions plain_layers(const config::Config& config, const config::Value& layers) {
  const std::string reason = "a saved config must not depend on a network's file, or on what a later version builds in";
  Decisions decisions = {{&option::kNetworkLayers, layers, reason},
                         {&option::kNetworkParams, {}, reason},
                         {&option::kTemplates, {}, reason}};
  if (config.find(option::kEncoder)) decisions.push_back({&option::kAdaptBands, {}, reason});
  return decisions;
}

}  // namespace delta::ml
