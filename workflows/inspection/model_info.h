// What `delta info` says of a model: what it takes, what it gives, and how large it is.
#pragma once

#include <filesystem>
#include <string>

#include "config/value.h"
#include "ml/model/model.h"

namespace delta::ml {

std::string model_text(const Model& model, const std::filesystem::path& path);
config::Value model_fields(const Model& model, const std::filesystem::path& path);

}  // namespace delta::ml
