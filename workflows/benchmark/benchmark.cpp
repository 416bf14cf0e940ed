#include "workflows/benchmark/benchmark.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <functional>

#include "base/interrupt.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "cluster/ranks/cluster.h"
#include "delta/graph/ops/team_sums.h"
#include "delta/tensor/random.h"
#include "ml/training/training_step.h"

namespace delta::ml {
namespace {

constexpr int64_t kWarmupRuns = 2;

std::vector<float> random_images(const Shape& shape) {
  RandomStream random(0, 0, 0, "images");
  std::vector<float> values(shape.elements());
  for (float& value : values) value = static_cast<float>(random.uniform());
  return values;
}

std::vector<int32_t> random_labels(int64_t pixels, int64_t classes) {
  RandomStream random(0, 0, 0, "labels");
  std::vector<int32_t> labels(pixels);
  for (int32_t& label : labels) label = static_cast<int32_t>(random.below(classes));
  return labels;
}

double median_seconds(int64_t runs, const std::function<void(int64_t)>& work) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> seconds;
  for (int64_t run = 0; run < kWarmupRuns + runs; ++run) {
    throw_if_interrupted();
    const Clock::time_point start = Clock::now();
    work(run);
    if (run >= kWarmupRuns) seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  return (seconds[(runs - 1) / 2] + seconds[runs / 2]) / 2;
}

void check_memory(int64_t needed, int64_t available = available_memory(), const char* memory = "memory") {
  if (needed <= available) return;
  throw Error(
      fmt::format("this benchmark needs {} of {}, but {} is available", format_bytes(static_cast<double>(needed)),
                  memory, format_bytes(static_cast<double>(available))),
      "lower --batch-size, --tile-size or --bands, or use a smaller network");
}

void check_device_memory(Engine& engine, int64_t needed) {
  const std::optional<int64_t> room = engine.device_room();
  if (room) check_memory(needed, *room, "the GPU's memory");
}

BenchmarkResult time_training(Engine& engine, const Network& network, const NetworkShape& shape, const Shape& images,
                              int64_t runs) {
  const StepRecipe recipe{
      network, read_loss("cross_entropy"), read_optimizer("Adam"), {std::vector<double>(shape.output_channels, 1)}};
  TrainingStep step(engine, recipe, images, 0);
  check_memory(step.memory_bytes() + step.input_bytes());
  check_device_memory(engine, step.device_memory_bytes());
  warn_of_idle_members(engine, images.batch());
  step.initialise();
  const std::vector<float> pixels = random_images(images);
  const std::vector<int32_t> labels = random_labels(images.batch() * shape.output.area(), shape.output_channels);
  BenchmarkResult result{images, median_seconds(runs, [&](int64_t run) {
                           step.run({pixels, {labels}, run, recipe.optimizer.schedule.peak, 0, 1, pixels, {labels}});
                         })};
  for (const Node& node : step.program().graph.nodes()) {
    if (!node.op.is<ops::StartSum>()) continue;
    ++result.sums;
    result.summed_bytes += node.types[0].bytes();
  }
  return result;
}

// Each rank has tiles of its own, and the slowest counts.
BenchmarkResult time_inference(Engine& engine, const Network& network, const NetworkShape& shape, const Shape& images,
                               int64_t runs) {
  const std::shared_ptr<TapeMachine> machine = engine.load(inference_graph(network, images));
  check_memory(machine->memory_needs().front().total());
  check_device_memory(engine, machine->memory_needs().back().total());
  store_weights(initial_weights(shape.weights, 0), engine);
  const std::vector<float> pixels = random_images(images);
  const double seconds = median_seconds(runs, [&](int64_t run) {
    machine->let(kImagesInput, TensorView::of(images, pixels.data()));
    engine.run(*machine, [&] { return fmt::format("run {}, on random pixels", run + 1); });
    if (cluster()) cluster()->gather(0);
  });
  const int64_t ranks = cluster() ? cluster()->size() : 1;
  return {Shape::image(images.batch() * ranks, images.extent(), images.channels()), seconds};
}

}  // namespace

BenchmarkResult run_benchmark(Engine& engine, const NetworkSource& source, const BenchmarkSettings& settings) {
  const bool trains = settings.job == Job::train;
  const Network network = make_network(source, settings.bands, settings.classes);
  const int64_t side = settings.tile_size.value_or(trains ? 256 : 512);
  const Extent tile = fitting_tile(network, settings.bands, {side, side});
  const int64_t batch = settings.batch_size.value_or(trains ? 8 : 1);
  check_memory(std::min(batch * tile.area(), Shape::kMaxElements) * settings.bands * int64_t{sizeof(float)});
  const Shape images = Shape::image(batch, tile, settings.bands);
  const NetworkShape shape = measure_network(network, settings.bands, tile);
  return (trains ? time_training : time_inference)(engine, network, shape, images, settings.runs);
}

}  // namespace delta::ml
