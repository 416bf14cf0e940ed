// The .delta format of docs/model-format.md, and the metadata by which an exported model is known again.
// Errors are clauses about the file, for the caller to introduce.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "formats/native/safetensors.h"
#include "ml/model/model.h"

namespace delta::ml {

// The format's version, the model's description and a checksum. Every format that delta writes holds them.
Metadata own_metadata(const Model& model);
bool is_own_metadata(const Metadata& metadata);
// The result has no weights.
Model described_model(const Metadata& metadata);
void check_checksum(const Metadata& metadata, const Weights& weights, const Texts& texts = {});

// What a checkpoint holds beside its model. Any other reader passes over it, so a checkpoint serves as a model.
struct Attachments {
  std::map<std::string, const Weights*> groups;
  std::map<std::string, std::string> texts;
};

struct CheckpointContents {
  Model model;
  std::map<std::string, Weights> groups;  // without the empty ones
  std::map<std::string, std::string> texts;
};

void save_with_attachments(const Model& model, const Attachments& attachments, const std::filesystem::path& path);
// Reads any .delta file.
CheckpointContents load_with_attachments(const std::filesystem::path& path);
// By its header alone.
bool has_attachments(const std::filesystem::path& path);

}  // namespace delta::ml
