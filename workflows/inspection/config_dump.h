// `delta dump`: the config as delta understands it, and the schemas of its files.
#pragma once

#include "config/config.h"

namespace delta::ml {

struct DumpRequest {
  bool reads_data = false;  // otherwise only the recipe is planned
  bool with_origins = false;
};

// Without secrets.
config::Value dump_config(config::Config config, const DumpRequest& request);

// The JSON Schema of a config, and that of a network's file.
config::Value config_json_schema();
config::Value network_json_schema();

}  // namespace delta::ml
