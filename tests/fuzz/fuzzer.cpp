// The entry points for libFuzzer. DELTA_FUZZ_TARGET names the target, and its seeds are written to DELTA_FUZZ_CORPUS.
#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "base/environment.h"
#include "tests/fuzz/targets.h"

namespace {

const delta::fuzz::Target* chosen = nullptr;

}  // namespace

// Without a target, it lists them.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const std::string name = delta::environment_variable("DELTA_FUZZ_TARGET");
  for (const delta::fuzz::Target& target : delta::fuzz::all_targets()) {
    if (name.empty()) fmt::print("{}\n", target.name);
    if (target.name == name) chosen = &target;
  }
  if (chosen == nullptr) {
    if (!name.empty()) fmt::print(stderr, "there is no target '{}'\n", name);
    std::exit(name.empty() ? 0 : 2);
  }
  const std::filesystem::path corpus = delta::environment_variable("DELTA_FUZZ_CORPUS");
  int number = 0;
  for (const std::string& seed : chosen->seeds()) {
    if (!corpus.empty()) std::ofstream(corpus / fmt::format("seed-{}", ++number), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  delta::fuzz::accepts(*chosen, {reinterpret_cast<const char*>(data), size});
  return 0;
}
