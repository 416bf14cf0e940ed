// Checks the first GPU against the reference in each precision, times the saved graphs on it, and checks sums over all
// GPUs: runner [GRAPH...]
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <sstream>

#include "base/log.h"
#include "delta/backends/gpu.h"
#include "delta/backends/reference/reference_backend.h"
#include "delta/conformance/self_test.h"
#include "delta/engine.h"
#include "delta/graph/graph_text.h"
#include "delta/graph/ops/sources.h"
#include "delta/tensor/random.h"

namespace delta {
namespace {

constexpr int kWarmupRuns = 5;
constexpr int kTimedRuns = 31;

// Small and positive, which suits weights, variances, moments, rates and labels alike.
Tensor any_values(const ops::NamedSource& source) {
  RandomStream random(0, 0, 0, source.name);
  std::vector<double> values(source.type.shape.elements());
  for (double& value : values)
    value = source.type.is_float() ? random.uniform(0.001, 0.01) : static_cast<double>(random.below(2));
  return {source.type, values};
}

// With the images coming from the host and the outputs going back, at every run.
double megapixels_per_second(const Backends& backends, const char* path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  const Graph graph = graph_from_text(text.str());
  Engine engine(backends);
  const auto machine = engine.load(graph);
  int64_t pixels = 0;
  for (const Node& node : graph.nodes()) {
    if (const auto* stored = node.op.as<ops::Parameter>())
      engine.parameters().set(stored->name, any_values(*stored).view());
    if (const auto* given = node.op.as<ops::Input>()) {
      machine->set(given->name, any_values(*given).view());
      if (is_image(given->type)) pixels = given->type.shape.pixels();
    }
  }
  std::vector<double> seconds;
  for (int run = 0; run < kWarmupRuns + kTimedRuns; ++run) {
    const auto start = std::chrono::steady_clock::now();
    machine->run();
    if (run >= kWarmupRuns)
      seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  if (!machine->is_replayed()) fmt::print("  {} could not be recorded as a CUDA graph\n", path);
  std::ranges::sort(seconds);
  return static_cast<double>(pixels) / 1e6 / seconds[kTimedRuns / 2];
}

bool report(const std::string& subject, const conformance::SelfTest& test) {
  fmt::print("{}: {} of {} checks failed\n", subject, test.failures.size(), test.checks);
  for (const std::string& failure : test.failures) fmt::print("  {}\n", failure);
  return test.failures.empty();
}

// With one GPU too, it shows that NCCL connects, can be recorded, and ends.
bool team_passes(const std::vector<Gpu>& gpus) {
  std::vector<Backends> members;
  for (const Gpu& gpu : gpus) {
    if (gpu.problem.empty())
      members.push_back({make_reference_backend(), delta_gpu_driver()->make_backend(gpu, DType::f32)});
  }
  Engine engine = Engine::team_of(members);
  return report(fmt::format("NCCL with {} members", members.size()), conformance::team_test(engine));
}

bool passes(std::span<char*> graphs) {
  const GpuSurvey survey = delta_gpu_driver()->survey();
  if (survey.gpus.empty()) throw Error("there is no GPU to use. " + survey.problem);
  const Gpu& gpu = survey.gpus.front();
  if (!gpu.problem.empty()) throw Error(gpu.name + " cannot be used: " + gpu.problem);
  fmt::print("{}; {}\n", gpu.name, survey.versions);
  bool has_passed = true;
  for (const auto& [precision, capability] : {std::pair{DType::f32, 0}, {DType::f16, 70}, {DType::bf16, 80}}) {
    if (gpu.capability < capability) continue;
    const Backends backends{make_reference_backend(), delta_gpu_driver()->make_backend(gpu, precision)};
    const conformance::SelfTest test =
        self_test(backends, {make_reference_backend(precision)}, conformance::Thoroughness::full);
    has_passed = report(backends.back()->name(), test) && has_passed;
    for (const char* graph : graphs) fmt::print("  {}: {:.1f} Mpx/s\n", graph, megapixels_per_second(backends, graph));
    std::fflush(stdout);
  }
  return team_passes(survey.gpus) && has_passed;
}

}  // namespace
}  // namespace delta

int main(int count, char** words) {
  delta::log::set_level(delta::log::Level::verbose);
  try {
    return delta::passes({words + 1, words + count}) ? 0 : 1;
  } catch (const delta::Error& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
