// Converts a model between the .delta, .h5 and .onnx formats.
#pragma once

#include <filesystem>
#include <optional>

#include "config/config.h"

namespace delta::ml {

struct ExportRequest {
  std::filesystem::path model;
  std::filesystem::path output;  // its extension chooses the format
  // Renames and recolours classes, and completes a foreign model. Leave it unset rather than default, or the default
  // preprocessing is stored as if known.
  std::optional<config::Config> config;
  bool overwrite = false;
};

struct ExportResult {
  bool needs_config = false;  // like its foreign source, it does not know its preprocessing
};

ExportResult export_model(const ExportRequest& request);

}  // namespace delta::ml
