#include "ml/data/batch_loader.h"

#include "imagery/labels.h"
#include "imagery/scene.h"
#include "ml/data/read_ahead.h"

namespace delta::ml {
namespace {

using imagery::Size;

// One in use, one ready and one being read.
constexpr int kBatchesAhead = 3;

// Writes the central `output` pixels of the tile as it looks once oriented.
template <class Value>
void copy_oriented(const Value* tile, Size size, int64_t channels, Orientation orientation, Size output,
                   Value* target) {
  int64_t down = (orientation.transposed ? 1 : size.columns) * channels;
  int64_t across = (orientation.transposed ? size.columns : 1) * channels;
  int64_t origin = 0;
  if (orientation.flipped_up_down) {
    origin += (size.rows - 1) * down;
    down = -down;
  }
  if (orientation.flipped_left_right) {
    origin += (size.columns - 1) * across;
    across = -across;
  }
  origin += (size.rows - output.rows) / 2 * down + (size.columns - output.columns) / 2 * across;
  for (int64_t row = 0; row < output.rows; ++row, target += output.columns * channels) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const Value* source = tile + origin + row * down + channel;
      for (int64_t column = 0; column < output.columns; ++column)
        target[column * channels + channel] = source[column * across];
    }
  }
}

}  // namespace

struct BatchLoader::State {
  State(const Dataset& data, const SamplingSettings& sampling, int64_t first_step)
      : dataset(data),
        settings(sampling),
        sampler(data, sampling),
        step(first_step),
        batches(kBatchesAhead, [this](Batch& batch) { return fill(batch); }) {}

  bool fill(Batch& batch) {
    const int64_t bands = std::ssize(dataset.inputs.bands);
    const Size tile = settings.tile_size;
    const Size output = settings.label_size();
    batch.step = step++;
    batch.samples.resize(settings.batch_size);
    batch.images.resize(settings.batch_size * tile.area() * bands);
    batch.labels.resize(settings.batch_size * output.area());
    for (int index = 0; index < settings.batch_size; ++index) {
      const Sample& sample = batch.samples[index] = sampler.sample(batch.step, index);
      const LabelledScene& scene = dataset.scenes[sample.scene];
      scene.image->read(sample.window, pixels);
      preprocess(dataset.inputs, pixels.values, pixels.valid);
      scene.labels->read_classes(sample.window, classes);
      scene.coverage.mask(sample.window, classes);
      copy_oriented(pixels.values.data(), tile, bands, sample.orientation, tile,
                    &batch.images[index * tile.area() * bands]);
      copy_oriented(classes.data(), tile, 1, sample.orientation, output, &batch.labels[index * output.area()]);
    }
    return true;
  }

  const Dataset& dataset;
  SamplingSettings settings;
  Sampler sampler;
  int64_t step;
  imagery::Pixels pixels;
  std::vector<int32_t> classes;
  ReadAhead<Batch> batches;  // last, as its thread uses all the others
};

BatchLoader::BatchLoader(const Dataset& dataset, const SamplingSettings& settings, int64_t first_step)
    : state_(std::make_unique<State>(dataset, settings, first_step)) {}

BatchLoader::~BatchLoader() = default;

int64_t BatchLoader::steps_per_epoch() const { return state_->sampler.steps_per_epoch(); }

const Batch& BatchLoader::next() { return *state_->batches.next(); }

}  // namespace delta::ml
