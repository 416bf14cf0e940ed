// ONNX files: see docs/onnx.md. A build without ONNX's library refuses them.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "ml/model/model.h"

namespace delta::ml::onnx {

using Metadata = std::map<std::string, std::string>;

// What delta itself exported, with the weights as it names them.
struct OwnExport {
  Metadata metadata;
  Weights weights;
};

// Unset unless the file has `key` in its metadata, and the graph that was exported with it.
std::optional<OwnExport> read_own_export(const std::filesystem::path& path, const std::string& key);

// As foreign models. The first needs a map as its first output; the second takes all outputs, as of an encoder.
// Errors are clauses about the file.
Model import_model(const std::filesystem::path& path);
Model import_layers(const std::filesystem::path& path);

std::string encode(const Model& model, const Metadata& metadata);

}  // namespace delta::ml::onnx
