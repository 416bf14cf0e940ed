// What a Keras 2 model file holds, apart from the format that holds it. The readers' errors are clauses about the file
// ("it is truncated"), for the caller to introduce.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "ml/networks/weights.h"

namespace delta::ml::keras {

struct Array {
  std::string name;  // as in "conv2d/kernel", without TensorFlow's ":0"
  Weight weight;
};

// The weights of one layer of the outermost model. A nested model is one layer.
struct Group {
  std::string name;
  std::vector<Array> arrays;
};

struct File {
  std::map<std::string, std::string> attributes;
  std::vector<Group> groups;
};

inline constexpr const char* kNetworkAttribute = "model_config";      // JSON; a file of weights alone has none
inline constexpr const char* kTrainingAttribute = "training_config";  // JSON; a SavedModel has it in its network's
inline constexpr const char* kVersionAttribute = "keras_version";
inline constexpr const char* kNasaConfigAttribute = "delta";  // YAML

bool is_hdf5(const std::filesystem::path& path);
// Reads in a child process, as damage can crash the HDF5 library.
File read_hdf5(const std::filesystem::path& path);
// Equal files give equal bytes.
std::string encode_hdf5(const File& file);

bool is_saved_model(const std::filesystem::path& folder);
// Its arrays have their full names, as in "encoder/conv2d/kernel", and are in no order.
File read_saved_model(const std::filesystem::path& folder);

}  // namespace delta::ml::keras
