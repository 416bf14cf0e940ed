// ONNX files: see docs/onnx.md.
#pragma once

#include <filesystem>
#include <string>

#include "ml/model/model.h"

namespace delta::ml::onnx {

// delta's own export comes back as the model that it was. Of a foreign one, the first output must be a map if
// `needs_map`; otherwise all outputs are taken, as of an encoder. Errors are clauses about the file.
Model read_model(const std::filesystem::path& path, bool needs_map);

std::string encode(const Model& model);

}  // namespace delta::ml::onnx
