#include "formats/native/delta_file.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>

#include "base/files/atomic_file.h"
#include "config/json.h"
#include "formats/native/description.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kFirstVersion = 1;
constexpr int64_t kFormatVersion = 2;
constexpr const char* kVersionKey = "delta.version";
constexpr const char* kDescriptionKey = "delta.description";
constexpr const char* kChecksumKey = "delta.crc32";
// Its value is how the names of attached arrays begin. The group's name and a slash follow.
constexpr const char* kAttachmentsKey = "delta.checkpoint";
constexpr const char* kAttachmentPrefix = "__checkpoint__/";

std::string checksum(const std::string& description, const WeightViews& weights, const Texts& texts) {
  uLong crc = 0;
  const auto add = [&](const auto& array) {
    if (!array.empty())
      crc = crc32_z(crc, reinterpret_cast<const Bytef*>(array.data()), array.size() * sizeof(array[0]));
  };
  add(description);
  for (const auto& [name, weight] : weights) {
    add(name);
    add(weight->shape);
    add(weight->values);
  }
  for (const auto& [name, text] : texts) {
    add(name);
    add(text);
  }
  return fmt::format("{:08x}", crc);
}

void check_version(const Metadata& metadata) {
  if (!metadata.contains(kVersionKey) || !metadata.contains(kDescriptionKey) || !metadata.contains(kChecksumKey)) {
    throw Error("it is a safetensors file, but not a .delta model", "name a file that 'delta train' wrote");
  }
  const config::Value version = config::Value::unquoted(metadata.at(kVersionKey));
  if (version != config::Value(kFirstVersion) && version != config::Value(kFormatVersion)) {
    throw Unsupported(fmt::format("it has format version {}, and this program reads versions {} and {}",
                                  version.describe(), kFirstVersion, kFormatVersion),
                      "install a newer delta");
  }
}

Metadata metadata_of(const Model& model, const WeightViews& weights, const Texts& texts = {}) {
  const std::string description = config::to_json(describe_model(model));
  // A model that is only converted stays readable where it was, and its maps stay up to date.
  return {{kVersionKey, std::to_string(model.inputs.seen ? kFormatVersion : kFirstVersion)},
          {kDescriptionKey, description},
          {kChecksumKey, checksum(description, weights, texts)}};
}

}  // namespace

Metadata own_metadata(const Model& model) { return metadata_of(model, views_of(model.weights)); }

bool is_own_metadata(const Metadata& metadata) { return metadata.contains(kDescriptionKey); }

Model described_model(const Metadata& metadata) {
  check_version(metadata);
  return read_description(config::parse_json(metadata.at(kDescriptionKey)));
}

void check_checksum(const Metadata& metadata, const Weights& weights, const Texts& texts) {
  if (checksum(metadata.at(kDescriptionKey), views_of(weights), texts) != metadata.at(kChecksumKey)) {
    throw Error("it is damaged: its checksum does not match", "copy or download it again");
  }
}

void save_with_attachments(const Model& model, const Attachments& attachments, const fs::path& path) {
  WeightViews weights = views_of(model.weights);
  for (const auto& [group, members] : attachments.groups) {
    for (const auto& [name, weight] : *members)
      weights[fmt::format("{}{}/{}", kAttachmentPrefix, group, name)] = &weight;
  }
  Texts texts;
  for (const auto& [name, text] : attachments.texts) texts[kAttachmentPrefix + name] = text;
  Metadata metadata = metadata_of(model, weights, texts);
  metadata[kAttachmentsKey] = kAttachmentPrefix;
  AtomicFile file(path);
  encode_safetensors(metadata, weights, texts, [&](std::string_view piece) { file.append(piece); });
  file.commit();
}

CheckpointContents load_with_attachments(const fs::path& path) {
  const SafetensorsReader file(path);
  check_version(file.metadata());
  const bool is_checkpoint = file.metadata().contains(kAttachmentsKey);
  Texts texts;
  Weights weights = file.read_weights(is_checkpoint ? &texts : nullptr);
  check_checksum(file.metadata(), weights, texts);
  CheckpointContents contents{described_model(file.metadata())};
  const size_t start = std::string_view(kAttachmentPrefix).size();
  for (auto& [name, weight] : weights) {
    if (is_checkpoint && name.starts_with(kAttachmentPrefix)) {
      const size_t slash = name.find('/', start);
      contents.groups[name.substr(start, slash - start)][name.substr(slash + 1)] = std::move(weight);
    } else {
      contents.model.weights[name] = std::move(weight);
    }
  }
  for (auto& [name, text] : texts) contents.texts[name.substr(std::min(start, name.size()))] = std::move(text);
  check_model(contents.model);
  return contents;
}

bool has_attachments(const fs::path& path) {
  try {
    return SafetensorsReader(path).metadata().contains(kAttachmentsKey);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace delta::ml
