#include "ml/model/model.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>

#include "base/atomic_file.h"
#include "base/wording.h"
#include "config/json.h"
#include "ml/model/description.h"
#include "ml/model/safetensors.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kFormatVersion = 1;
constexpr const char* kVersionKey = "delta.version";
constexpr const char* kDescriptionKey = "delta.description";
constexpr const char* kChecksumKey = "delta.crc32";

std::string checksum(const std::string& description, const Weights& weights) {
  uLong crc = 0;
  const auto add = [&](const auto& array) {
    if (!array.empty())
      crc = crc32_z(crc, reinterpret_cast<const Bytef*>(array.data()), array.size() * sizeof(array[0]));
  };
  add(description);
  for (const auto& [name, weight] : weights) {
    add(name);
    add(weight.shape);
    add(weight.values);
  }
  return fmt::format("{:08x}", crc);
}

void check_version(const Metadata& metadata) {
  if (!metadata.contains(kVersionKey) || !metadata.contains(kDescriptionKey) || !metadata.contains(kChecksumKey)) {
    throw Error("it is a safetensors file, but not a .delta model", "name a file that 'delta train' wrote");
  }
  const config::Value version = config::Value::unquoted(metadata.at(kVersionKey));
  if (version != config::Value(kFormatVersion)) {
    throw Error(
        fmt::format("it has format version {}, and this program reads version {}", version.describe(), kFormatVersion),
        "install a newer delta");
  }
}

void check_output_kind(const Model& model, int64_t channels) {
  const auto& targets = model.output.targets;
  const auto is_given = [](const std::vector<double>& row) { return !row.empty(); };
  const auto fits = [&](const std::vector<double>& row) { return row.empty() || std::ssize(row) == channels; };
  switch (model.output.kind) {
    case OutputDescription::Kind::classes:
      if (channels != std::ssize(model.classes)) throw Error("its network's outputs are not its classes");
      break;
    case OutputDescription::Kind::targets:
      if (targets.size() != model.classes.size() || !std::ranges::all_of(targets, fits) ||
          std::ranges::none_of(targets, is_given)) {
        throw Error("its classes' targets do not fit its network's outputs");
      }
      break;
    case OutputDescription::Kind::reconstruction:
      if (channels != std::ssize(model.inputs.bands)) throw Error("its network's outputs are not its bands");
      break;
  }
}

void check_weights(const Model& model) {
  const NetworkShape shape = model.shape();
  check_output_kind(model, shape.output_channels);
  if (shape.weights.size() != model.weights.size()) throw Error("its weights are not those of its network");
  for (const WeightDeclaration& declared : shape.weights) {
    const auto found = model.weights.find(declared.name);
    if (found == model.weights.end() || found->second.shape != declared.shape) {
      throw Error(fmt::format("the weight '{}' is missing or has the wrong shape", declared.name));
    }
    if (!is_finite(found->second)) {
      throw Error(fmt::format("the weight '{}' is not finite", declared.name),
                  "train again with a lower learning rate");
    }
  }
}

Model read_model(const fs::path& path) {
  const SafetensorsReader file(path);
  check_version(file.metadata());
  const std::string& description = file.metadata().at(kDescriptionKey);
  Weights weights = file.read_weights();
  if (checksum(description, weights) != file.metadata().at(kChecksumKey)) {
    throw Error("it is damaged: its checksum does not match", "copy or download it again");
  }
  Model model = read_description(config::parse_json(description));
  model.weights = std::move(weights);
  check_weights(model);
  return model;
}

}  // namespace

void save_model(const Model& model, const fs::path& path) {
  const std::string description = config::to_json(describe_model(model));
  const Metadata metadata = {{kVersionKey, std::to_string(kFormatVersion)},
                             {kDescriptionKey, description},
                             {kChecksumKey, checksum(description, model.weights)}};
  write_file(path, encode_safetensors(metadata, model.weights));
}

Model load_model(const fs::path& path) {
  std::error_code unreachable;
  const fs::path file = fs::is_directory(path, unreachable) ? path / kModelFileName : path;
  try {
    return read_model(file);
  } catch (const Error& error) {
    throw error.at(fmt::format("cannot load the model '{}'", file.string()));
  }
}

Weights load_weights_in_order(const fs::path& path, const Network&, const std::vector<WeightDeclaration>&) {
  throw Error(fmt::format("cannot load weights from '{}': HDF5 files cannot be read yet", path.string()));
}

bool names_hdf5(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".h5" || extension == ".hdf5";
}

}  // namespace delta::ml
