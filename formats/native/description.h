// All of a model but its weights, as plain data.
#pragma once

#include "config/value.h"
#include "ml/model/model.h"

namespace delta::ml {

config::Value describe_model(const Model& model);

// The result has no weights.
Model read_description(const config::Value& description);

}  // namespace delta::ml
