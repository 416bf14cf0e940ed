#include "ml/model/model.h"

#include <fmt/core.h>
#include <malloc.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "base/files/atomic_file.h"
#include "base/files/missing_file.h"
#include "base/files/places.h"
#include "base/wording.h"
#include "config/json.h"
#include "formats/keras/export.h"
#include "formats/keras/import.h"
#include "formats/keras/weight_matching.h"
#include "formats/native/description.h"
#include "formats/native/safetensors.h"
#include "formats/onnx/onnx.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kFormatVersion = 1;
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
  if (version != config::Value(kFormatVersion)) {
    throw Unsupported(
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
    case OutputDescription::Kind::quantity:
      if (channels != 1) throw Error("its network has several outputs for one quantity");
      break;
  }
}

void check_finite(const std::string& name, const Weight& weight) {
  if (is_finite(weight)) return;
  throw Error(fmt::format("the weight '{}' is not finite", name), "train again with a lower learning rate");
}

void check_declared(const std::vector<WeightDeclaration>& declarations, const Weights& weights) {
  if (declarations.size() != weights.size()) throw Error("its weights are not those of its network");
  for (const WeightDeclaration& declared : declarations) {
    const auto found = weights.find(declared.name);
    if (found == weights.end() || found->second.shape != declared.shape) {
      throw Error(fmt::format("the weight '{}' is missing or has the wrong shape", declared.name));
    }
    check_finite(declared.name, found->second);
  }
}

void check_weights(const Model& model) {
  const NetworkShape shape = model.shape();
  check_output_kind(model, shape.output_channels);
  check_declared(shape.weights, model.weights);
}

void check_checksum(const Metadata& metadata, const Weights& weights, const Texts& texts = {}) {
  if (checksum(metadata.at(kDescriptionKey), views_of(weights), texts) != metadata.at(kChecksumKey)) {
    throw Error("it is damaged: its checksum does not match", "copy or download it again");
  }
}

Metadata metadata_of(const Model& model, const WeightViews& weights, const Texts& texts = {}) {
  const std::string description = config::to_json(describe_model(model));
  return {{kVersionKey, std::to_string(kFormatVersion)},
          {kDescriptionKey, description},
          {kChecksumKey, checksum(description, weights, texts)}};
}

CheckpointContents read_delta(const fs::path& path) {
  const SafetensorsReader file(path);
  check_version(file.metadata());
  const bool is_checkpoint = file.metadata().contains(kAttachmentsKey);
  Texts texts;
  Weights weights = file.read_weights(is_checkpoint ? &texts : nullptr);
  check_checksum(file.metadata(), weights, texts);
  CheckpointContents contents{read_description(config::parse_json(file.metadata().at(kDescriptionKey)))};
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
  return contents;
}

// Our own description leaves out the layers that were added for Keras.
Model read_keras(keras::File file) {
  if (!file.attributes.contains(kDescriptionKey)) return keras::import_model(std::move(file));
  const Metadata metadata = file.attributes;
  check_version(metadata);
  Model model = read_description(config::parse_json(metadata.at(kDescriptionKey)));
  model.weights = keras::exported_weights(std::move(file), model.network);
  check_checksum(metadata, model.weights);
  return model;
}

std::optional<Model> read_own_onnx(const fs::path& path) {
  std::optional<onnx::OwnExport> file = onnx::read_own_export(path, kDescriptionKey);
  if (!file) return std::nullopt;
  check_version(file->metadata);
  Model model = read_description(config::parse_json(file->metadata.at(kDescriptionKey)));
  model.weights = std::move(file->weights);
  for (const WeightDeclaration& declared : model.shape().weights) {
    Weight& weight = model.weights[declared.name];
    if (Shape(declared.shape).elements() == std::ssize(weight.values)) weight.shape = declared.shape;
  }
  check_checksum(file->metadata, model.weights);
  return model;
}

Model read_onnx(const fs::path& path) {
  std::optional<Model> own = read_own_onnx(path);
  Model model = own ? std::move(*own) : onnx::import_model(path);
  // The parsed file lay between the weights, where freeing gives nothing back.
  malloc_trim(0);
  return model;
}

Model read_checked(const fs::path& path) {
  Model model = keras::is_saved_model(path) ? keras::import_model(keras::read_saved_model(path))
                : names_onnx(path)          ? read_onnx(path)
                : keras::is_hdf5(path)      ? read_keras(keras::read_hdf5(path))
                                            : read_delta(path).model;
  check_weights(model);
  return model;
}

// The network in a file from Keras is not read, so it need not be one that we support.
std::vector<keras::Group> groups_in(const fs::path& path) {
  if (keras::is_hdf5(path)) {
    keras::File file = keras::read_hdf5(path);
    if (!file.attributes.contains(kDescriptionKey)) return std::move(file.groups);
  }
  return keras::groups_in_order(read_checked(path));
}

