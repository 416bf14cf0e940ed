#include "ml/options/devices.h"

#include "delta/backends/cpu/cpu_backend.h"
#include "ml/options/options.h"

namespace delta::ml {

Engine make_engine(const config::Config& config) { return Engine(make_cpu_backend(thread_count(config))); }

}  // namespace delta::ml
