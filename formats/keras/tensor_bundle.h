// TensorFlow's checkpoint format: an index, which is a LevelDB table of protobuf messages, and files of raw arrays.
#pragma once

#include <google/protobuf/unknown_field_set.h>

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ml/networks/weights.h"

namespace delta::ml::keras {

// All that is read is compared with its checksum.
class TensorBundle {
 public:
  explicit TensorBundle(std::filesystem::path folder);

  Weight array(std::string_view key);
  std::string text(std::string_view key);

 private:
  const std::string& entry(std::string_view key) const;
  std::string stored_bytes(std::string_view key);

  std::filesystem::path folder_;
  std::map<std::string, std::string, std::less<>> entries_;
  uint64_t room_;  // bytes that may still be read
};

// A protobuf message, read without its schema. A field that is absent is zero or empty.
class Message {
 public:
  explicit Message(std::string_view bytes);

  uint64_t number(int field) const;
  std::string text(int field) const;
  std::vector<std::string> texts(int field) const;

 private:
  google::protobuf::UnknownFieldSet fields_;
};

// One of a SavedModel's small files, whole.
std::string read_part(const std::filesystem::path& path);

}  // namespace delta::ml::keras
