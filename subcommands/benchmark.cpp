// delta benchmark: how fast a network trains or classifies on this machine.
#include "workflows/benchmark/benchmark.h"

#include "cluster/ranks/cluster.h"
#include "subcommands/commands.h"

namespace delta::cli {
namespace {

void run_benchmark(const Invocation& invocation) {
  const std::optional<std::string> job = invocation.choice("--job", {"train", "infer"});
  if (!job) throw UsageError("'delta benchmark' needs --job", "add --job train or --job infer");
  const ml::BenchmarkRequest request{.network = invocation.operands[0],
                                     .trains = job == "train",
                                     .bands = invocation.integer("--bands", 1, 65'535),
                                     .classes = invocation.integer("--classes", 2, 10'000),
                                     .runs = invocation.integer("--runs", 1, 1'000'000),
                                     .batch_size = invocation.integer("--batch-size", 1, 65'536),
                                     .tile_size = invocation.integer("--tile-size", 1, 16'384),
                                     .profiles = invocation.has("--profile")};
  const ml::BenchmarkResult result = ml::benchmark(invocation.load_config(), request);
  if (ml::is_follower()) return;
  invocation.has("--json") ? print_json(report_fields(result)) : print(report_text(result));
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
      .run = run_benchmark};
}

}  // namespace delta::cli
