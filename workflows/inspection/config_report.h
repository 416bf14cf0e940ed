// What `delta dump` prints.
#pragma once

#include "config/config.h"

namespace delta::ml {

// Sets the part of the plan that needs no data, and unrolls the network unless it is built in or needs the data.
void resolve_without_data(config::Config& config);

// The JSON Schema of a config, and that of a network's file.
config::Value config_json_schema();
config::Value network_json_schema();

}  // namespace delta::ml
