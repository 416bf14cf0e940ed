// delta benchmark: how fast a network trains or classifies on this machine.
#include "workflows/benchmark/benchmark.h"

#include <fmt/core.h>

#include "base/files/places.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "cluster/ranks/cluster.h"
#include "cluster/ranks/devices.h"
#include "config/expressions/scope.h"
#include "config/json.h"
#include "ml/options/training_options.h"
#include "nasa/load_model.h"
#include "runs/config/options.h"
#include "subcommands/commands.h"
#include "workflows/benchmark/profile.h"

namespace delta::cli {
namespace {

ml::BenchmarkSettings read_settings(const Invocation& invocation) {
  const std::optional<std::string> job = invocation.choice("--job", {"train", "infer"});
  if (!job) throw UsageError("'delta benchmark' needs --job", "add --job train or --job infer");
  const ml::BenchmarkSettings usual;
  return {.job = job == "train" ? ml::Job::train : ml::Job::infer,
          .bands = invocation.integer("--bands", 1, 65'535).value_or(usual.bands),
          .classes = invocation.integer("--classes", 2, 10'000).value_or(usual.classes),
          .runs = invocation.integer("--runs", 1, 1'000'000).value_or(usual.runs),
          .batch_size = invocation.integer("--batch-size", 1, 65'536),
          .tile_size = invocation.integer("--tile-size", 1, 16'384)};
}

config::Value profile_as_json(const std::vector<ml::InstructionProfile>& instructions, const CpuPeaks& peaks) {
  std::vector<config::Value> rows;
  rows.reserve(instructions.size());
  for (const ml::InstructionProfile& each : instructions) {
    rows.push_back(config::Value::map({{"instruction", static_cast<int64_t>(each.counter)},
                                       {"operation", each.operation},
                                       {"origin", each.origin},
                                       {"seconds", each.seconds},
                                       {"flops", each.flops},
                                       {"bytes", each.bytes}}));
  }
  return config::Value::map({{"peak_flops_per_second", peaks.flops_per_second},
                             {"peak_bytes_per_second", peaks.bytes_per_second},
                             {"instructions", config::Value::list(std::move(rows))}});
}

bool is_model_and_no_network(const std::filesystem::path& path) {
  return ml::names_onnx(path) || ml::names_hdf5(path) || lower_case(path.extension().string()) == ".delta" ||
         is_file(path / ml::kModelFileName) || is_file(path / "saved_model.pb");
}

// Its layers are timed with fresh weights, which takes the same time.
ml::NetworkSource network_of_model(const Invocation& invocation, ml::BenchmarkSettings& settings) {
  if (invocation.has("--bands") || invocation.has("--classes")) {
    throw UsageError("a model has its own bands and classes", "leave out --bands and --classes");
  }
  const ml::Model model = ml::load_model(invocation.operands[0]);
  settings.bands = std::ssize(model.inputs.bands);
  return {.name = invocation.operands[0], .layers = config::with_expressions_escaped(layers_as_config(model.network))};
}

void run(const Invocation& invocation) {
  ml::BenchmarkSettings settings = read_settings(invocation);
  config::Config config = invocation.load_config();
  config.replace(ml::option::kNetworkName, invocation.operands[0]);
  const ml::NetworkSource source = is_model_and_no_network(invocation.operands[0])
                                       ? network_of_model(invocation, settings)
                                       : ml::network_source(config, ml::load_for_reuse);
  const int threads = ml::thread_count(config);
  const bool is_shared = settings.job == ml::Job::train && !invocation.has("--profile");
  Engine engine = ml::make_engine(config, is_shared ? ml::Work::training : ml::Work::single_program);
  const auto profiler = invocation.has("--profile") ? std::make_shared<ml::Profiler>() : nullptr;
  if (profiler && engine.is_supervised()) {
    throw UsageError("--profile cannot time a run that is watched or stepped", "leave out one or the other");
  }
  if (profiler && engine.backends().size() > 1) throw UsageError("--profile is for the CPU", "add --gpus 0");
  if (profiler) engine.supervise(profiler);
  ml::BenchmarkResult result = ml::run_benchmark(engine, source, settings);
  if (ml::is_follower()) return;
  // A profiled run repeats the setup, which is no part of the job.
  if (profiler) result.seconds = ml::total_seconds(profiler->instructions());
  // Before the peaks are measured, which takes memory too.
  const int64_t memory = peak_memory();

  const char* job = settings.job == ml::Job::train ? "train" : "infer";
  if (invocation.has("--json")) {
    config::Value report = config::Value::map({{"job", job},
                                               {"network", std::filesystem::path(source.name).stem().string()},
                                               {"device", engine.description()},
                                               {"threads", threads},
                                               {"megapixels_per_second", result.megapixels_per_second()},
                                               {"peak_rss_mb", memory >> 20}});
    if (ml::cluster()) report["ranks"] = ml::cluster()->size();
    if (result.sums > 0)
      report["exchange"] = config::Value::map({{"sums", result.sums}, {"bytes", result.summed_bytes}});
    if (profiler) report["profile"] = profile_as_json(profiler->instructions(), measure_cpu_peaks(threads));
    print_json(report);
    return;
  }
  print(fmt::format("{} {}: {:.3f} Mpx/s on {} ({} of {} in {:.1f} ms; peak memory {})\n", source.name, job,
                    result.megapixels_per_second(), engine.description(), count_of(result.images.batch(), "tile"),
                    to_string(result.images.extent()), 1000 * result.seconds,
                    format_bytes(static_cast<double>(memory))));
  if (result.sums > 0) {
    print(fmt::format("A step has {} over the devices, of {} in all\n", count_of(result.sums, "sum"),
                      format_bytes(static_cast<double>(result.summed_bytes))));
  }
  if (profiler) print(ml::profile_tables(profiler->instructions(), measure_cpu_peaks(threads)));
}

}  // namespace

Command benchmark_command() {
  return {
      .name = "benchmark",
      .summary = "Measures how fast a network trains or classifies on this machine.",
      .usage = "NETWORK|MODEL --job train|infer",
      .flags =
          std::vector<Flag>{{"--job", "JOB", "train: a step on 8 tiles of 256x256. infer: one tile of 512x512."},
                            {"--bands", "N", "Bands of the input; 6 by default."},
                            {"--classes", "N", "Classes of the output; 4 by default."},
                            {"--batch-size", "N", "Tiles at once, in place of the job's."},
                            {"--tile-size", "N",
                             "Their side; raised to the next that suits the network. A chunk network keeps its own."},
                            {"--runs", "N", "Timed runs, of which the median counts; 7 by default."},
                            {"--profile", "", "Adds each instruction's time, against the machine's peaks."},
                            json_flag()} +
          debug_flags(),
      .least_operands = 1,
      .most_operands = 1,
      .takes_network = true,
      .run = run};
}

}  // namespace delta::cli
