// The keys that say what classifying writes. They are the flags of `delta classify` too.
#pragma once

#include "config/config.h"

namespace delta::ml {

const config::OptionList& output_options();

namespace option {

extern const config::Option<std::string> kEvaluationOutput;
extern const config::Option<std::string> kEvaluationProbabilities;

}  // namespace option
}  // namespace delta::ml
