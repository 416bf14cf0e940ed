#include "ml/data/batch_loader.h"

#include <cmath>

#include "base/shared_work.h"
#include "delta/tensor/random.h"
#include "imagery/scenes/scene.h"
#include "ml/data/read_ahead.h"
#include "ml/splits/ground.h"

namespace delta::ml {
namespace {

using imagery::Size;

// One in use, one ready and one being read.
constexpr int kBatchesAhead = 3;
// Less work than this would not repay waking a thread.
constexpr int64_t kPixelsInTask = 1 << 13;

struct Scratch {
  imagery::Pixels pixels;
  imagery::Pixels outside;
  std::vector<float> clean;
  std::vector<int32_t> classes;
};

std::vector<BandSpread> spreads_of(const InputDescription& inputs) {
  std::vector<BandSpread> spreads;
  for (size_t index = 0; index < inputs.bands.size(); ++index) {
    const InputBand& band = inputs.bands[index];
    const auto mean = static_cast<float>(inputs.steps.empty() ? band.mean : band.mean_after_steps);
    const auto deviation = static_cast<float>(inputs.steps.empty() ? band.deviation : band.deviation_after_steps);
    const Standardisation last = standardisation_of(inputs, index);
    spreads.push_back({(mean - last.shift) * last.gain, deviation * last.gain});
  }
  return spreads;
}

}  // namespace

struct BatchLoader::State {
  State(const Dataset& data, const SamplingSettings& sampling, int64_t first_step, const BatchShare& own)
      : dataset(data),
        settings(sampling),
        sampler(data, sampling),
        spreads(spreads_of(data.inputs)),
        share(own),
        step(first_step),
        batches(kBatchesAhead, [this](Batch& batch) { return fill(batch); }) {}

  bool fill(Batch& batch) {
    const int64_t bands = std::ssize(dataset.inputs.bands);
    const Size tile = settings.tile_size;
    const Size output = settings.label_size();
    batch.step = step++;
    const int64_t samples = share.count;
    batch.samples.resize(samples);
    batch.images.resize(samples * tile.area() * bands);
    batch.labels.resize(samples * output.area());
    batch.targets.resize(dataset.task->has_classes ? 0 : batch.labels.size() * dataset.task->outputs(bands, 0));
    for (int index = 0; index < samples; ++index)
      batch.samples[index] = sampler.sample(batch.step, static_cast<int>(share.first) + index);
    // No sample depends on another, so the division may follow the threads.
    const int64_t tasks =
        std::min({samples, ceil_div(samples * tile.area(), kPixelsInTask), int64_t{sharing_threads()}});
    scratches.resize(tasks);
    share_out(tasks, [&](int64_t task) {
      for (int64_t index = samples * task / tasks; index < samples * (task + 1) / tasks; ++index)
        load(batch, index, scratches[task]);
    });
    return true;
  }

  void load(Batch& batch, int64_t index, Scratch& scratch) const {
    const int64_t bands = std::ssize(dataset.inputs.bands);
    const Size tile = settings.tile_size;
    const Size output = settings.label_size();
    const Sample& sample = batch.samples[index];
    const LabelledScene& scene = dataset.scenes[sample.scene];
    const SampleKey key{settings.seed, batch.step, static_cast<int>(share.first + index)};
    const imagery::Window window = with_margin(sample.window, sample.distortion.margin);
    scene.read_truth(window, scratch.classes);
    augment_labels(scratch.classes, window.size(), sample.orientation, sample.distortion, output,
                   &batch.labels[index * output.area()]);
    scene.image->read(window, scratch.pixels);
    find_fill(scene, sample, scratch.outside);
    const auto write_image = [&](std::span<float> values, RandomStream* noise, Size size, float* target) {
      preprocess(dataset.inputs, values, scratch.pixels.valid,
                 {static_cast<float>(sample.distortion.brightness), noise});
      vary_color(values, scratch.pixels.valid, spreads, sample.distortion.color_strength, key);
      augment_image(values, window.size(), scratch.outside.values, sample.orientation, sample.distortion, size, target);
    };
    if (const Units* units = dataset.task->units()) {
      scene.read_targets(*dataset.task, window, scratch.clean);
      for (float& value : scratch.clean) value = std::isnan(value) ? 0 : units->standardised(value);
      augment_values(scratch.clean, window.size(), sample.orientation, sample.distortion, output,
                     &batch.targets[index * output.area()]);
    } else if (!batch.targets.empty()) {
      scratch.clean = scratch.pixels.values;
      write_image(scratch.clean, nullptr, output, &batch.targets[index * output.area() * bands]);
    }
    RandomStream noise(settings.seed, batch.step, share.first + index, "noise");
    float* image = &batch.images[index * tile.area() * bands];
    write_image(scratch.pixels.values, &noise, tile, image);
    mask_patches(image, tile, spreads, settings.masking, key);
  }

  // What a turn or shift brings in from beyond the tile is what lies beyond the scene.
  void find_fill(const LabelledScene& scene, const Sample& sample, imagery::Pixels& outside) const {
    outside.values.resize(dataset.inputs.bands.size());
    if (!sample.distortion.moves_pixels()) return;
    scene.image->read({-1, -1, 1, 1}, outside);
    preprocess(dataset.inputs, outside.values, outside.valid);
  }

  const Dataset& dataset;
  SamplingSettings settings;
  Sampler sampler;
  std::vector<BandSpread> spreads;
  BatchShare share;
  int64_t step;
  std::vector<Scratch> scratches;  // one for each task
  ReadAhead<Batch> batches;        // last, as its thread uses all the others
};

BatchLoader::BatchLoader(const Dataset& dataset, const SamplingSettings& settings, int64_t first_step,
                         std::optional<BatchShare> share)
    : state_(std::make_unique<State>(dataset, settings, first_step,
                                     share.value_or(BatchShare::of(settings.batch_size, 0, 1)))) {}

BatchLoader::~BatchLoader() = default;

const Batch& BatchLoader::next() { return *state_->batches.next(); }

const Batch* BatchLoader::upcoming() { return state_->batches.upcoming(); }

}  // namespace delta::ml
