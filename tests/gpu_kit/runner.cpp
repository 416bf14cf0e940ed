// Checks the first GPU against the reference in each precision, times the benchmark networks on it, and checks
// sums over all GPUs.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "base/log.h"
#include "delta/backends/gpu.h"
#include "delta/backends/reference/reference_backend.h"
#include "delta/conformance/experiment.h"
#include "delta/conformance/self_test.h"
#include "delta/graph/ops/autodiff.h"

namespace delta {
namespace {

constexpr int kWarmupRuns = 5;
constexpr int kTimedRuns = 31;

using conformance::Experiment;

// The jobs of `delta benchmark` for the networks of these names in tests/benchmarks/networks.
class BenchmarkJob {
 public:
  BenchmarkJob(const std::string& network, bool trains) : trains_(trains) {
    const Value image = trains ? e_.image(8, 256, 256, kBands) : e_.image(1, 512, 512, kBands);
    const Value features = network == "wide7" ? wide7(image) : unet(image, network == "unet16" ? 16 : 32);
    const Value logits = biased(e_, convolved(e_, features, {1, 1}, kClasses));
    trains ? add_training(logits) : e_.output(softmax(e_.graph, logits));
  }

  const Experiment& experiment() const { return e_; }

 private:
  static constexpr int64_t kBands = 6;
  static constexpr int64_t kClasses = 4;

  Value block(Value image, int64_t filters, int64_t side = 3) {
    const Value sums = convolved(e_, image, {side, side}, filters);
    const Statistics stored{e_.weight({filters}), e_.weight({filters}, 1, 2)};
    const Statistics used = trains_ ? moments(e_.graph, sums) : stored;
    averages_.insert({{stored.mean, used.mean}, {stored.variance, used.variance}});
    const Value gamma = e_.weight({filters}, 1, 1);
    return apply(e_.graph, Function::relu, batch_norm(e_.graph, sums, used, gamma, e_.weight({filters}), 1e-3));
  }

  Value wide7(Value x) {
    x = max_pool(e_.graph, block(x, 48, 7), {2, 2}, {2, 2});
    return block(up_sample(e_.graph, block(block(x, 48, 7), 48, 7), {2, 2}), 48, 7);
  }

  Value unet(Value x, int64_t width, int64_t scale = 1) {
    const int64_t filters = width * scale;
    const Value skip = block(block(x, filters), filters);
    if (scale == 8) return skip;
    x = unet(max_pool(e_.graph, skip, {2, 2}, {2, 2}), width, 2 * scale);
    x = width == 16 ? up_sample(e_.graph, x, {2, 2})
                    : biased(e_, conv_transpose(e_.graph, x, e_.filter({2, 2}, filters, 2 * filters), {{2, 2}}));
    return block(block(concatenate(e_.graph, {skip, x}), filters), filters);
  }

  void add_training(Value logits) {
    Graph& graph = e_.graph;
    const Value labels = e_.labels_for(logits, kClasses);
    const Value loss = cross_entropy(graph, logits, labels, e_.given({{kClasses}}, std::vector<double>(kClasses, 1)));
    e_.output(loss);
    std::vector<Value> weights;
    for (const auto& [name, tensor] : e_.parameters) {
      if (!averages_.contains(e_.variables.at(name))) weights.push_back(e_.variables.at(name));
    }
    const std::vector<Value> slopes = gradients(graph, loss, weights);
    graph.begin_layer("optimizer", Phase::update);
    const Value rate = e_.given({}, {0.001});
    const Value step = e_.given({}, {1});
    for (size_t i = 0; i < weights.size(); ++i) {
      const Value first = e_.weight(graph.shape(weights[i]), 0, 0);
      graph.add(ops::AdamUpdate{}, {weights[i], first, e_.weight(graph.shape(first), 0, 0), slopes[i], rate, step});
    }
    for (const auto& [stored, seen] : averages_) {
      graph.add(ops::Assign{}, {stored, add(graph, stored, multiply(graph, subtract(graph, seen, stored), 0.01))});
    }
  }

  bool trains_;
  Experiment e_;
  // Each stored statistic, and the batch's.
  std::map<Value, Value> averages_;
};

// With the images coming from the host and the outputs going back, at every run.
double megapixels_per_second(const Backends& backends, const Experiment& e) {
  Engine engine(backends);
  const auto machine = e.load(engine);
  const int64_t pixels = e.inputs.at("input0").shape().pixels();
  std::vector<double> seconds;
  for (int run = 0; run < kWarmupRuns + kTimedRuns; ++run) {
    const auto start = std::chrono::steady_clock::now();
    machine->run();
    if (run >= kWarmupRuns)
      seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  if (!machine->is_replayed()) fmt::print("  the next job could not be recorded as a CUDA graph\n");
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

bool passes() {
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
    for (const char* network : {"unet16", "unet32", "wide7"}) {
      for (const bool trains : {false, true}) {
        const double speed = megapixels_per_second(backends, BenchmarkJob(network, trains).experiment());
        fmt::print("  {} {}: {:.1f} Mpx/s\n", network, trains ? "train" : "infer", speed);
      }
    }
    std::fflush(stdout);
  }
  return team_passes(survey.gpus) && has_passed;
}

}  // namespace
}  // namespace delta

int main() {
  delta::log::set_level(delta::log::Level::verbose);
  try {
    return delta::passes() ? 0 : 1;
  } catch (const delta::Error& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
