#include "ml/debugging/debugger.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/collect.h"
#include "base/log.h"
#include "base/wording.h"
#include "delta/graph/ops/autodiff.h"
#include "delta/vm/listing.h"
#include "ml/debugging/prompt.h"
#include "ml/debugging/replay.h"

namespace delta::ml {
namespace {

void show_traced(const Observation& seen) {
  const auto results = collect(seen.values, [](const Tensor& value) { return summarize(value); });
  log::show(fmt::format("{:6}  {}: {} gives {}", seen.counter, to_string(seen.node.origin), seen.node.op.name(),
                        join(results, "; ")));
}

// The machine has stopped at the instruction that loaded or computed the value.
Error fault_at(const TapeMachine& machine, const WatchFault& fault, const std::string& batch) {
  const Instruction& instruction = machine.program().instructions[machine.counter()];
  const Node& node = machine.program().graph.node(instruction.node);
  if (instruction.opcode == Opcode::load_arg) {
    const RegisterInfo& loaded = machine.program().info(instruction.writes[0]);
    const bool is_input = loaded.storage == RegisterInfo::Storage::input;
    return Error(fmt::format("{}: {} first appears in {}: its {} '{}' holds it", batch, fault.found(),
                             to_string(node.origin), is_input ? "input" : "weight", loaded.name),
                 is_input ? "look for huge values that mean nodata, and declare them with dataset.images.nodata_value"
                          : "the weight was spoilt before this batch");
  }
  return Error(fmt::format("{}: {} first appears in {}: in the result of '{}'", batch, fault.found(),
                           to_string(node.origin), node.op.name()),
               "--watch LAYER shows the sizes of a layer's values, and --watch inf finds an overflow that came first");
}

class Debugger final : public Supervisor {
 public:
  explicit Debugger(const DebugSettings& settings) : pauses_(settings.step) {
    watches_.traces = settings.traces;
    for (const std::string& watch : settings.watches) {
      const std::string word = lower_case(watch);
      if (word == "nan") {
        watches_.nan = true;
      } else if (word == "inf" || word == "infinity") {
        watches_.infinity = true;
      } else {
        watched_names_.push_back(watch);
      }
    }
  }

  void check(const Graph& graph) const override {
    for (const std::string& name : watched_names_) {
      if (graph.names().contains(name)) continue;
      std::vector<std::string> names = value_names(graph);
      names.insert(names.end(), {"nan", "inf"});
      throw Error(fmt::format("cannot watch '{}': no layer or weight has that name", name),
                  nearest_name(name, names)
                      ? suggest_name(name, names)
                      : "give nan, inf or a name that 'delta build' lists, each with its own --watch");
    }
  }

  void run(Engine& engine, TapeMachine& machine, const DescribeBatch& describe) override {
    const bool trains = std::ranges::any_of(machine.program().source->nodes(),
                                            [](const Node& node) { return node.origin.phase == Phase::backward; });
    if (++batches_ == 1 && !trains && std::ranges::count(watches_.traces, Phase::backward) > 0) {
      log::warning("only training has a backward pass to trace", "use --trace forward");
    }
    const std::string description = describe();
    const std::string title = description.substr(0, description.find('\n'));
    if (pauses_ || !watched_names_.empty() || !watches_.traces.empty()) log::show(pauses_ ? description : title);

    // Before the run, since that changes the weights.
    std::optional<Replay> replay;
    if (pauses_ || !watched_names_.empty()) replay.emplace(engine, machine);
    if (!watched_names_.empty()) show_watched(*replay);
    watches_.report = [of_the_batch = nodes_of_the_batch(machine.program().graph)](const Observation& seen) {
      if (seen.instruction.opcode == Opcode::exec && of_the_batch[seen.instruction.node]) show_traced(seen);
    };
    machine.watch(watches_);
    try {
      if (pauses_) {
        pauses_ = run_at_prompt(machine, *replay);
      } else {
        machine.run();
      }
    } catch (const WatchFault& fault) {
      throw narrowed(engine, machine, fault, title);
    }
  }

 private:
  void show_watched(Replay& replay) const {
    std::vector<std::string> names;
    for (const std::string& name : watched_names_) {
      names.push_back(name);
      if (replay.has(gradient_name(name))) names.push_back(gradient_name(name));
    }
    const std::vector<Tensor> values = replay.values(names);
    for (size_t index = 0; index < names.size(); ++index) {
      log::show(fmt::format("  {}: {}", names[index], summarize(values[index])));
    }
  }

  // One instruction may do the work of several layers, so the batch is run again with each on its own. That needs the
  // weights as they were, which they are until the updates, and each of those belongs to one layer anyway.
  Error narrowed(Engine& engine, const TapeMachine& machine, const WatchFault& fault, const std::string& batch) const {
    const Program& program = machine.program();
    if (program.graph.node(program.instructions[machine.counter()].node).origin.phase != Phase::update) {
      if (const std::shared_ptr<TapeMachine> unfused = Replay(engine, machine).unfused()) {
        unfused->watch({.nan = watches_.nan, .infinity = watches_.infinity});
        try {
          unfused->run();
        } catch (const WatchFault& again) {
          return fault_at(*unfused, again, batch);
        }
      }
    }
    return fault_at(machine, fault, batch);
  }

  bool pauses_;
  Watches watches_;
  std::vector<std::string> watched_names_;
  int64_t batches_ = 0;
};

}  // namespace

std::shared_ptr<Supervisor> make_debugger(const DebugSettings& settings) {
  return std::make_shared<Debugger>(settings);
}

}  // namespace delta::ml
