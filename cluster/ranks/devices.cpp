#include "cluster/ranks/devices.h"

#include <fmt/core.h>

#include "base/environment.h"
#include "base/files/atomic_file.h"
#include "base/fingerprint.h"
#include "base/log.h"
#include "base/wording.h"
#include "cluster/ranks/cluster.h"
#include "cluster/ranks/rank_devices.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/backends/gpu_module.h"
#include "delta/backends/reference/reference_backend.h"
#include "ml/options/debug_options.h"
#include "ml/options/general_options.h"
#include "ml/options/training_options.h"
#include "nasa/nasa_options.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> passes_folder() {
  if (const fs::path cache = environment_variable("XDG_CACHE_HOME"); !cache.empty()) return cache / "delta/self-tests";
  if (const fs::path home = environment_variable("HOME"); !home.empty()) return home / ".cache/delta/self-tests";
  return std::nullopt;
}

void test_at_first_use(const Backends& backends, const Gpu& gpu) {
  const std::string subject =
      fmt::format("{}, {}, {}\n", gpu.name, precision_name(backends.back()->precision()), gpu_build_name());
  const std::optional<fs::path> folder = passes_folder();
  const fs::path pass = folder.value_or("") / Fingerprint().add(subject).text();
  if (std::error_code unreadable; folder && fs::exists(pass, unreadable)) return;
  log::note(fmt::format("Testing {}, which is new to this build", backends.back()->name()));
  const conformance::SelfTest result = test_device(backends, conformance::Thoroughness::short_form);
  if (!result.failures.empty()) {
    throw Error(fmt::format("{} failed its self-test in {}", backends.back()->name(), result.failures.front()),
                "--gpus 0 computes on the CPU; please report this with the output of 'delta devices --self-test'");
  }
  try {
    if (folder) write_file(pass, subject);
  } catch (const Error& error) {
    log::verbose(fmt::format("the test will be repeated, since its result cannot be kept: {}", error.what()));
  }
}

std::vector<Gpu> gpus_in_use(const DeviceRequest& request, bool can_share) {
  if (request.gpus == 0) return {};
  GpuChoice choice = choose_gpus(survey_gpus(), request.gpus);
  if (!choice.notice.empty())
    log::warning(choice.notice, choice.gpus.empty() ? "computing on the CPU; --gpus 0 asks for that" : "");
  if (choice.gpus.size() > 1 && !can_share) {
    log::note("Only the first GPU is used, since one program is watched or timed");
    choice.gpus.resize(1);
  }
  return choice.gpus;
}

Engine engine_on_devices(const config::Config& config, Work work) {
  const DeviceRequest request = device_request(config);
  std::vector<Gpu> gpus = gpus_in_use(request, work != Work::single_program || cluster());
  std::vector<Gpu> of_all_ranks;
  if (cluster()) {
    enlist_followers();
    describe_ranks(thread_count(config));
    gpus = gpu_of_rank(gpus, work == Work::training, of_all_ranks);
  }
  const auto [precision, reason] = choose_precision(cluster() ? of_all_ranks : gpus, request);
  const std::shared_ptr<Backend> host = make_cpu_backend(thread_count(config));
  if (gpus.empty()) return Engine(host);

  std::vector<std::string> names;
  names.reserve(gpus.size());
  for (const Gpu& gpu : gpus) names.push_back(fmt::format("GPU {} ({})", gpu.index, gpu.name));
  log::note(fmt::format("Computing on {} [general.gpus] in {}, since {} [train.precision]", join(names),
                        precision_name(precision), reason));
  std::vector<Backends> members;
  for (int round = 0; round < (work == Work::mapping ? 2 : 1); ++round) {
    for (const Gpu& gpu : gpus) {
      members.push_back({host, make_gpu_backend(gpu, precision)});
      if (round == 0) test_at_first_use(members.back(), gpu);
    }
  }
  if (work == Work::training && members.size() > 1) return Engine::team_of(members);
  Engine engine(members.front());
  for (size_t index = 1; index < members.size(); ++index) engine.add_peer(members[index]);
  return engine;
}

}  // namespace

DeviceRequest device_request(const config::Config& config) {
  return {config.find(option::kGpus), config.find(option::kPrecision), config.get(option::kDisableMixedPrecision)};
}

Engine make_engine(const config::Config& config, Work work) {
  const DebugSettings debug = debug_settings(config);
  if (debug.any() && cluster()) {
    throw Error("the debugger cannot watch several ranks", "run it without a launcher, or leave out the debug options");
  }
  Engine engine = engine_on_devices(config, debug.any() ? Work::single_program : work);
  if (work == Work::training && cluster()) engine.backends().back()->join(cluster());
  if (!config.get(option::kCudaGraphs)) engine.forbid_recording();
  if (debug.any()) engine.supervise(make_debugger(debug));
  return engine;
}

conformance::SelfTest test_device(const Backends& backends, conformance::Thoroughness thoroughness) {
  const DType precision = backends.back()->precision();
  const bool cpu_can_judge = backends.size() > 1 && !is_half(precision);
  return conformance::self_test(backends, {cpu_can_judge ? backends.front() : make_reference_backend(precision)},
                                thoroughness);
}

}  // namespace delta::ml
