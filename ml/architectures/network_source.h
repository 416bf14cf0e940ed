// Where a network comes from (built in, a file, or the config itself), and the unrolling of its templates and loops.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "config/config.h"
#include "ml/data/inputs.h"
#include "ml/model/model.h"

namespace delta::ml {

// All as written, with their expressions.
struct NetworkSource {
  std::string name;  // for messages
  bool built_in = false;
  config::Value layers;
  config::Value params;
  config::Value templates;
  config::Value settings;
  // Its weights come from another program, which the plan takes care not to wash out.
  bool is_pretrained = false;
  ModelLoader load_model;  // for Pretrained layers
};

std::vector<std::string> built_in_networks();

using FileFinder = std::function<std::filesystem::path(const config::Value& name)>;
// What train.network says; the built-in U-Net if it says nothing.
NetworkSource network_source(const config::Config& config, ModelLoader load_model, const FileFinder& find_file);

// The plain list of layers, with the params, num_bands and num_classes filled in.
config::Value unrolled_layers(const NetworkSource& source, const config::Value& bands, const config::Value& classes);
// The same with num_bands and num_classes left as words. There is none if something is computed from them.
std::optional<config::Value> unrolled_layers(const NetworkSource& source);

// The params with their expressions worked out, or as written if they need the data.
config::Value resolved_params(const NetworkSource& source);

Network make_network(const NetworkSource& source, int64_t bands, int64_t classes);

// For plain layers, such as a model's, in which nothing is an expression.
NetworkSource source_of(std::string name, const config::Value& layers);

}  // namespace delta::ml
