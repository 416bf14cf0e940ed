#include "delta/backends/gpu.h"

#include <fmt/core.h>

#include <filesystem>

#include "base/system/modules.h"

namespace delta {
namespace {

namespace fs = std::filesystem;

struct Module {
  const GpuDriver* driver = nullptr;
  GpuSurvey survey;
};

// It is never unloaded, since backends and exceptions point into it.
Module load() {
  // The module's libraries take a gigabyte of addresses, and time to load.
  if (!can_load_library("libcuda.so.1")) return {};
  if (!fs::exists(module_path("cuda"))) return {.survey = {.problem = "this build has no CUDA module"}};
  const auto [entry, problem] = load_module("cuda", "delta_gpu_driver", Symbols::own);
  if (entry == nullptr) return {.survey = {.problem = problem}};
  const GpuDriver* driver = reinterpret_cast<decltype(&delta_gpu_driver)>(entry)();
  return {driver, driver->survey()};
}

const Module& loaded() {
  static const Module module = load();
  return module;
}

}  // namespace

const GpuSurvey& survey_gpus() { return loaded().survey; }

std::shared_ptr<Backend> make_gpu_backend(const Gpu& gpu, DType precision) {
  DELTA_ASSERT(loaded().driver != nullptr && gpu.problem.empty());
  return loaded().driver->make_backend(gpu, precision);
}

std::string gpu_build_name() {
  return fmt::format("{}, module of {} bytes from {}", survey_gpus().versions, fs::file_size(module_path("cuda")),
                     fs::last_write_time(module_path("cuda")).time_since_epoch().count());
}

}  // namespace delta
