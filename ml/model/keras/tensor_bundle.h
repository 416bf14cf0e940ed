// TensorFlow's checkpoint format: an index, which is a LevelDB table of protobuf messages, and files of raw arrays.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ml/networks/weights.h"

namespace delta::ml::keras {

// The arrays in `folder` whose keys are wanted. All that is read is compared with its checksum.
Weights read_tensor_bundle(const std::filesystem::path& folder, const std::function<bool(const std::string&)>& wanted);

// A protobuf message, read without its schema. It refers to `bytes`. A field that is absent is zero or empty.
class Message {
 public:
  explicit Message(std::string_view bytes);

  uint64_t number(uint64_t field) const;
  std::string_view text(uint64_t field) const;
  std::vector<std::string_view> texts(uint64_t field) const;

 private:
  struct Field {
    uint64_t id = 0;
    uint64_t number = 0;
    std::string_view text;
  };

  std::vector<Field> fields_;
};

// One of a SavedModel's small files, whole.
std::string read_part(const std::filesystem::path& path);

}  // namespace delta::ml::keras
