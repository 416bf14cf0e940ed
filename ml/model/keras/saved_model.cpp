// Reads a SavedModel that Keras wrote. TensorFlow's own graph, saved_model.pb, is code, and is never opened.
#include <algorithm>

#include "config/json.h"
#include "ml/model/keras/byte_reader.h"
#include "ml/model/keras/flatten.h"
#include "ml/model/keras/keras_file.h"
#include "ml/model/keras/tensor_bundle.h"
#include "ml/model/keras/weight_matching.h"

namespace delta::ml::keras {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMetadataFile = "keras_metadata.pb";
constexpr std::string_view kVariableSuffix = "/.ATTRIBUTES/VARIABLE_VALUE";

// The numbers of fields in Keras's messages.
enum MetadataField { kObjects = 1, kObjectPath = 3, kObjectJson = 5 };

// Each object's JSON by its path as the checkpoint spells it: "layer_with_weights-0/layer_with_weights-2".
using Objects = std::map<std::string, std::string_view>;

Objects objects_in(std::string_view metadata) {
  Objects objects;
  for (const std::string_view bytes : Message(metadata).texts(kObjects)) {
    const Message object(bytes);
    std::string path(object.text(kObjectPath));
    std::ranges::replace(path, '.', '/');
    objects[path] = object.text(kObjectJson);
  }
  return objects;
}

class LayerNames {
 public:
  explicit LayerNames(const Objects& objects) : objects_(objects) {}

  const std::string& of(const std::string& path) {
    if (names_.contains(path)) return names_[path];
    try {
      if (objects_.contains(path)) return names_[path] = member(config::parse_json(objects_.at(path)), "name").text();
    } catch (const Error&) {
      // The same error serves.
    }
    throw damaged("a layer that has weights is not described");
  }

 private:
  const Objects& objects_;
  std::map<std::string, std::string> names_;
};

// "root/layer_with_weights-0/kernel", or nothing for a key that is not a variable's.
std::string variable_path(const std::string& key) {
  return key.ends_with(kVariableSuffix) ? "root/" + key.substr(0, key.size() - kVariableSuffix.size()) : "";
}

std::vector<Group> read_groups(const fs::path& folder, const Objects& objects) {
  // This leaves out the optimizer's and the metrics' variables.
  const auto belongs_to_layer = [&](const std::string& key) {
    return key.starts_with("layer") && objects.contains(layer_of(variable_path(key)));
  };
  LayerNames names(objects);
  std::map<std::string, std::vector<Array>> by_layer;
  for (auto& [key, weight] : read_tensor_bundle(folder, belongs_to_layer)) {
    const std::string path = variable_path(key);
    std::string name = path.substr(path.rfind('/') + 1);
    std::string outermost;
    for (std::string owner = layer_of(path); owner != "root"; owner = layer_of(owner)) {
      outermost = names.of(owner);
      name.insert(0, outermost + "/");
    }
    by_layer[outermost].push_back({name, std::move(weight)});
  }
  std::vector<Group> groups;
  groups.reserve(by_layer.size());
  for (auto& [layer, arrays] : by_layer) groups.push_back({layer, std::move(arrays)});
  return groups;
}

}  // namespace

bool is_saved_model(const fs::path& folder) {
  std::error_code unreachable;
  return fs::exists(folder / "saved_model.pb", unreachable) || fs::exists(folder / kMetadataFile, unreachable);
}

File read_saved_model(const fs::path& folder) {
  std::error_code unreachable;
  if (!fs::exists(folder / kMetadataFile, unreachable)) {
    throw Error("it is a SavedModel without keras_metadata.pb, as from TensorFlow before 2.5 or from outside Keras",
                "load it in Keras and save it as .h5");
  }
  const std::string metadata = read_part(folder / kMetadataFile);
  const Objects objects = objects_in(metadata);
  if (!objects.contains("root")) throw damaged("its network is missing");
  File file{{{kNetworkAttribute, std::string(objects.at("root"))}}, read_groups(folder / "variables", objects)};
  const fs::path nasa_config = folder / "assets.extra" / "delta_config.yaml";
  if (fs::exists(nasa_config, unreachable)) file.attributes[kNasaConfigAttribute] = read_part(nasa_config);
  return file;
}

}  // namespace delta::ml::keras
