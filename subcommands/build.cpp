// delta build: shows a network's layers and the program that runs it, without training.
#include "base/wording.h"
#include "config/yaml.h"
#include "subcommands/commands.h"
#include "workflows/inspection/network_summary.h"

namespace delta::cli {
namespace {

// A file with `layers` at its top is a network, and saves writing a config for it.
Invocation with_network_files(Invocation invocation) {
  std::erase_if(invocation.layers.files, [&](const std::filesystem::path& file) {
    std::error_code unreachable;
    if (!is_regular_file(file, unreachable) || config::read_yaml_file(file).find("layers") == nullptr) return false;
    invocation.layers.overrides.push_back({ml::option::kNetworkFile.key, file.string()});
    return true;
  });
  return invocation;
}

void run_build(const Invocation& invocation) {
  const std::string compile =
      invocation.choice("--compile", {"none", "train", "test", "evaluate", "auto"}).value_or("auto");
  const ml::NetworkSummaryRequest request{.compiles = compile != "none",
                                          .target = ml::target_named(compile),
                                          .is_bare = invocation.has("--bare"),
                                          .bands = invocation.integer("--bands", 1, 65'535),
                                          .classes = invocation.integer("--classes", 2, 10'000),
                                          .listed_pass = invocation.choice("--listing", pass_names())};
  if (request.listed_pass && !request.compiles)
    throw UsageError("--listing needs a program, and --compile none makes none", "remove one");
  if (invocation.has("--dot") && invocation.has("--json"))
    throw UsageError("--dot and --json exclude each other", "remove one");

  const ml::NetworkSummary summary = ml::summarise_network(with_network_files(invocation).load_config(), request);
  if (invocation.has("--dot")) return print(report_diagram(summary));
  invocation.has("--json") ? print_json(report_fields(summary)) : print(report_text(summary));
}

}  // namespace

Command build_command() {
  const std::vector<std::string> passes = pass_names();
  return {.name = "build",
          .summary = "Shows a network's layers, its memory and its program, without training.",
          .usage = "[CONFIG...] [--compile WHAT] [--bare] [--listing [PASS]] [--dot|--json]",
          .flags = {{"--compile", "WHAT", "none, train, test, evaluate, or auto: the first of those with data."},
                    {"--bare", "", "Opens no data."},
                    {"--bands", "N", "Bands of the input. Implies --bare."},
                    {"--classes", "N", "Classes of the output. Implies --bare."},
                    flag_of(ml::option::kBatchSize, "N"),
                    {.name = "--listing",
                     .value_name = "[PASS]",
                     .help = "Lists the program, or what it is after a pass: " + join(passes) + ".",
                     .implied_value = passes.back()},
                    {"--dot", "", "Prints the layers for Graphviz; with --listing, the program's nodes."},
                    json_flag()},
          .run = run_build};
}

}  // namespace delta::cli
