#include "workflows/inspection/target_batch.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/interrupt.h"
#include "base/rounding.h"
#include "delta/tensor/random.h"
#include "delta/vm/listing.h"
#include "ml/data/batch_description.h"

namespace delta::ml {
namespace {

constexpr int kDrawsForEachTile = 200;

Batch unlabelled_batch(const Dataset& dataset, const SamplingSettings& settings, int64_t step) {
  Batch batch{.step = step};
  for (UnlabelledTile& tile : pick_unlabelled_tiles(dataset, settings, step)) {
    preprocess(dataset.inputs, tile.pixels.values, tile.pixels.valid);
    batch.samples.push_back({tile.scene, tile.pixels.window});
    batch.images.insert(batch.images.end(), tile.pixels.values.begin(), tile.pixels.values.end());
  }
  return batch;
}

}  // namespace

std::vector<UnlabelledTile> pick_unlabelled_tiles(const Dataset& dataset, const SamplingSettings& settings,
                                                  int64_t step) {
  RandomStream random(settings.seed, step, 0, "unlabelled tiles");
  // Tiles at the border are moved inside the scene, as in training.
  const auto draw_start = [&](int64_t scene, int64_t tile) {
    const int64_t cell = random.below(ceil_div(scene, tile));
    return std::max<int64_t>(std::min(cell * tile, scene - tile), 0);
  };
  std::set<std::tuple<size_t, int64_t, int64_t>> drawn;
  std::vector<UnlabelledTile> tiles;
  for (int draw = 0; draw < kDrawsForEachTile * settings.batch_size && std::ssize(tiles) < settings.batch_size;
       ++draw) {
    throw_if_interrupted();
    UnlabelledTile tile{static_cast<size_t>(random.below(std::ssize(dataset.scenes)))};
    const imagery::Scene& scene = *dataset.scenes[tile.scene].image;
    const imagery::Size size = settings.tile_size;
    const imagery::Window window{draw_start(scene.size().rows, size.rows),
                                 draw_start(scene.size().columns, size.columns), size.rows, size.columns};
    if (!drawn.emplace(tile.scene, window.row, window.column).second || scene.surely_invalid(window)) continue;
    scene.read(window, tile.pixels);
    if (std::ranges::find(tile.pixels.valid, 1) != tile.pixels.valid.end()) tiles.push_back(std::move(tile));
  }
  if (tiles.empty()) {
    throw Error(fmt::format("no valid pixel was found in {} tiles of the images", drawn.size()),
                "check their nodata value, or draw others with --batch");
  }
  return tiles;
}

Batch read_batch(const Subject& subject, Target target, int64_t step) {
  SamplingSettings settings = subject.plan.sampling;
  if (target == Target::evaluate) return unlabelled_batch(subject.data, settings, step);
  if (target != Target::train) {
    settings.augmentations = {};
    settings.max_tile_offset = 0;
    settings.rare_classes.clear();
  }
  return BatchLoader(subject.data, settings, step).next();
}

Assembly assemble(const Subject& subject, Engine& engine, Target target, const Batch& batch) {
  const Plan& plan = subject.plan;
  const Shape images = Shape::image(std::ssize(batch.samples), plan.images.extent(), plan.images.channels());
  const Shape output = Shape::image(images.batch(), plan.shape.output, plan.shape.output_channels);
  const auto samples = [&] { return describe_samples(batch, subject.data); };
  if (target == Target::train) {
    TrainingStep step(engine, plan.recipe, images, plan.sampling.seed);
    step.initialise();
    return {describe_program(step.program()), output,
            step.run({batch.images, {batch.labels, batch.targets}, batch.step}, samples)};
  }
  const std::shared_ptr<TapeMachine> machine =
      engine.load(inference_graph(plan.recipe.network, images, plan.recipe.objective.task->units() == nullptr));
  store_weights(initial_weights(plan.recipe.network, plan.shape.weights, plan.sampling.seed), engine);
  machine->let(kImagesInput, TensorView::of(images, batch.images.data()));
  engine.run(*machine, [&] { return fmt::format("batch {}{}", batch.step + 1, samples()); });
  return {describe_program(machine->program()), machine->output(kProbabilitiesOutput).shape()};
}

}  // namespace delta::ml
