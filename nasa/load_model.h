// The one way to load a model, whichever program made it.
#pragma once

#include <filesystem>

#include "formats/model_file.h"

namespace delta::ml {

Model load_model(const std::filesystem::path& path);

// A model that NASA DELTA saved gets its classes, targets and tile size from the config that is stored with it.
Model describe_keras_model(keras::Import import);

// Of a foreign model: whether NASA DELTA saved it, so that that program's defaults apply.
inline bool is_nasa_model(const Model& model) { return model.maker == Maker::none; }

}  // namespace delta::ml
