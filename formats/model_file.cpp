#include "formats/model_file.h"

#include <fmt/core.h>

#include "base/files/atomic_file.h"
#include "base/files/missing_file.h"
#include "base/files/places.h"
#include "base/system/memory.h"
#include "base/wording.h"
#include "formats/keras/export.h"
#include "formats/keras/weight_matching.h"
#include "formats/native/delta_file.h"
#include "formats/onnx/onnx.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

// If it is null, a foreign model is read for its layers alone.
using Describe = Model (*)(keras::Import);

// Our own description leaves out the layers that were added for Keras.
Model read_own_keras(keras::File file) {
  const Metadata metadata = file.attributes;
  Model model = described_model(metadata);
  model.weights = keras::exported_weights(std::move(file), model.network);
  check_checksum(metadata, model.weights);
  check_model(model);
  return model;
}

Model checked(Model foreign, Describe describe) {
  if (describe != nullptr) {
    check_model(foreign);
  } else {
    check_weights(foreign.weights, declared_weights(foreign.network));
  }
  return foreign;
}

Model read_keras(keras::File file, Describe describe) {
  if (is_own_metadata(file.attributes)) return read_own_keras(std::move(file));
  keras::Import import = keras::import_layers(std::move(file));
  return checked(describe != nullptr ? describe(std::move(import)) : std::move(import.model), describe);
}

Model read_own_onnx(onnx::OwnExport file) {
  Model model = described_model(file.metadata);
  model.weights = std::move(file.weights);
  for (const WeightDeclaration& declared : model.shape().weights) {
    Weight& weight = model.weights[declared.name];
    if (Shape(declared.shape).elements() == std::ssize(weight.values)) weight.shape = declared.shape;
  }
  check_checksum(file.metadata, model.weights);
  check_model(model);
  return model;
}

Model read_onnx(const fs::path& path, Describe describe) {
  std::optional<onnx::OwnExport> own = onnx::read_own_export(path, "delta.description");
  Model model = own ? read_own_onnx(std::move(*own))
                    : checked(describe != nullptr ? onnx::import_model(path) : onnx::import_layers(path), describe);
  // The parsed file lay between the weights, where freeing gives nothing back.
  return_freed_memory();
  return model;
}

fs::path model_file_at(const fs::path& path) {
  if (!is_folder(path) || keras::is_saved_model(path)) return path;
  if (is_file(path / kModelFileName)) return path / kModelFileName;
  if (is_folder(path / "fold-1")) {
    throw Error(fmt::format("'{}' is a cross-validation, which has a model for each fold", path.string()),
                fmt::format("name one, such as '{}'; --with adds others", (path / "fold-1").string()));
  }
  throw Error(
      fmt::format("the folder '{}' is no model: it has no {} and is no SavedModel", path.string(), kModelFileName),
      "name a model or a finished run, before any images");
}

Model read_model(const fs::path& file, Describe describe) {
  if (keras::is_saved_model(file)) return read_keras(keras::read_saved_model(file), describe);
  if (names_onnx(file)) return read_onnx(file, describe);
  return keras::is_hdf5(file) ? read_keras(keras::read_hdf5(file), describe) : load_with_attachments(file).model;
}

// The network in a file from Keras is not read, so it need not be one that we support.
std::vector<keras::Group> groups_in(const fs::path& path) {
  if (!keras::is_hdf5(path)) return keras::groups_in_order(read_model(path, keras::describe_outputs));
  keras::File file = keras::read_hdf5(path);
  if (!is_own_metadata(file.attributes)) return std::move(file.groups);
  return keras::groups_in_order(read_own_keras(std::move(file)));
}

}  // namespace

bool names_onnx(const fs::path& path) { return lower_case(path.extension().string()) == ".onnx"; }

bool names_hdf5(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".h5" || extension == ".hdf5";
}

std::string encode_model(const Model& model, const fs::path& path) {
  const Metadata metadata = own_metadata(model);
  if (names_onnx(path)) return onnx::encode(model, metadata);
  if (!names_hdf5(path)) return encode_safetensors(metadata, model.weights);
  keras::File file = keras::export_model(model);
  file.attributes.insert(metadata.begin(), metadata.end());
  return keras::encode_hdf5(file);
}

void save_model(const Model& model, const fs::path& path) { write_file(path, encode_model(model, path)); }

Model load_model(const fs::path& path, Describe describe) {
  const fs::path file = model_file_at(path);
  check_exists(file, "model");
  try {
    return read_model(file, describe);
  } catch (const Error& error) {
    throw error.at(fmt::format("cannot load the model '{}'", file.string()));
  }
}

Model load_for_reuse(const fs::path& path) { return load_model(path, nullptr); }

Weights load_weights_in_order(const fs::path& path, const Network& network,
                              const std::vector<WeightDeclaration>& declarations) {
  check_exists(path, "model");
  try {
    Weights weights = keras::match_in_order(groups_in(path), network, declarations);
    check_weights(weights, declarations);
    return weights;
  } catch (const Error& error) {
    throw error.at(fmt::format("cannot load the weights of '{}'", path.string()));
  }
}

}  // namespace delta::ml
