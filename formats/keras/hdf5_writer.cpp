// Writes Keras 2's HDF5 files, in memory and without time stamps.
#include <algorithm>

#include "base/error.h"
#include "formats/keras/hdf5_handle.h"
#include "formats/keras/keras_file.h"

namespace delta::ml::keras {
namespace {

constexpr size_t kGrowthBytes = 1 << 20;

void check(int64_t status) {
  if (status < 0) throw Error("the HDF5 library could not encode the model", "save it as a .delta file");
}

void write_attribute(hid_t object, const std::string& name, hid_t space, const std::vector<const char*>& texts) {
  const Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, H5T_VARIABLE));
  check(H5Tset_cset(type, H5T_CSET_UTF8));
  const Handle attribute(H5Acreate2(object, name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT));
  check(texts.empty() ? attribute : H5Awrite(attribute, type, texts.data()));
}

void write_text(hid_t object, const std::string& name, const std::string& text) {
  write_attribute(object, name, Handle(H5Screate(H5S_SCALAR)), {text.c_str()});
}

void write_names(hid_t object, const std::string& name, const std::vector<std::string>& names) {
  std::vector<const char*> texts;
  texts.reserve(names.size());
  for (const std::string& each : names) texts.push_back(each.c_str());
  const hsize_t count = texts.size();
  write_attribute(object, name, Handle(H5Screate_simple(1, &count, nullptr)), texts);
}

hid_t untimed(hid_t property_class) {
  const hid_t list = H5Pcreate(property_class);
  H5Pset_obj_track_times(list, false);
  return list;
}

// Each slash makes a group. The library's own intermediate groups would carry the time.
void make_groups(hid_t parent, const std::string& path) {
  for (size_t end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
    const std::string group = path.substr(0, end);
    if (H5Lexists(parent, group.c_str(), H5P_DEFAULT) > 0) continue;
    check(Handle(H5Gcreate2(parent, group.c_str(), H5P_DEFAULT, Handle(untimed(H5P_GROUP_CREATE)), H5P_DEFAULT)));
  }
}

void write_weight(hid_t group, const std::string& name, const Weight& weight) {
  make_groups(group, name);
  const std::vector<hsize_t> sides(weight.shape.begin(), weight.shape.end());
  const Handle space(H5Screate_simple(static_cast<int>(sides.size()), sides.data(), nullptr));
  const Handle dataset(H5Dcreate2(group, name.c_str(), H5T_IEEE_F32LE, space, H5P_DEFAULT,
                                  Handle(untimed(H5P_DATASET_CREATE)), H5P_DEFAULT));
  check(H5Dwrite(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, weight.values.data()));
}

void write_group(hid_t weights, const Group& group) {
  make_groups(weights, group.name + "/");
  const Handle handle(H5Gopen2(weights, group.name.c_str(), H5P_DEFAULT));
  std::vector<std::string> names;
  for (const Array& array : group.arrays) {
    names.push_back(array.name + ":0");
    write_weight(handle, names.back(), array.weight);
  }
  write_names(handle, kWeightNames, names);
}

void write_contents(hid_t root, const File& file) {
  for (const auto& [name, text] : file.attributes) write_text(root, name, text);
  make_groups(root, std::string(kWeightsGroup) + "/");
  const Handle weights(H5Gopen2(root, kWeightsGroup, H5P_DEFAULT));
  // Without this here too, Keras would take the weights for Keras 1's, and rearrange them.
  write_text(weights, kVersionAttribute, file.attributes.at(kVersionAttribute));
  std::vector<std::string> names;
  for (const Group& group : file.groups) {
    names.push_back(group.name);
    write_group(weights, group);
  }
  // An attribute holds at most 64 KB, at 16 bytes a name. Keras joins numbered parts.
  constexpr ptrdiff_t kNamesInPart = 4000;
  if (std::ssize(names) <= kNamesInPart) return write_names(weights, kLayerNames, names);
  for (ptrdiff_t start = 0; start < std::ssize(names); start += kNamesInPart) {
    write_names(weights, kLayerNames + std::to_string(start / kNamesInPart),
                {names.begin() + start, names.begin() + std::min(start + kNamesInPart, std::ssize(names))});
  }
}

}  // namespace

std::string encode_hdf5(const File& file) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_fapl_core(access, kGrowthBytes, false));
  // The library first tries to open a file of this name, and nothing can lie below /dev/null.
  const Handle root(H5Fcreate("/dev/null/model.h5", H5F_ACC_TRUNC, Handle(untimed(H5P_FILE_CREATE)), access));
  write_contents(root, file);
  check(H5Fflush(root, H5F_SCOPE_GLOBAL));
  const ssize_t size = H5Fget_file_image(root, nullptr, 0);
  check(size);
  std::string bytes(size, '\0');
  check(H5Fget_file_image(root, bytes.data(), bytes.size()));
  return bytes;
}

}  // namespace delta::ml::keras
