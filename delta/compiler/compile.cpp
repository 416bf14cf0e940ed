#include "delta/compiler/compile.h"

#include <array>

#include "delta/compiler/passes.h"
#include "delta/graph/ops/sources.h"
#include "delta/graph/ops/team_sums.h"
#include "delta/vm/listing.h"

namespace delta {
namespace {

struct Pass {
  std::string_view name;
  bool is_required;
  void (*run)(Graph&, const Backends&);
};

template <void (*kRun)(Graph&)>
void on_graph(Graph& graph, const Backends&) {
  kRun(graph);
}

constexpr std::array<Pass, 11> kGraphPasses = {{
    {"dead-code", true, on_graph<remove_dead_code>},
    {"early-sums", false, on_graph<start_sums_early>},
    {"simplify", false, on_graph<simplify>},
    {"common-subexpressions", false, on_graph<merge_common_subexpressions>},
    {"batch-norm", false, on_graph<fold_batch_norm>},
    {"cropping", false, on_graph<skip_unneeded_pixels>},
    {"precision", true,
     [](Graph& graph, const Backends& backends) { lower_precision(graph, backends.back()->precision()); }},
    {"fusion", false, [](Graph& graph, const Backends& backends) { backends.back()->fuse(graph); }},
    {"lowering", true, [](Graph& graph, const Backends& backends) { backends.back()->lower(graph); }},
    {"constants", false, on_graph<fold_constants>},
    {"placement", true,
     [](Graph& graph, const Backends& backends) { place(graph, static_cast<int>(backends.size()) - 1); }},
}};
constexpr const char* kLiveness = "liveness";
constexpr const char* kArenaPlan = "arena-plan";

Kernel kernel_for(const Graph& graph, const Node& node, Backend& backend) {
  if (node.op.is<ops::Input>() || node.op.is<ops::Parameter>() || node.op.is<ops::Transfer>()) return {};
  if (ops::needs_team(node.op)) return team_kernel(node.op, backend);
  try {
    return backend.kernel(node.op, graph.types(node.inputs), node.types);
  } catch (const Error& error) {
    throw error.at(to_string(node.origin));
  }
}

}  // namespace

Program compile(Graph graph, const Backends& backends, const CompileOptions& options) {
  const std::string_view last = options.last_pass.empty() ? kArenaPlan : options.last_pass;
  DELTA_ASSERT(backends.size() == 1 || backends.size() == 2);
  Program program{.source = std::make_shared<const Graph>(graph)};
  for (const Pass& pass : kGraphPasses) {
    if (!pass.is_required && !options.optimize) continue;
    pass.run(graph, backends);
    program.nodes_after.emplace_back(pass.name, graph.size());
    if (pass.name == last) break;
  }

  program.graph = std::move(graph);
  const bool is_lowered = last == kLiveness || last == kArenaPlan;
  for (const Node& node : program.graph.nodes()) {
    program.kernels.push_back(is_lowered ? kernel_for(program.graph, node, *backends.back()) : Kernel{});
  }
  for (const auto& device : backends) program.banks.push_back({device->name()});
  assign_registers(program);
  if (last == kArenaPlan) plan_arena(program);
  return program;
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : kGraphPasses) names.emplace_back(pass.name);
  names.insert(names.end(), {kLiveness, kArenaPlan});
  return names;
}

}  // namespace delta
