// Finds the data that a review is about.
#pragma once

#include <filesystem>

#include "config/config.h"
#include "ml/model/model.h"

namespace delta::ml {

// If `given` names no training images: the data of the run that `model` is or came from, under whatever `given` sets.
// Throws if there is no such run.
config::Config with_data_of_run(const config::Config& given, const std::filesystem::path& model);

// Whether the labels are to be read with the model's classes, under their old names or their new. If so, it takes the
// config's list of classes away, as mended labels may have more.
bool open_classes_of(const Model& model, config::Config& config);

}  // namespace delta::ml
