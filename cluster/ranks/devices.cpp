#include "cluster/ranks/devices.h"

#include <fmt/core.h>

#include <set>
#include <thread>

#include "base/collect.h"
#include "base/environment.h"
#include "base/files/atomic_file.h"
#include "base/fingerprint.h"
#include "base/log.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "cluster/ranks/cluster.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/backends/gpu.h"
#include "delta/backends/reference/reference_backend.h"
#include "ml/debugging/debugger.h"
#include "ml/options/general_options.h"
#include "ml/options/training_options.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> self_tests_folder() {
  if (const fs::path cache = environment_variable("XDG_CACHE_HOME"); !cache.empty()) return cache / "delta/self-tests";
  if (const fs::path home = environment_variable("HOME"); !home.empty()) return home / ".cache/delta/self-tests";
  return std::nullopt;
}

void test_at_first_use(const Backends& backends, const Gpu& gpu) {
  const std::string subject =
      fmt::format("{}, {}, {}\n", gpu.name, precision_name(backends.back()->precision()), gpu_build_name());
  const std::optional<fs::path> folder = self_tests_folder();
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

// Every rank sees the fault, and the leader tells of it.
void fail_together(const std::string& message, const char* hint) {
  if (!is_follower()) throw Error(message, hint);
  next_order();
}

// One of the `usable` ones, by the rank's place on its machine; none if there are none. All ranks must call it.
// `of_all` gets every rank's compute capability.
std::vector<Gpu> gpu_of_rank(const std::vector<Gpu>& usable, bool must_be_alone, std::vector<Gpu>& of_all) {
  Cluster& ranks = *cluster();
  const Cluster::Neighbourhood machine = ranks.neighbourhood();
  // Where the scheduler shows each rank its own GPU only, that is the one.
  std::vector<Gpu> own;
  if (!usable.empty()) own.push_back(usable[machine.rank % usable.size()]);
  if (std::ssize(usable) > machine.size) {
    log::warning(fmt::format("a rank uses one GPU, so {} of this machine's {} are idle",
                             std::ssize(usable) - machine.size, usable.size()),
                 "start one rank for each GPU");
  }
  for (const int64_t capability : ranks.gather(own.empty() ? -1 : own[0].capability)) {
    if (capability >= 0) of_all.push_back({.capability = static_cast<int>(capability)});
  }
  if (of_all.empty()) return own;
  if (std::ssize(of_all) < ranks.size()) {
    fail_together(fmt::format("only {} of the {} ranks have a GPU", of_all.size(), ranks.size()),
                  "ask the scheduler for one for each, or give --gpus 0");
  }
  const std::span<const int64_t> identities = ranks.gather(own.at(0).identity);
  const size_t distinct = std::set(identities.begin(), identities.end()).size();
  if (must_be_alone && distinct < identities.size()) {
    fail_together(fmt::format("the {} ranks have only {} among them, and cannot share one in training", ranks.size(),
                              count_of(static_cast<int64_t>(distinct), "GPU")),
                  "start one rank for each GPU, or give --gpus 0");
  }
  return own;
}

// Also warns of cores that the launcher has left idle.
void describe_ranks(int threads) {
  const Cluster& ranks = *cluster();
  log::note(fmt::format("Sharing the work among {} ranks, of {} here [general.threads]", ranks.size(),
                        count_of(threads, "thread")));
  // Open MPI binds each of two ranks to one core, and each of more to a socket.
  const auto cores = static_cast<int>(std::thread::hardware_concurrency());
  const int used = available_cores() * ranks.neighbourhood().size;
  if (environment_variable("OMPI_MCA_orte_bound_at_launch").empty() || 2 * used >= cores) return;
  log::warning(fmt::format("mpirun has bound the ranks to {} of this machine's {} cores", used, cores),
               "if the rest are yours too, give mpirun --bind-to none");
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

  const auto names = collect(gpus, [](const Gpu& gpu) { return fmt::format("GPU {} ({})", gpu.index, gpu.name); });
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
  const DebugSettings debug{.step = config.find(option::kStep).value_or(false),
                            .watches = config.find(option::kWatch).value_or(std::vector<std::string>()),
                            .traces = config.find(option::kTrace).value_or(std::vector<Phase>())};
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
