// Reads Keras 2's HDF5 files. All calls to the library are made in a child process, which sends back plain data.
#include <fmt/core.h>

#include "base/files/places.h"
#include "base/files/staging.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "formats/keras/byte_reader.h"
#include "formats/keras/child_process.h"
#include "formats/keras/hdf5_handle.h"
#include "formats/keras/keras_file.h"

namespace delta::ml::keras {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSignature = "\x89HDF\r\n\x1A\n";
constexpr int64_t kMegabyte = 1 << 20;
constexpr int64_t kMostNames = 100'000;
constexpr const char* kSaveAgain = "load it in Keras, if you trust it, and save it again as one plain .h5 file";

std::string in_quotes(std::string_view name) { return "'" + printable(name.substr(0, 200)) + "'"; }

void refuse_external_links(hid_t file) {
  std::string found;
  const auto visit = [](hid_t, const char* name, const H5L_info_t* link, void* result) -> herr_t {
    if (link->type == H5L_TYPE_HARD || link->type == H5L_TYPE_SOFT) return 0;
    *static_cast<std::string*>(result) = name;
    return 1;
  };
  const herr_t status = H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, visit, &found);
  if (status < 0) throw damaged("its groups cannot be listed");
  if (status > 0) {
    throw Error(fmt::format("{} is an external link, and a model may not open other files", in_quotes(found)),
                kSaveAgain);
  }
}

void refuse_foreign_storage(hid_t dataset, const std::string& name) {
  const Handle creation(H5Dget_create_plist(dataset));
  const bool is_virtual = H5Pget_layout(creation) == H5D_VIRTUAL;
  if (is_virtual || H5Pget_external_count(creation) > 0) {
    throw Error(fmt::format("the weight {} has {} storage, and a model may not open other files", in_quotes(name),
                            is_virtual ? "virtual" : "external"),
                kSaveAgain);
  }
  for (int index = 0; index < H5Pget_nfilters(creation); ++index) {
    const H5Z_filter_t filter = H5Pget_filter2(creation, index, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
    if (filter == H5Z_FILTER_DEFLATE || filter == H5Z_FILTER_SHUFFLE || filter == H5Z_FILTER_FLETCHER32) continue;
    throw Error(fmt::format("the weight {} needs HDF5 filter {}, and no plug-ins are loaded", in_quotes(name), filter),
                kSaveAgain);
  }
}

class Reader {
 public:
  // Strings and arrays may take this many bytes between them.
  explicit Reader(int64_t allowance) : allowance_(allowance) {}

  File read(hid_t root) {
    File file;
    read_attributes(root, file);
    const Handle weights(H5Gopen2(root, H5Lexists(root, kWeightsGroup, H5P_DEFAULT) > 0 ? kWeightsGroup : "/", 0));
    if (!weights.is_valid()) throw damaged("its weights cannot be opened");
    const std::vector<std::string> layers = names(weights, kLayerNames);
    if (layers.empty()) {
      throw Error("it is an HDF5 file, but not a Keras 2 model", "name a file that model.save('name.h5') wrote");
    }
    for (const std::string& layer : layers) file.groups.push_back(read_group(weights, layer));
    return file;
  }

 private:
  void spend(int64_t count, int64_t bytes_each, const std::string& name) {
    if (count < 0 || bytes_each <= 0 || count > allowance_ / bytes_each) {
      throw damaged(in_quotes(name) + " claims to be larger than the file allows");
    }
    allowance_ -= count * bytes_each;
  }

  // Empty if the attribute is absent or is not text.
  std::vector<std::string> strings(hid_t object, const std::string& name) {
    const auto unreadable = [&] { return damaged("the attribute " + in_quotes(name) + " cannot be read"); };
    const htri_t exists = H5Aexists(object, name.c_str());
    if (exists == 0) return {};
    const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
    const Handle type(H5Aget_type(attribute));
    const int64_t count = H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute)));
    if (!type.is_valid() || count < 0 || count > kMostNames) throw unreadable();
    if (count == 0 || H5Tget_class(type) != H5T_STRING) return {};

    std::vector<std::string> texts;
    if (H5Tis_variable_str(type) > 0) {
      std::vector<char*> pointers(count);
      if (H5Aread(attribute, type, pointers.data()) < 0) throw unreadable();
      for (char* pointer : pointers) {
        texts.emplace_back(pointer != nullptr ? pointer : "");
        H5free_memory(pointer);
        spend(std::ssize(texts.back()), 1, name);
      }
      return texts;
    }
    const auto width = static_cast<int64_t>(H5Tget_size(type));
    spend(count, width, name);
    std::string bytes(count * width, '\0');
    if (H5Aread(attribute, type, bytes.data()) < 0) throw unreadable();
    for (int64_t index = 0; index < count; ++index) {
      const char* start = bytes.data() + index * width;
      texts.emplace_back(start, strnlen(start, width));
    }
    return texts;
  }

  // Keras cuts a long list into attributes that are numbered from 0.
  std::vector<std::string> names(hid_t object, const std::string& name) {
    std::vector<std::string> all = strings(object, name);
    for (int part = 0; std::ssize(all) < kMostNames; ++part) {
      const std::vector<std::string> more = strings(object, name + std::to_string(part));
      if (more.empty()) break;
      all.insert(all.end(), more.begin(), more.end());
    }
    return all;
  }

  void read_attributes(hid_t root, File& file) {
    std::vector<std::string> keys;
    const auto visit = [](hid_t, const char* name, const H5A_info_t*, void* list) -> herr_t {
      static_cast<std::vector<std::string>*>(list)->emplace_back(name);
      return 0;
    };
    if (H5Aiterate2(root, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, visit, &keys) < 0) {
      throw damaged("its attributes cannot be listed");
    }
    for (const std::string& key : keys) {
      std::vector<std::string> texts = strings(root, key);
      if (texts.size() == 1) file.attributes[key] = std::move(texts[0]);
    }
  }

  Group read_group(hid_t weights, const std::string& layer) {
    const Handle handle(H5Gopen2(weights, layer.c_str(), H5P_DEFAULT));
    if (!handle.is_valid()) throw damaged("the weights of layer " + in_quotes(layer) + " are missing");
    Group group{layer, {}};
    for (const std::string& name : names(handle, kWeightNames)) {
      group.arrays.push_back(
          {name.ends_with(":0") ? name.substr(0, name.size() - 2) : name, read_weight(handle, name)});
    }
    return group;
  }

  Weight read_weight(hid_t group, const std::string& name) {
    const auto unreadable = [&] { return damaged("the weight " + in_quotes(name) + " cannot be read"); };
    const Handle dataset(H5Dopen2(group, name.c_str(), H5P_DEFAULT));
    if (!dataset.is_valid()) throw unreadable();
    refuse_foreign_storage(dataset, name);
    const H5T_class_t kind = H5Tget_class(Handle(H5Dget_type(dataset)));
    if (kind != H5T_FLOAT && kind != H5T_INTEGER)
      throw Error("the weight " + in_quotes(name) + " is not made of numbers");

    hsize_t sides[H5S_MAX_RANK];
    const Handle space(H5Dget_space(dataset));
    const int rank = H5Sget_simple_extent_dims(space, sides, nullptr);
    if (rank < 0) throw unreadable();
    Weight weight{{sides, sides + rank}, {}};
    int64_t count = 1;
    for (const int64_t side : weight.shape) {
      if (side < 0 || __builtin_mul_overflow(count, side, &count)) throw unreadable();
    }
    spend(count, sizeof(float), name);
    // The library would make up the values that were never written.
    if (count != H5Sget_simple_extent_npoints(space) || H5Dget_storage_size(dataset) == 0) throw unreadable();
    weight.values.resize(count);
    if (H5Dread(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, weight.values.data()) < 0) throw unreadable();
    return weight;
  }

  int64_t allowance_;
};

