#include "ml/options/devices.h"

#include <fmt/core.h>

#include <cstdlib>

#include "base/atomic_file.h"
#include "base/fingerprint.h"
#include "base/log.h"
#include "base/wording.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/backends/gpu_module.h"
#include "delta/backends/reference/reference_backend.h"
#include "ml/options/debug_options.h"
#include "ml/options/nasa_options.h"
#include "ml/options/options.h"
#include "ml/options/training_options.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> passes_folder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != 0)
    return fs::path(cache) / "delta/self-tests";
  if (const char* home = std::getenv("HOME"); home != nullptr && *home != 0)
    return fs::path(home) / ".cache/delta/self-tests";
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

Backends make_backends(const config::Config& config) {
  const DeviceRequest request = device_request(config);
  GpuChoice choice = request.gpus == 0 ? GpuChoice() : choose_gpus(survey_gpus(), request.gpus);
  if (!choice.notice.empty())
    log::warning(choice.notice, choice.gpus.empty() ? "computing on the CPU; --gpus 0 asks for that" : "");
  if (choice.gpus.size() > 1) {
    log::warning(fmt::format("only the first of {} is used: this build cannot share work among them",
                             count_of(std::ssize(choice.gpus), "GPU")),
                 "--gpus 1 asks for that, and CUDA_VISIBLE_DEVICES chooses which");
    choice.gpus.resize(1);
  }
  const auto [precision, reason] = choose_precision(choice.gpus, request);
  Backends backends{make_cpu_backend(thread_count(config))};
  if (choice.gpus.empty()) return backends;
  const Gpu& gpu = choice.gpus.front();
  log::note(fmt::format("Computing on GPU {} ({}) [general.gpus] in {}, since {} [train.precision]", gpu.index,
                        gpu.name, precision_name(precision), reason));
  backends.push_back(make_gpu_backend(gpu, precision));
  test_at_first_use(backends, gpu);
  return backends;
}

}  // namespace

DeviceRequest device_request(const config::Config& config) {
  return {config.find(option::kGpus), config.find(option::kPrecision), config.get(option::kDisableMixedPrecision)};
}

Engine make_engine(const config::Config& config) {
  Engine engine(make_backends(config));
  if (const DebugSettings debug = debug_settings(config); debug.any()) engine.supervise(make_debugger(debug));
  return engine;
}

conformance::SelfTest test_device(const Backends& backends, conformance::Thoroughness thoroughness) {
  const DType precision = backends.back()->precision();
  const bool cpu_can_judge = backends.size() > 1 && !is_half(precision);
  return conformance::self_test(backends, {cpu_can_judge ? backends.front() : make_reference_backend(precision)},
                                thoroughness);
}

}  // namespace delta::ml
