// Times the table of operations on enlarged images, for each instruction set: operation_speed [PART-OF-NAME] [ZOOM]
#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "base/system/machine.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/conformance/self_test.h"

namespace {

double best_seconds(delta::TapeMachine& machine) {
  double best = 1e9;
  for (int run = 0; run < 5; ++run) {
    const auto start = std::chrono::steady_clock::now();
    machine.run();
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace

int main(int count, char** words) {
  using namespace delta;
  const std::string wanted = count > 1 ? words[1] : "";
  const int64_t zoom = count > 2 ? std::stoi(words[2]) : 8;
  for (const conformance::Case& row : conformance::cases()) {
    if (row.name.find(wanted) == std::string::npos) continue;
    const conformance::Experiment experiment = row.experiment(DType::f32, zoom);
    fmt::print("{:36}", row.name);
    for (const std::string& set : cpu_instruction_sets()) {
      Engine engine(make_cpu_backend(available_cores(), set));
      const auto machine = experiment.load(engine);
      fmt::print("  {} {:6.1f}", set, machine->program().flops() / best_seconds(*machine) / 1e9);
    }
    fmt::print("  GFLOP/s\n");
  }
}
