#include "ml/data/batch_loader.h"

#include <algorithm>
#include <cmath>

#include "base/shared_work.h"

namespace delta::ml {
namespace {

// One in use, one ready and one being read.
constexpr int kBatchesAhead = 3;
// Less work than this would not repay waking a thread.
constexpr int64_t kPixelsInTask = 1 << 13;

}  // namespace

BatchLoader::BatchLoader(const Dataset& dataset, const SamplingSettings& settings, int64_t first_step,
                         std::optional<BatchShare> share)
    : dataset_(dataset),
      settings_(settings),
      sampler_(dataset, settings),
      spreads_(spreads_of(dataset.inputs)),
      share_(share.value_or(BatchShare::of(settings.batch_size, 0, 1))),
      step_(first_step),
      batches_(kBatchesAhead, [this](Batch& batch) { return fill(batch); }) {}

bool BatchLoader::fill(Batch& batch) {
  const int64_t bands = std::ssize(dataset_.inputs.bands);
  const int64_t samples = share_.count;
  const int64_t pixels = samples * settings_.tile_size.area();
  batch.step = step_++;
  batch.samples.resize(samples);
  batch.images.resize(pixels * bands);
  batch.labels.resize(samples * settings_.label_size().area());
  batch.targets.resize(dataset_.task->has_classes ? 0 : batch.labels.size() * dataset_.task->outputs(bands, 0));
  for (int index = 0; index < samples; ++index)
    batch.samples[index] = sampler_.sample(batch.step, static_cast<int>(share_.first) + index);
  // No sample depends on another, so the division may follow the threads.
  const int64_t tasks = std::min({samples, ceil_div(pixels, kPixelsInTask), int64_t{sharing_threads()}});
  scratches_.resize(tasks);
  share_out(tasks, [&](int64_t task) {
    for (int64_t index = samples * task / tasks; index < samples * (task + 1) / tasks; ++index)
      load(batch, index, scratches_[task]);
  });
  return true;
}

void BatchLoader::load(Batch& batch, int64_t index, Scratch& scratch) const {
  const int64_t bands = std::ssize(dataset_.inputs.bands);
  const imagery::Size output = settings_.label_size();
  const Sample& sample = batch.samples[index];
  const Distortion& distortion = sample.distortion;
  const LabelledScene& scene = dataset_.scenes[sample.scene];
  const SampleKey key{settings_.seed, batch.step, static_cast<int>(share_.first + index)};
  const imagery::Window window = with_margin(sample.window, distortion.margin);
  scene.read_truth(window, scratch.classes);
  augment_labels(scratch.classes, window.size(), sample.orientation, distortion, output,
                 &batch.labels[index * output.area()]);
  scene.image->read(window, scratch.pixels);
  scratch.outside.values.resize(bands);
  if (distortion.moves_pixels()) {
    // What a turn or shift brings in from beyond the tile is what lies beyond the scene.
    scene.image->read({-1, -1, 1, 1}, scratch.outside);
    preprocess(dataset_.inputs, scratch.outside.values, scratch.outside.valid);
  }
  const auto write_image = [&](std::span<float> values, RandomStream* noise, imagery::Size size, float* target) {
    preprocess(dataset_.inputs, values, scratch.pixels.valid, {static_cast<float>(distortion.brightness), noise});
    vary_color(values, scratch.pixels.valid, spreads_, distortion.color_strength, key);
    augment_image(values, window.size(), scratch.outside.values, sample.orientation, distortion, size, target);
  };
  if (const Task& task = *dataset_.task; !task.uses_labels) {
    scratch.targets = scratch.pixels.values;
    write_image(scratch.targets, nullptr, output, &batch.targets[index * output.area() * bands]);
  } else if (!task.has_classes) {
    DELTA_ASSERT(batch.targets.size() == batch.labels.size());
    scene.read_targets(task, window, scratch.targets);
    const Units units = task.units() != nullptr ? *task.units() : Units();
    for (float& value : scratch.targets) value = std::isnan(value) ? 0 : units.standardised(value);
    augment_values(scratch.targets, window.size(), sample.orientation, distortion, output,
                   &batch.targets[index * output.area()]);
  }
  RandomStream noise(settings_.seed, batch.step, key.index, "noise");
  float* image = &batch.images[index * settings_.tile_size.area() * bands];
  write_image(scratch.pixels.values, &noise, settings_.tile_size, image);
  mask_patches(image, settings_.tile_size, spreads_, settings_.masking, key);
}

}  // namespace delta::ml
