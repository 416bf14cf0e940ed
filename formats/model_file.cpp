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

// Says what the outputs of a Keras model mean. If it is null, a foreign model is read for its layers alone.
using Describe = Model (*)(keras::Import);

Model read_keras(keras::File file, Describe describe) {
  if (is_own_metadata(file.attributes)) return keras::read_own_export(std::move(file));
  keras::Import import = keras::import_layers(std::move(file));
  return describe != nullptr ? describe(std::move(import)) : std::move(import.model);
}

Model read_onnx(const fs::path& path, bool needs_map) {
  Model model = onnx::read_model(path, needs_map);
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
  const bool is_saved_model = keras::is_saved_model(file);
  if (!is_saved_model && !names_onnx(file) && !keras::is_hdf5(file)) return load_with_attachments(file).model;
  Model model = is_saved_model     ? read_keras(keras::read_saved_model(file), describe)
                : names_onnx(file) ? read_onnx(file, describe != nullptr)
                                   : read_keras(keras::read_hdf5(file), describe);
  if (describe == nullptr && model.is_foreign) {
    check_weights(model.weights, declared_weights(model.network));
  } else {
    check_model(model);
  }
  return model;
}

// The network in a file from Keras is not read, so it need not be one that we support.
std::vector<keras::Group> groups_in(const fs::path& path) {
  if (keras::is_hdf5(path)) {
    keras::File file = keras::read_hdf5(path);
    if (!is_own_metadata(file.attributes)) return std::move(file.groups);
  }
  return keras::groups_in_order(read_model(path, keras::describe_outputs));
}

}  // namespace

bool names_onnx(const fs::path& path) { return lower_case(path.extension().string()) == ".onnx"; }

bool names_hdf5(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".h5" || extension == ".hdf5";
}

std::string encode_model(const Model& model, const fs::path& path) {
  if (names_onnx(path)) return onnx::encode(model);
  if (names_hdf5(path)) return keras::encode_hdf5(keras::export_model(model));
  return encode_safetensors(own_metadata(model), model.weights);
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
