// The keys behind --step, --watch and --trace.
#pragma once

#include "config/config.h"
#include "ml/debugging/debugger.h"

namespace delta::ml {

const config::OptionList& debug_options();
DebugSettings debug_settings(const config::Config& config);

namespace option {

extern const config::Option<bool> kStep;
extern const config::Option<std::vector<std::string>> kWatch;
extern const config::Option<std::vector<Phase>> kTrace;

}  // namespace option
}  // namespace delta::ml
