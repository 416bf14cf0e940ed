// Readies a trained model for use under a config.
#pragma once

#include <filesystem>
#include <memory>

#include "config/config.h"
#include "ml/model/model.h"

namespace delta {
class Engine;
}

namespace delta::ml {

// What the model stores wins over defaults, and a config that contradicts it is an error. The config may add validity
// rules where training left them to the files.
Model load_model_for(const std::filesystem::path& path, const config::Config& config);

// An engine that holds the model's weights, with the config's threads.
std::unique_ptr<Engine> make_engine(const Model& model, const config::Config& config);

}  // namespace delta::ml