File read_unguarded(const fs::path& path, int64_t allowance) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  H5PLset_loading_state(0);
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  // Locks fail on many network file systems, and we only read.
  H5Pset_file_locking(access, false, true);
  const Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  if (!file.is_valid()) throw Error("it is an HDF5 file that is truncated or damaged", kCopyAgain);
  forbid_opening_files();
  refuse_external_links(file);
  return Reader(allowance).read(file);
}

// Between the processes, every list and string follows its length.
void put_count(std::string& bytes, uint64_t count) { bytes.append(reinterpret_cast<char*>(&count), sizeof(count)); }

template <class Range>
void put(std::string& bytes, const Range& range) {
  put_count(bytes, range.size() * sizeof(range[0]));
  if (!range.empty()) bytes.append(reinterpret_cast<const char*>(range.data()), range.size() * sizeof(range[0]));
}

template <class Range>
Range take(ByteReader& reader) {
  const std::string_view bytes = reader.bytes(reader.fixed<uint64_t>());
  Range range;
  range.resize(bytes.size() / sizeof(range[0]));
  if (!range.empty()) std::memcpy(range.data(), bytes.data(), range.size() * sizeof(range[0]));
  return range;
}

std::string pack(const File& file) {
  std::string bytes;
  put_count(bytes, file.attributes.size());
  for (const auto& [key, text] : file.attributes) {
    put(bytes, key);
    put(bytes, text);
  }
  for (const Group& group : file.groups) {
    put(bytes, group.name);
    put_count(bytes, group.arrays.size());
    for (const Array& array : group.arrays) {
      put(bytes, array.name);
      put(bytes, array.weight.shape);
      put(bytes, array.weight.values);
    }
  }
  return bytes;
}

File unpack(std::string_view bytes) {
  ByteReader reader(bytes);
  File file;
  for (auto count = reader.fixed<uint64_t>(); count > 0; --count) {
    const auto key = take<std::string>(reader);
    file.attributes[key] = take<std::string>(reader);
  }
  while (!reader.at_end()) {
    Group group{take<std::string>(reader), {}};
    for (auto count = reader.fixed<uint64_t>(); count > 0; --count) {
      group.arrays.push_back(
          {take<std::string>(reader), {take<std::vector<int64_t>>(reader), take<std::vector<float>>(reader)}});
    }
    file.groups.push_back(std::move(group));
  }
  return file;
}

}  // namespace

bool is_hdf5(const fs::path& path) { return first_bytes_of(path, std::ssize(kSignature)) == kSignature; }

File read_hdf5(const fs::path& path) {
  if (is_bucket_url(path)) return read_hdf5(local_copy_of(path));
  const auto size = static_cast<int64_t>(fs::file_size(path));
  if (size > available_memory()) {
    throw Error(fmt::format("its {} do not fit in memory", format_bytes(static_cast<double>(size))));
  }
  // Half precision doubles in memory, and trained weights hardly compress.
  const int64_t allowance = 16 * kMegabyte + 4 * size;
  const ChildLimits limits{.memory = 256 * kMegabyte + 4 * allowance, .seconds = 3 + size / (4 * kMegabyte)};
  const auto bytes = run_in_child([&] { return pack(read_unguarded(path, allowance)); }, limits);
  if (!bytes) throw damaged("the HDF5 library crashed on it, or ran out of time or memory");
  return unpack(*bytes);
}

}  // namespace delta::ml::keras
