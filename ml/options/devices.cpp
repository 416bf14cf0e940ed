#include "ml/options/devices.h"

#include "delta/backends/cpu/cpu_backend.h"
#include "ml/options/debug_options.h"
#include "ml/options/options.h"

namespace delta::ml {

Engine make_engine(const config::Config& config) {
  Engine engine(make_cpu_backend(thread_count(config)));
  if (const DebugSettings debug = debug_settings(config); debug.any()) engine.supervise(make_debugger(debug));
  return engine;
}

}  // namespace delta::ml
