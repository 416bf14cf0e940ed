#include "workflows/inspection/batch_preview.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/rounding.h"
#include "cluster/ranks/devices.h"
#include "delta/tensor/random.h"
#include "delta/vm/listing.h"
#include "imagery/scenes/scene.h"
#include "ml/data/batch_description.h"
#include "ml/planning/step_memory.h"

namespace delta::ml {
namespace {

constexpr int kDrawsForEachTile = 200;

// Up to a batch of tiles that hold a valid pixel, drawn at random.
Batch unlabelled_batch(const Dataset& dataset, const SamplingSettings& settings, int64_t step) {
  RandomStream random(settings.seed, step, 0, "unlabelled tiles");
  // Tiles at the border are moved inside the scene, as in training.
  const auto draw_start = [&](int64_t scene, int64_t tile) {
    const int64_t cell = random.below(ceil_div(scene, tile));
    return std::max<int64_t>(std::min(cell * tile, scene - tile), 0);
  };
  std::set<std::tuple<size_t, int64_t, int64_t>> drawn;
  Batch batch{.step = step};
  imagery::Pixels pixels;
  for (int draw = 0; draw < kDrawsForEachTile * settings.batch_size && std::ssize(batch.samples) < settings.batch_size;
       ++draw) {
    throw_if_interrupted();
    const auto index = static_cast<size_t>(random.below(std::ssize(dataset.scenes)));
    const imagery::Scene& scene = *dataset.scenes[index].image;
    const imagery::Size size = settings.tile_size;
    const imagery::Window window{draw_start(scene.size().rows, size.rows),
                                 draw_start(scene.size().columns, size.columns), size.rows, size.columns};
    if (!drawn.emplace(index, window.row, window.column).second || scene.surely_invalid(window)) continue;
    scene.read(window, pixels);
    if (std::ranges::count(pixels.valid, 1) == 0) continue;
    preprocess(dataset.inputs, pixels.values, pixels.valid);
    batch.samples.push_back({index, window});
    batch.images.insert(batch.images.end(), pixels.values.begin(), pixels.values.end());
  }
  if (batch.samples.empty()) {
    throw Error(fmt::format("no valid pixel was found in {} tiles of the images", drawn.size()),
                "check their nodata value, or draw others with --batch");
  }
  return batch;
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

Assembly assemble(const BatchPreview& preview, Engine& engine) {
  const Plan& plan = preview.subject.plan;
  const Batch& batch = preview.batch;
  const Shape images = preview.images();
  const Shape output = Shape::image(images.batch(), plan.shape.output, plan.shape.output_channels);
  const auto samples = [&] { return describe_samples(batch, preview.subject.data); };
  if (preview.request.target == Target::train) {
    TrainingStep step(engine, plan.recipe, images, plan.sampling.seed);
    step.initialise();
    return {describe_program(step.program()), output,
            step.run({batch.images, {batch.labels, batch.targets}, batch.step}, samples)};
  }
  const std::shared_ptr<TapeMachine> machine = engine.load(mapping_graph(plan, images));
  store_weights(initial_weights(plan.recipe.network, plan.shape.weights, plan.sampling.seed), engine);
  machine->let(kImagesInput, TensorView::of(images, batch.images.data()));
  engine.run(*machine, [&] { return fmt::format("batch {}{}", batch.step + 1, samples()); });
  return {describe_program(machine->program()), machine->output(kProbabilitiesOutput).shape()};
}

}  // namespace

BatchPreview preview_batch(const config::Config& config, const BatchPreviewRequest& request) {
  Engine engine = make_engine(config);
  BatchPreview preview{request, open_subject(config, engine, request.target)};
  check_batch_fits(engine, preview.subject.plan.recipe, preview.subject.plan.images);
  const ShownBands bands = choose_shown_bands(preview.subject.data.inputs, request.shown_bands);
  preview.batch = read_batch(preview.subject, request.target, request.step);
  if (std::ssize(preview.batch.samples) > kMostSamplesOnSheet)
    log::note(fmt::format("The sheet shows the first {} samples", kMostSamplesOnSheet));
  write_png(request.sheet, draw_contact_sheet(preview, bands));
  if (request.assembles) preview.assembly = assemble(preview, engine);
  return preview;
}

}  // namespace delta::ml
