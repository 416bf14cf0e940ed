// Finds the model that a command means when it names only configs.
#pragma once

#include <filesystem>

#include "config/layers/layering.h"

namespace delta::ml {

// The newest finished run of the configs. Refuses one that --set's settings would have trained in another way.
// `config` is made of `layers`.
std::filesystem::path run_of_configs(const config::Layers& layers, const config::Config& config);

}  // namespace delta::ml
