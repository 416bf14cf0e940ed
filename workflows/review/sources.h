// Finds the data that a review is about.
#pragma once

#include <filesystem>

#include "config/config.h"

namespace delta::ml {

// If `given` names no training images: the data of the run that `model` is or came from, under whatever `given` sets.
// Throws if there is no such run.
config::Config with_data_of_run(const config::Config& given, const std::filesystem::path& model);

}  // namespace delta::ml
