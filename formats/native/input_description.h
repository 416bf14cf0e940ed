// The `inputs` part of a model's description.
#pragma once

#include "config/value.h"
#include "ml/data/inputs.h"

namespace delta::ml {

config::Value describe_inputs(const InputDescription& inputs);
InputDescription read_inputs(const config::Value& map);

}  // namespace delta::ml
