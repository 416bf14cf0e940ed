// Lets an earlier run's parameters replace the local ones, as --params-from does.
#pragma once

#include <string>

#include "config/layers/layering.h"

namespace delta::ml {

// `source` is a run folder or "mlflow:RUN_ID". A run that delta recorded is taken whole, so that it repeats: of the
// local values only incidental ones that it had unset are left. Any other replaces just the options that it has. Where
// MLflow is, and whether to use it, always stay as they are here. Each change is printed.
config::Config with_stored_parameters(const config::Layers& layers, const std::string& source);

}  // namespace delta::ml
