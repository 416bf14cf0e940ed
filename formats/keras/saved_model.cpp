// Reads a SavedModel that Keras wrote. TensorFlow's own graph, saved_model.pb, is code, and is never opened.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/files/places.h"
#include "base/files/staging.h"
#include "config/json.h"
#include "formats/keras/byte_reader.h"
#include "formats/keras/keras_file.h"
#include "formats/keras/tensor_bundle.h"

namespace delta::ml::keras {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMetadataFile = "keras_metadata.pb";
constexpr const char* kObjectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";

// The numbers of fields in Keras's and TensorFlow's messages.
enum MetadataField { kObjects = 1, kObjectPath = 3, kObjectJson = 5 };
enum GraphField { kNodes = 1 };
enum NodeField { kChildren = 1, kValues = 2 };
enum ChildField { kChildNode = 1, kChildName = 2 };
enum ValueField { kValueName = 1, kValueKey = 3 };

// Each object's JSON by its path, as in "root.layer_with_weights-0.layer_with_weights-2".
using Objects = std::map<std::string, std::string>;

Objects objects_in(std::string_view metadata) {
  Objects objects;
  for (const std::string& bytes : Message(metadata).texts(kObjects)) {
    const Message object(bytes);
    objects[object.text(kObjectPath)] = object.text(kObjectJson);
  }
  return objects;
}

// The checkpoint names a variable after the shortest path to it, which need not pass its layer. So we follow the
// checkpoint's graph of objects from the model to its layers, and from those to their variables.
class WeightCollector {
 public:
  WeightCollector(const fs::path& folder, const Objects& objects)
      : objects_(objects), bundle_(folder), nodes_(Message(bundle_.text(kObjectGraphKey)).texts(kNodes)) {}

  std::vector<Group> collect() {
    visit(0, "root", "");
    return std::move(groups_);
  }

 private:
  Message node(uint64_t index) const {
    if (index >= nodes_.size()) throw damaged("its list of variables is incomplete");
    return Message(nodes_[index]);
  }

  std::string name_of(const std::string& path) const {
    try {
      return config::parse_json(objects_.at(path)).at("name").text();
    } catch (const Error&) {
      throw damaged("a layer's description is not JSON");
    }
  }

  // `prefix` is empty for the model itself.
  void visit(uint64_t index, const std::string& path, const std::string& prefix) {
    if (!visited_.insert(index).second || std::ranges::count(path, '.') > config::kMaxDepth) {
      throw damaged("its layers hold each other");
    }
    for (const std::string& bytes : node(index).texts(kChildren)) {
      const Message child(bytes);
      const std::string name = child.text(kChildName);
      const std::string child_path = fmt::format("{}.{}", path, name);
      if (name.starts_with("layer") && objects_.contains(child_path)) {
        const std::string layer = name_of(child_path);
        if (prefix.empty()) groups_.push_back({layer, {}});
        visit(child.number(kChildNode), child_path, prefix + layer + "/");
      } else if (!prefix.empty()) {
        add_if_variable(node(child.number(kChildNode)), prefix + name);
      }
    }
  }

  void add_if_variable(const Message& object, const std::string& name) {
    const Message value(object.text(kValues));
    if (value.text(kValueName) != "VARIABLE_VALUE") return;
    groups_.back().arrays.push_back({name, bundle_.array(value.text(kValueKey))});
  }

  const Objects& objects_;
  TensorBundle bundle_;
  std::vector<std::string> nodes_;
  std::set<uint64_t> visited_;
  std::vector<Group> groups_;
};

}  // namespace

bool is_saved_model(const fs::path& folder) {
  return is_file(folder / "saved_model.pb") || is_file(folder / kMetadataFile);
}

File read_saved_model(const fs::path& path) {
  const fs::path folder = local_copy_of(path);
  std::error_code unreachable;
  if (!fs::exists(folder / kMetadataFile, unreachable)) {
    throw Error("it is a SavedModel without keras_metadata.pb, as from TensorFlow before 2.5 or from outside Keras",
                "load it in Keras and save it as .h5");
  }
  const Objects objects = objects_in(read_part(folder / kMetadataFile));
  if (!objects.contains("root")) throw damaged("its network is missing");
  File file{{{kNetworkAttribute, objects.at("root")}}, WeightCollector(folder / "variables", objects).collect()};
  const fs::path nasa_config = folder / "assets.extra" / "delta_config.yaml";
  if (fs::exists(nasa_config, unreachable)) file.attributes[kNasaConfigAttribute] = read_part(nasa_config);
  return file;
}

}  // namespace delta::ml::keras
