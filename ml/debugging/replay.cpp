#include "ml/debugging/replay.h"

#include <algorithm>

#include "base/system/machine.h"
#include "delta/graph/ops/autodiff.h"
#include "delta/graph/ops/sources.h"

namespace delta::ml {

bool Replay::has(const std::string& name) const {
  const Graph& graph = *machine_.program().source;
  return graph.names().contains(name) || graph.outputs().contains(name);
}

std::vector<Tensor> Replay::values(const std::vector<std::string>& names) {
  Graph graph = *machine_.program().source;
  std::vector<NodeId> without_updates;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph.node(id).op.is_stateful()) without_updates.push_back(id);
  }
  graph.keep_only(without_updates);
  for (const std::string& name : names) {
    if (graph.names().contains(name)) graph.add_output(name, graph.names().at(name));
  }
  const std::shared_ptr<TapeMachine> machine = load(std::move(graph), {});
  if (!machine) throw Error("there is not enough memory to compute this beside the run", "use a smaller batch or tile");
  machine->run();
  std::vector<Tensor> values;
  for (const std::string& name : names) values.push_back(Tensor::copy_of(machine->output(name)));
  side_.release_memory();
  return values;
}

std::shared_ptr<TapeMachine> Replay::unfused() { return load(*machine_.program().source, {.optimize = false}); }

std::shared_ptr<TapeMachine> Replay::load(Graph graph, const CompileOptions& options) {
  std::shared_ptr<TapeMachine> machine = side_.load(std::move(graph), options);
  if (machine->memory_needs().front().arena_bytes > available_memory()) return nullptr;
  for (const auto& [name, value] : machine_.bound_inputs()) machine->let(name, value);
  return machine;
}

std::vector<std::string> value_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const auto& [name, value] : graph.names()) {
    if (!name.starts_with(gradient_name(""))) names.push_back(name);
  }
  std::ranges::stable_sort(names, {}, [&](const std::string& name) { return graph.names().at(name); });
  return names;
}

std::vector<bool> nodes_of_the_batch(const Graph& graph) {
  std::vector<bool> depends;
  for (const Node& node : graph.nodes()) {
    depends.push_back(node.op.is<ops::Input>() ||
                      std::ranges::any_of(node.inputs, [&](Value input) { return depends[input.node]; }));
  }
  return depends;
}

}  // namespace delta::ml
