// Pretrained, PretrainedUNet and EfficientNet, which stand for many plain layers named "outer/inner".
#pragma once

#include <vector>

#include "config/schema.h"
#include "ml/model/model.h"

namespace delta::ml {

const std::vector<config::NamedSchema>& composite_layers();

// Relative to the file that names it, or to the working directory if it is only there.
std::string existing_path(const config::Value& written);

// The layers with the files that they name made absolute.
config::Value with_absolute_files(config::Value layers);

// As read_layers(), but with composites.
Network read_layers_with_composites(const config::Value& layers, const ModelLoader& load_model);

}  // namespace delta::ml
