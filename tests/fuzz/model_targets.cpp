// Model files. A fuzzer cannot guess checksums, so each target also has a way in behind them.
#include <algorithm>
#include <array>
#include <cstring>

#include "base/masked_checksum.h"
#include "config/json.h"
#include "formats/keras/byte_reader.h"
#include "formats/keras/import.h"
#include "formats/keras/tensor_bundle.h"
#include "formats/native/description.h"
#include "nasa/load_model.h"
#include "tests/fuzz/targets.h"
#include "tests/support/checks.h"

namespace delta::fuzz {
namespace {

namespace fs = std::filesystem;
namespace keras = ml::keras;
using Inputs = std::vector<std::string>;

constexpr const char* kKerasModels = "tests/keras/models";
constexpr std::string_view kSeparator = "<part>";

// Takes it off the input, with its separator.
std::string_view next_part(std::string_view& input) {
  const std::string_view part = input.substr(0, input.find(kSeparator));
  input.remove_prefix(std::min(input.size(), part.size() + kSeparator.size()));
  return part;
}

// A whole file, or just its description.
void read_delta(std::string_view input) {
  if (input.starts_with("{\"")) {
    ml::read_description(config::parse_json(input)).shape();
  } else {
    ml::load_model(write_scratch("model.delta", input));
  }
}

Inputs delta_files() {
  Inputs seeds = contents_of_all("tests/formats/1", ".delta");
  for (const char* name : {"formats/1/model.delta", "keras/models/branches.h5", "keras/models/nested.h5"}) {
    const ml::Model model = ml::load_model(fs::path(DELTA_SOURCE_FOLDER) / "tests" / name);
    seeds.push_back(config::to_json(ml::describe_model(model)));
  }
  return seeds;
}

const std::vector<keras::File>& keras_files() {
  static const std::vector<keras::File> files = [] {
    std::vector<keras::File> read;
    for (const char* name : {"plain.h5", "sequential.h5", "branches.h5", "nested.h5", "shared.h5", "adapted.h5"})
      read.push_back(keras::read_hdf5(fs::path(DELTA_SOURCE_FOLDER) / kKerasModels / name));
    return read;
  }();
  return files;
}

// A whole HDF5 file; or a digit that chooses one of those above, and its network and NASA DELTA's config.
void read_keras(std::string_view input) {
  if (input.empty() || input.starts_with("\x89HDF")) {
    ml::load_model(write_scratch("model.h5", input));
    return;
  }
  keras::File file = keras_files()[static_cast<uint8_t>(input[0] - '0') % keras_files().size()];
  input.remove_prefix(1);
  file.attributes[keras::kNetworkAttribute] = next_part(input);
  file.attributes[keras::kNasaConfigAttribute] = input;
  ml::describe_keras_model(keras::import_layers(std::move(file))).shape();
}

Inputs keras_inputs() {
  Inputs seeds;
  for (keras::File file : keras_files()) {
    seeds.push_back(std::to_string(seeds.size()) + file.attributes[keras::kNetworkAttribute] + std::string(kSeparator) +
                    file.attributes[keras::kNasaConfigAttribute]);
  }
  seeds.push_back(testing::contents_of(fs::path(DELTA_SOURCE_FOLDER) / kKerasModels / "plain.h5"));
  return seeds;
}

const std::vector<std::string> kSavedModelParts = {"keras_metadata.pb", "variables/variables.data-00000-of-00001",
                                                   "variables/variables.index"};

// In a small index, one block holds all entries. Its checksum ends where the first block in the footer starts.
void mend_checksum(std::string& index) {
  constexpr size_t kFooterBytes = 48;
  if (index.size() < kFooterBytes) return;
  const uint64_t end = keras::ByteReader(std::string_view(index).substr(index.size() - kFooterBytes)).varint();
  if (end < sizeof(uint32_t) || end > index.size()) return;
  const uint32_t checksum = masked_checksum(std::string_view(index).substr(0, end - sizeof checksum));
  std::memcpy(&index[end - sizeof checksum], &checksum, sizeof checksum);
}

// The list of variables has the first entry after the header. Its length precedes its key, and it ends in the checksum.
void mend_checksum_of_list(std::string& index, std::string_view data) {
  constexpr std::string_view kKey = "_CHECKPOINTABLE_OBJECT_GRAPH";
  constexpr int kOffsetField = 4;
  const size_t key = index.find(kKey);
  if (key == std::string::npos || key == 0) return;
  const std::string entry = index.substr(key + kKey.size(), static_cast<uint8_t>(index[key - 1]));
  if (entry.size() < sizeof(uint32_t)) return;
  keras::ByteReader stored(data);
  stored.bytes(keras::Message(entry).number(kOffsetField));
  const auto length = static_cast<uint32_t>(stored.varint());
  std::string checked(reinterpret_cast<const char*>(&length), sizeof length);
  checked += stored.bytes(uint64_t{length} + sizeof(uint32_t));
  const uint32_t checksum = masked_checksum(checked);
  std::memcpy(&index[key + kKey.size() + entry.size() - sizeof checksum], &checksum, sizeof checksum);
}

void read_saved_model(std::string_view input) {
  std::array<std::string, 3> parts;
  for (std::string& part : parts) part = next_part(input);
  auto& [metadata, data, index] = parts;
  mend_checksum_of_list(index, data);
  mend_checksum(index);
  for (size_t at = 0; at < parts.size(); ++at) write_scratch("saved/" + kSavedModelParts[at], parts[at]);
  ml::load_model(scratch_folder() / "saved");
}

Inputs saved_models() {
  Inputs seeds;
  for (const fs::path& folder : files_in(kKerasModels)) {
    if (folder.extension() != ".savedmodel") continue;
    std::string& seed = seeds.emplace_back();
    for (const std::string& name : kSavedModelParts) seed += testing::contents_of(folder / name).append(kSeparator);
  }
  return seeds;
}

void read_onnx(std::string_view input) { ml::load_model(write_scratch("model.onnx", input)); }

Inputs onnx_files() {
  for (const fs::path& file : files_in("tests/onnx/fixtures")) {
    if (file.extension() == ".data") write_scratch(file.filename(), testing::contents_of(file));
  }
  return contents_of_all("tests/onnx/fixtures", ".onnx");
}

}  // namespace

std::vector<Target> model_targets() {
  return {{"delta", read_delta, delta_files},
          {"keras", read_keras, keras_inputs},
          {"saved_model", read_saved_model, saved_models},
          {"onnx", read_onnx, onnx_files}};
}

}  // namespace delta::fuzz
