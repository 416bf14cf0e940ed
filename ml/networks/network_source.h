// Where a network comes from (built in, a file, or the config itself), before its parameters are filled in.
#pragma once

#include <string>

#include "config/config.h"
#include "ml/networks/network.h"

namespace delta::ml {

struct NetworkSource {
  std::string name;  // for messages
  bool built_in = false;
  config::Value layers;
  config::Value params;
};

// What train.network says; the built-in U-Net if it says nothing.
NetworkSource network_source(const config::Config& config);

// Fills in the parameters, num_bands and num_classes.
Network make_network(const NetworkSource& source, int64_t bands, int64_t classes);

}  // namespace delta::ml
