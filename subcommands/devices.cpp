// delta devices: lists what can compute, and tests it.
#include "cluster/ranks/devices.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/backends/gpu.h"
#include "runs/config/options.h"
#include "subcommands/commands.h"

namespace delta::cli {
namespace {

using config::Value;

struct Device {
  std::string name;
  int64_t memory_bytes;
  ml::PrecisionChoice precision;
  std::optional<Gpu> gpu;
  std::optional<conformance::SelfTest> test;

  std::string problem() const { return gpu ? gpu->problem : ""; }
};

std::string verdict_of(const conformance::SelfTest& test) {
  if (test.failures.empty()) return fmt::format("all {} checks passed", test.checks);
  return fmt::format("{} of {} checks failed:\n    {}", test.failures.size(), test.checks,
                     join(test.failures, "\n    "));
}

std::string as_text(const Device& device) {
  const std::string state =
      device.problem().empty()
          ? fmt::format("{}, since {}", ml::precision_name(device.precision.precision), device.precision.reason)
          : "cannot be used: " + device.problem();
  return fmt::format("{}, {}: {}\n{}", device.name, format_bytes(static_cast<double>(device.memory_bytes)), state,
                     device.test ? "  " + verdict_of(*device.test) + "\n" : "");
}

Value as_json(const conformance::SelfTest& test) {
  return Value::map({{"checks", test.checks}, {"failures", Value::list({test.failures.begin(), test.failures.end()})}});
}

Value as_json(const Device& device) {
  Value row = Value::map({{"name", device.name},
                          {"kind", device.gpu ? "gpu" : "cpu"},
                          {"memory_bytes", device.memory_bytes},
                          {"precision", ml::precision_name(device.precision.precision)}});
  if (device.gpu) row["compute_capability"] = ml::capability_name(device.gpu->capability);
  if (!device.problem().empty()) row["problem"] = device.problem();
  if (device.test) row["self_test"] = as_json(*device.test);
  return row;
}

void run_devices(const Invocation& invocation) {
  const config::Config config = invocation.load_config();
  const ml::DeviceRequest request = ml::device_request(config);
  const std::shared_ptr<Backend> cpu = make_cpu_backend(ml::thread_count(config));
  std::vector<Device> devices{{cpu->name(), available_memory(), {DType::f32, "it is the CPU"}}};
  const GpuSurvey survey = request.gpus == 0 ? GpuSurvey() : survey_gpus();
  if (!survey.problem.empty()) log::warning("no GPU can be used: " + survey.problem);
  for (const Gpu& gpu : survey.gpus) {
    devices.push_back({fmt::format("GPU {} ({})", gpu.index, gpu.name), gpu.memory_bytes,
                       ml::choose_precision({&gpu, 1}, request), gpu});
  }

  std::vector<Value> rows;
  std::vector<Backends> team;
  bool has_failed = false;
  for (Device& device : devices) {
    if (invocation.has("--self-test") && device.problem().empty()) {
      Backends backends{cpu};
      if (device.gpu) backends.push_back(make_gpu_backend(*device.gpu, device.precision.precision));
      device.test = ml::test_device(backends, conformance::Thoroughness::full);
      if (device.gpu) team.push_back(backends);
      has_failed = has_failed || !device.test->failures.empty();
    }
    rows.push_back(as_json(device));
    if (!invocation.has("--json")) print(as_text(device));
  }
  Value report = Value::map({{"devices", Value::list(std::move(rows))}});
  if (team.size() > 1 && !has_failed) {
    Engine engine = Engine::team_of(team);
    const conformance::SelfTest test = conformance::team_test(engine);
    has_failed = !test.failures.empty();
    report["team_test"] = as_json(test);
    if (!invocation.has("--json")) print(fmt::format("Sums over all GPUs: {}\n", verdict_of(test)));
  }
  if (invocation.has("--json")) print_json(report);
  if (has_failed)
    throw Error("a device failed its self-test", "--gpus 0 computes on the CPU; please report this output");
}

}  // namespace

Command devices_command() {
  return {.name = "devices",
          .summary = "Lists the CPU and the GPUs, with the precision that each would get.",
          .flags = {{"--self-test", "", "Checks every operation, and a few steps of training, on each."}, json_flag()},
          .run = run_devices};
}

}  // namespace delta::cli
