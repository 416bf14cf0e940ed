#include "delta/compiler/compile.h"

#include <fmt/core.h>

#include "base/wording.h"
#include "delta/compiler/passes.h"
#include "delta/graph/autodiff.h"
#include "delta/graph/ops/sources.h"
#include "delta/vm/listing.h"

namespace delta {
namespace {

struct Pass {
  std::string_view name;
  bool is_required;
  std::function<void(Graph&)> run;
};

void expose(Graph& graph, const std::string& name) {
  const NamedValues& names = graph.names();
  if (!names.contains(name)) {
    std::vector<std::string> known;
    for (const auto& [candidate, value] : names) known.push_back(candidate);
    throw Error(fmt::format("no layer or parameter is named '{}'", name), suggest_name(name, known));
  }
  for (const std::string& key : {name, gradient_name(name)}) {
    if (names.contains(key)) graph.add_output(key, names.at(key));
  }
}

Kernel kernel_for(const Graph& graph, const Node& node, Backend& backend) {
  if (node.op.is<ops::Input>() || node.op.is<ops::Parameter>() || node.op.is<ops::Transfer>()) return {};
  try {
    return backend.kernel(node.op, graph.types(node.inputs), node.types);
  } catch (const Error& error) {
    throw error.at(to_string(node.origin));
  }
}

}  // namespace

Program compile(Graph graph, const Backends& backends, const CompileOptions& options) {
  DELTA_ASSERT(backends.size() == 1 || backends.size() == 2);
  Backend& backend = *backends.back();
  for (const std::string& name : options.expose) expose(graph, name);

  const std::vector<Pass> passes = {
      {"dead-code", true, remove_dead_code},
      {"simplify", false, simplify},
      {"common-subexpressions", false, merge_common_subexpressions},
      {"batch-norm", false, fold_batch_norm},
      {"fusion", false, [&](Graph& target) { backend.fuse(target); }},
      {"lowering", true, [&](Graph& target) { backend.lower(target); }},
      {"constants", false, fold_constants},
      {"placement", true, [&](Graph& target) { place(target, static_cast<int>(backends.size()) - 1); }},
  };
  for (const Pass& pass : passes) {
    if (!pass.is_required && !options.optimize) continue;
    pass.run(graph);
    if (options.after_pass) options.after_pass(pass.name, graph);
  }

  Program program{std::move(graph)};
  for (const Node& node : program.graph.nodes()) program.kernels.push_back(kernel_for(program.graph, node, backend));
  for (const auto& device : backends) program.banks.push_back({device->name()});
  assign_registers(program);
  plan_arena(program);
  return program;
}

}  // namespace delta
