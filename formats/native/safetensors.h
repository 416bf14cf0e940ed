// The safetensors container: a length, a JSON header, then arrays of little-endian float32 or of bytes.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "base/error.h"
#include "config/value.h"
#include "ml/networks/weights.h"

namespace delta::ml {

// For a file that may be sound, although this program cannot load it here.
class Unsupported : public Error {
 public:
  using Error::Error;
};

using Metadata = std::map<std::string, std::string>;

// Arrays of bytes, for what may be too long for the header.
using Texts = std::map<std::string, std::string>;
// By name, so that arrays from several places are written without being copied.
using WeightViews = std::map<std::string, const Weight*>;

WeightViews views_of(const Weights& weights);

// Hands `write` the file in pieces.
void encode_safetensors(const Metadata& metadata, const WeightViews& weights, const Texts& texts,
                        const std::function<void(std::string_view)>& write);
std::string encode_safetensors(const Metadata& metadata, const Weights& weights);

// Reads in two steps, so that a file can be refused by its metadata before its arrays are touched. It allocates no
// more than the file holds. Errors are clauses about the file ("it is cut short"), for the caller to introduce.
class SafetensorsReader {
 public:
  explicit SafetensorsReader(const std::filesystem::path& path);

  const Metadata& metadata() const { return metadata_; }
  // Texts are refused unless there is a place for them.
  Weights read_weights(Texts* texts = nullptr) const;

 private:
  std::filesystem::path path_;
  int64_t data_start_ = 0;
  int64_t data_bytes_ = 0;
  Metadata metadata_;
  config::Value arrays_;
};

}  // namespace delta::ml
