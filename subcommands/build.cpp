// delta build: shows a network's layers and the program that runs it, without training.
#include <fmt/core.h>

#include "base/wording.h"
#include "cluster/ranks/devices.h"
#include "config/json.h"
#include "config/yaml.h"
#include "delta/vm/listing.h"
#include "subcommands/commands.h"
#include "workflows/inspection/diagrams.h"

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

void run(const Invocation& invocation) {
  const std::string compile =
      invocation.choice("--compile", {"none", "train", "test", "evaluate", "auto"}).value_or("auto");
  const std::optional<std::string> pass = invocation.choice("--listing", pass_names());
  const ml::GivenCounts given{invocation.integer("--bands", 1, 65'535), invocation.integer("--classes", 2, 10'000)};
  if (pass && compile == "none")
    throw UsageError("--listing needs a program, and --compile none makes none", "remove one");
  if (invocation.has("--dot") && invocation.has("--json"))
    throw UsageError("--dot and --json exclude each other", "remove one");

  config::Config config = with_network_files(invocation).load_config();
  const std::optional<ml::Target> with_data = ml::first_target_with_data(config);
  const ml::Target target =
      compile == "auto" || compile == "none" ? with_data.value_or(ml::Target::train) : ml::target_type().read(compile);
  const bool is_bare = invocation.has("--bare") || compile == "none" || !with_data || given.bands || given.classes;
  Engine engine = ml::make_engine(config);
  const ml::Subject subject = is_bare ? ml::bare_subject(config, given) : ml::open_subject(config, engine, target);

  ml::NetworkReport report = ml::report_network(subject);
  std::optional<Program> listed;
  if (compile != "none") {
    const Graph graph = ml::graph_for(subject, engine, target);
    const std::shared_ptr<TapeMachine> machine = engine.load(graph);
    log_choices(machine->program());
    report.program = ml::report_program(machine->program(), target);
    if (pass) listed = compile_until(graph, engine.backends(), *pass);
  }

  if (invocation.has("--dot")) return print(listed ? ml::node_diagram(listed->graph) : ml::layer_diagram(report));
  if (!invocation.has("--json"))
    return print(ml::network_text(report) + (listed ? "\n" + printable(listing(*listed)) : ""));
  config::Value fields = ml::network_fields(report);
  if (listed) fields["listing"] = listing(*listed);
  print_json(fields);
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
          .run = run};
}

}  // namespace delta::cli
