// delta benchmark: how fast a network trains or classifies on this machine.
#include "ml/benchmark/benchmark.h"

#include <fmt/core.h>

#include "base/machine.h"
#include "base/wording.h"
#include "config/json.h"
#include "ml/options/devices.h"
#include "ml/options/options.h"
#include "ml/options/training_options.h"
#include "subcommands/commands.h"

namespace delta::cli {
namespace {

ml::BenchmarkSettings read_settings(const Invocation& invocation) {
  const std::optional<std::string> job = invocation.choice("--job", {"train", "infer"});
  if (!job) throw UsageError("'delta benchmark' needs --job", "add --job train or --job infer");
  const ml::BenchmarkSettings usual;
  return {.job = job == "train" ? ml::Job::train : ml::Job::infer,
          .bands = invocation.integer("--bands", 1, 65'535).value_or(usual.bands),
          .classes = invocation.integer("--classes", 2, 10'000).value_or(usual.classes),
          .runs = invocation.integer("--runs", 1, 1'000'000).value_or(usual.runs)};
}

void run(const Invocation& invocation) {
  const ml::BenchmarkSettings settings = read_settings(invocation);
  config::Config config = invocation.load_config();
  config.replace(ml::option::kNetworkName, invocation.operands[0]);
  const ml::NetworkSource source = ml::network_source(config);
  const int threads = ml::thread_count(config);
  Engine engine = ml::make_engine(config);
  const ml::BenchmarkResult result = ml::run_benchmark(engine, source, settings);

  const char* job = settings.job == ml::Job::train ? "train" : "infer";
  if (invocation.has("--json")) {
    print(config::to_json(config::Value::map({{"job", job},
                                              {"network", std::filesystem::path(source.name).stem().string()},
                                              {"device", engine.device_name()},
                                              {"threads", threads},
                                              {"megapixels_per_second", result.megapixels_per_second()},
                                              {"peak_rss_mb", peak_memory() >> 20}})) +
          "\n");
    return;
  }
  print(fmt::format("{} {}: {:.3f} Mpx/s on {} with {} ({} of {} in {:.1f} ms; peak memory {})\n", source.name, job,
                    result.megapixels_per_second(), engine.device_name(), count_of(threads, "thread"),
                    count_of(result.images.batch(), "tile"), to_string(result.images.extent()), 1000 * result.seconds,
                    format_bytes(static_cast<double>(peak_memory()))));
}

}  // namespace

Command benchmark_command() {
  return {
      .name = "benchmark",
      .summary = "Measures how fast a network trains or classifies on this machine.",
      .usage = "NETWORK --job train|infer",
      .flags = std::vector<Flag>{{"--job", "JOB", "train: a step on 8 tiles of 256x256. infer: one tile of 512x512."},
                                 {"--bands", "N", "Bands of the input; 6 by default."},
                                 {"--classes", "N", "Classes of the output; 4 by default."},
                                 {"--runs", "N", "Timed runs, of which the median counts; 7 by default."},
                                 {"--json", "", "Prints the result as JSON."}} +
               debug_flags(),
      .least_operands = 1,
      .most_operands = 1,
      .takes_network = true,
      .run = run};
}

}  // namespace delta::cli
