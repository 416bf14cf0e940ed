// Readies a trained model for use under a config.
#pragma once

#include <filesystem>
#include <functional>

#include "config/config.h"
#include "delta/engine.h"
#include "ml/prediction/predictor.h"

namespace delta::ml {

// What the model stores wins over defaults, and a config that contradicts it is an error. The config may give another
// nodata value, rename and recolour the classes, and add validity rules where training left them to the files. A
// foreign model stores next to nothing, so it is completed from the config, and is then foreign no more.
// `as_autoencoder` says what its outputs are.
Model load_model_for(const std::filesystem::path& path, const config::Config& config, bool as_autoencoder = false);

// Adds the validity rules that training left to the files. Throws if other rules, bands or indices are given.
void merge_image_settings(const imagery::ImageSettings& given, InputDescription& inputs);

// By --tta and --with. `load` gets each further model's path.
Averaging averaging_for(const Model& first, const config::Config& config,
                        const std::function<Model(const std::string&)>& load);

// An engine that holds the model's weights, on the config's devices.
Engine engine_for(const Model& model, const config::Config& config);

}  // namespace delta::ml
