#include "workflows/benchmark/benchmark.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>

#include "base/files/places.h"
#include "base/interrupt.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "cluster/ranks/cluster.h"
#include "cluster/ranks/devices.h"
#include "delta/graph/ops/team_sums.h"
#include "delta/tensor/random.h"
#include "delta/vm/listing.h"
#include "formats/model_file.h"
#include "ml/options/general_options.h"
#include "ml/options/training_options.h"
#include "ml/training/training_step.h"
#include "nasa/load_model.h"
#include "nasa/nasa_training.h"

namespace delta::ml {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kWarmupRuns = 2;
constexpr int64_t kUsualRuns = 7;
constexpr int64_t kUsualBands = 6;
constexpr int64_t kUsualClasses = 4;

double seconds_of(const std::function<void()>& work) {
  const Clock::time_point start = Clock::now();
  work();
  return std::chrono::duration<double>(std::max(Clock::now() - start, Clock::duration(1))).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double median_seconds(int64_t runs, const std::function<void(int64_t)>& work) {
  std::vector<double> seconds;
  for (int64_t run = 0; run < kWarmupRuns + runs; ++run) {
    throw_if_interrupted();
    seconds.push_back(seconds_of([&] { work(run); }));
  }
  return median({seconds.begin() + kWarmupRuns, seconds.end()});
}

InstructionProfile describe_at(const Program& program, size_t counter) {
  const Node& node = program.graph.node(program.instructions[counter].node);
  InstructionProfile profile{.counter = counter,
                             .operation = std::string(node.op.name()),
                             .origin = to_string(node.origin),
                             .shape = node.types.empty() ? "" : to_string(node.types[0].shape),
                             .flops = cpu_flops(program.graph, node)};
  const Types inputs = program.graph.types(node.inputs);
  for (size_t index = 0; index < inputs.size(); ++index) {
    profile.bytes += static_cast<double>(inputs[index].bytes() * (node.op.writes(index) ? 2 : 1));
  }
  for (const TensorType& type : node.types) profile.bytes += static_cast<double>(type.bytes());
  return profile;
}

// Times each instruction, for an engine that runs one program again and again.
class Profiler final : public Supervisor {
 public:
  void check(const Graph&) const override {}

  void run(Engine&, TapeMachine& machine, const DescribeBatch&) override {
    const Program& program = machine.program();
    machine.reset();
    // An ordinary run skips the setup, so it is not timed.
    machine.run_until(program.body);
    while (!machine.finished()) {
      const size_t counter = machine.counter();
      const double taken = seconds_of([&] { machine.step(); });
      if (program.instructions[counter].opcode != Opcode::exec) continue;
      auto& [instruction, seconds] = records_[counter];
      if (seconds.empty()) instruction = describe_at(program, counter);
      seconds.push_back(taken);
    }
  }

  void fill_in(BenchmarkResult& result) const {
    result.seconds = 0;
    for (const auto& [counter, record] : records_) {
      result.seconds += result.profile.emplace_back(record.first).seconds = median(record.second);
    }
    std::ranges::stable_sort(result.profile, std::greater(), &InstructionProfile::seconds);
    result.peaks = measure_cpu_peaks(result.threads);
  }

 private:
  std::map<size_t, std::pair<InstructionProfile, std::vector<double>>> records_;
};

std::vector<float> random_images(const Shape& shape) {
  RandomStream random(0, 0, 0, "images");
  std::vector<float> values(shape.elements());
  for (float& value : values) value = static_cast<float>(random.uniform());
  return values;
}

void check_memory(int64_t needed, std::optional<int64_t> available = available_memory(), const char* kind = "memory") {
  if (!available || needed <= *available) return;
  throw Error(
      fmt::format("this benchmark needs {} of {}, but {} is available", format_bytes(static_cast<double>(needed)), kind,
                  format_bytes(static_cast<double>(*available))),
      "lower --batch-size, --tile-size or --bands, or use a smaller network");
}

void time_training(Engine& engine, const Network& network, int64_t runs, BenchmarkResult& result) {
  const Shape& images = result.images;
  const NetworkShape shape = measure_network(network, images.channels(), images.extent());
  const StepRecipe recipe{
      network, read_loss("cross_entropy"), read_optimizer("Adam"), {std::vector<double>(shape.output_channels, 1)}};
  TrainingStep step(engine, recipe, images, 0);
  check_memory(step.memory_bytes() + step.input_bytes());
  check_memory(step.device_memory_bytes(), engine.device_room(), "the GPU's memory");
  warn_of_idle_members(engine, images.batch());
  step.initialise();
  const std::vector<float> pixels = random_images(images);
  RandomStream random(0, 0, 0, "labels");
  std::vector<int32_t> labels(images.batch() * shape.output.area());
  for (int32_t& label : labels) label = static_cast<int32_t>(random.below(shape.output_channels));
  result.seconds = median_seconds(runs, [&](int64_t run) {
    step.run({pixels, {labels}, run, recipe.optimizer.schedule.peak, 0, 1, pixels, {labels}});
  });
  for (const Node& node : step.program().graph.nodes()) {
    if (!node.op.is<ops::StartSum>()) continue;
    ++result.sums;
    result.summed_bytes += node.types[0].bytes();
  }
}

// Each rank has tiles of its own, and the slowest counts.
void time_inference(Engine& engine, const Network& network, int64_t runs, BenchmarkResult& result) {
  const Shape images = result.images;
  const std::shared_ptr<TapeMachine> machine = engine.load(inference_graph(network, images));
  check_memory(machine->memory_needs().front().total());
  check_memory(machine->memory_needs().back().total(), engine.device_room(), "the GPU's memory");
  store_weights(initial_weights(measure_network(network, images.channels(), images.extent()).weights, 0), engine);
  const std::vector<float> pixels = random_images(images);
  result.seconds = median_seconds(runs, [&](int64_t run) {
    machine->let(kImagesInput, TensorView::of(images, pixels.data()));
    engine.run(*machine, [&] { return fmt::format("run {}, on random pixels", run + 1); });
    if (cluster()) cluster()->gather(0);
  });
  result.images = Shape::image(images.batch() * std::max(result.ranks, 1), images.extent(), images.channels());
}

bool names_model(const std::filesystem::path& path) {
  return names_onnx(path) || names_hdf5(path) || lower_case(path.extension().string()) == ".delta" ||
         is_file(path / kModelFileName) || is_file(path / "saved_model.pb");
}

// With its number of bands. A model's layers are timed with fresh weights, which takes the same time.
std::pair<NetworkSource, int64_t> requested_network(config::Config& config, const BenchmarkRequest& request) {
  config.apply(option::kNetworkName.key, request.network);
  if (!names_model(request.network)) return {network_source(config), request.bands.value_or(kUsualBands)};
  if (request.bands || request.classes) {
    throw UsageError("a model has its own bands and classes", "leave out --bands and --classes");
  }
  const Model model = load_model(request.network);
  return {source_of(request.network, layers_as_config(model.network)), std::ssize(model.inputs.bands)};
}

}  // namespace

BenchmarkResult benchmark(config::Config config, const BenchmarkRequest& request) {
  const auto [source, bands] = requested_network(config, request);
  Engine engine = make_engine(config, request.trains && !request.profiles ? Work::training : Work::single_program);
  const auto profiler = std::make_shared<Profiler>();
  if (request.profiles) {
    if (engine.is_supervised())
      throw UsageError("--profile cannot time a run that is watched or stepped", "leave out one or the other");
    if (engine.backends().size() > 1) throw UsageError("--profile is for the CPU", "add --gpus 0");
    engine.supervise(profiler);
  }
  const Network network = make_network(source, bands, request.classes.value_or(kUsualClasses));
  const int64_t side = request.tile_size.value_or(request.trains ? 256 : 512);
  const Extent tile = fitting_tile(network, bands, {side, side});
  const int64_t batch = request.batch_size.value_or(request.trains ? 8 : 1);
  check_memory(std::min(batch * tile.area(), Shape::kMaxElements) * bands * int64_t{sizeof(float)});

  BenchmarkResult result{.network = source.name,
                         .trains = request.trains,
                         .device = engine.description(),
                         .threads = thread_count(config),
                         .ranks = cluster() ? cluster()->size() : 0,
                         .images = Shape::image(batch, tile, bands)};
  (request.trains ? time_training : time_inference)(engine, network, request.runs.value_or(kUsualRuns), result);
  // Before the peaks are measured, which takes memory too.
  result.peak_memory = peak_memory();
  if (request.profiles && !is_follower()) profiler->fill_in(result);
  return result;
}

}  // namespace delta::ml
