#include "ml/options/devices.h"

#include "delta/backends/reference/reference_backend.h"

namespace delta::ml {

Engine make_engine(const config::Config&) { return Engine(make_reference_backend()); }

}  // namespace delta::ml
