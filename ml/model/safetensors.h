// The safetensors container: a length, a JSON header, then little-endian float32 arrays.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "config/value.h"
#include "ml/networks/weights.h"

namespace delta::ml {

using Metadata = std::map<std::string, std::string>;

std::string encode_safetensors(const Metadata& metadata, const Weights& weights);

// Reads in two steps, so that a file can be refused by its metadata before its arrays are touched. It allocates no
// more than the file holds. Errors are clauses about the file ("it is cut short"), for the caller to introduce.
class SafetensorsReader {
 public:
  explicit SafetensorsReader(std::filesystem::path path);

  const Metadata& metadata() const { return metadata_; }
  Weights read_weights() const;

 private:
  std::filesystem::path path_;
  int64_t data_start_ = 0;
  int64_t data_bytes_ = 0;
  Metadata metadata_;
  config::Value arrays_;
};

}  // namespace delta::ml