// A layer such as 2x - 1, or one with ImageNet's means, expects values that have been divided already.
bool scales_raw_values(const Layer& layer) {
  constexpr double kRawSize = 10;
  config::Value arguments = layer.arguments.resolved();
  const auto size_of = [&](const char* key) {
    double largest = 0;
    for (const double number : config::one_or_more(config::number()).read(arguments[key]))
      largest = std::max(largest, std::abs(number));
    return largest;
  };
  if (layer.kind->name == "Normalization") return std::max(size_of("mean"), std::sqrt(size_of("variance"))) >= kRawSize;
  if (layer.kind->name != "Rescaling" || size_of("scale") == 0) return false;
  return size_of("scale") <= 1 / kRawSize || size_of("offset") >= kRawSize;
}

}  // namespace

std::string encode_model(const Model& model, const fs::path& path) {
  const Metadata metadata = metadata_of(model, views_of(model.weights));
  if (names_onnx(path)) return onnx::encode(model, metadata);
  if (!names_hdf5(path)) return encode_safetensors(metadata, model.weights);
  keras::File file = keras::export_model(model);
  file.attributes.insert(metadata.begin(), metadata.end());
  return keras::encode_hdf5(file);
}

void save_model(const Model& model, const fs::path& path) { write_file(path, encode_model(model, path)); }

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
  CheckpointContents contents = read_delta(path);
  check_weights(contents.model);
  return contents;
}

bool has_attachments(const fs::path& path) {
  try {
    return SafetensorsReader(path).metadata().contains(kAttachmentsKey);
  } catch (const Error&) {
    return false;
  }
}

Model load_model(const fs::path& path) {
  const bool is_run = is_folder(path) && !keras::is_saved_model(path);
  const fs::path file = is_run ? path / kModelFileName : path;
  if (is_run && !is_file(file) && is_folder(path / "fold-1")) {
    throw Error(fmt::format("'{}' is a cross-validation, which has a model for each fold", path.string()),
                fmt::format("name one, such as '{}'; --with adds others", (path / "fold-1").string()));
  }
  if (is_run && !is_file(file)) {
    throw Error(
        fmt::format("the folder '{}' is no model: it has no {} and is no SavedModel", path.string(), kModelFileName),
        "name a model or a finished run, before any images");
  }
  check_exists(file, "model");
  try {
    return read_checked(file);
  } catch (const Error& error) {
    throw error.at(fmt::format("cannot load the model '{}'", file.string()));
  }
}

Model load_for_reuse(const fs::path& path) {
  check_exists(path, "model");
  try {
    if (keras::is_saved_model(path) || keras::is_hdf5(path)) {
      keras::File file = keras::is_hdf5(path) ? keras::read_hdf5(path) : keras::read_saved_model(path);
      if (!file.attributes.contains(kDescriptionKey)) {
        Model model = keras::import_layers(file);
        for (const auto& [name, weight] : model.weights) check_finite(name, weight);
        return model;
      }
    }
    if (names_onnx(path) && !read_own_onnx(path)) {
      Model model = onnx::import_layers(path);
      check_declared(declared_weights(model.network), model.weights);
      return model;
    }
  } catch (const Error& error) {
    throw error.at(fmt::format("cannot load the model '{}'", path.string()));
  }
  return load_model(path);
}

Weights load_weights_in_order(const fs::path& path, const Network& network,
                              const std::vector<WeightDeclaration>& declarations) {
  check_exists(path, "model");
  try {
    Weights weights = keras::match_in_order(groups_in(path), network, declarations);
    for (const auto& [name, weight] : weights) check_finite(name, weight);
    return weights;
  } catch (const Error& error) {
    throw error.at(fmt::format("cannot load the weights of '{}'", path.string()));
  }
}

std::optional<Preprocessing> stated_preprocessing(const Model& model) {
  Preprocessing stated = model.inputs.preprocessing();
  for (size_t band = 0; stated.standardised && band < model.inputs.bands.size(); ++band) {
    stated.means.push_back(model.inputs.bands[band].mean_after_steps);
    stated.deviations.push_back(model.inputs.bands[band].deviation_after_steps);
  }
  if (!stated.steps.empty()) return stated;
  if (model.maker != Maker::keras) return std::nullopt;
  for (const Layer& layer : std::span(model.network.layers).subspan(1)) {
    if (scales_raw_values(layer)) return Preprocessing();
    if (layer.arguments.resolved().find("use_bias") != nullptr) break;
  }
  return std::nullopt;
}

bool names_onnx(const fs::path& path) { return lower_case(path.extension().string()) == ".onnx"; }

bool names_hdf5(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".h5" || extension == ".hdf5";
}

}  // namespace delta::ml
