#include "workflows/training/model_copy.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/fingerprint.h"
#include "base/wording.h"
#include "formats/keras/keras_file.h"
#include "formats/model_file.h"
#include "imagery/gdal/locations.h"
#include "runs/folder/backups.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

// Only a folder on a disk can be renamed.
bool is_local_saved_model(const fs::path& path) { return !is_bucket_url(path) && is_file(path / "saved_model.pb"); }

bool is_same_place(const fs::path& first, const fs::path& second) {
  return identity_of(first) / "" == identity_of(second) / "";
}

void check_name(const fs::path& model, const fs::path& run_folder) {
  for (const char* own : {"", kMetricsFileName, kProgressFileName, kSplitFileName, kRunRecordName, kReportFileName,
                          kCheckpointsFolder, kLockFileName}) {
    if (run_folder.empty() || !is_same_place(run_folder / own, model)) continue;
    throw Error(fmt::format("the run itself needs '{}'", model.string()), "give the model another name");
  }
  const std::string extension = lower_case(model.extension().string());
  if (extension == ".onnx" || extension == ".keras") {
    throw UsageError(fmt::format("cannot write '{}': models are saved in the .delta or .h5 format", model.string()),
                     "end the name in .delta or .h5");
  }
  if (imagery::names_data_file(model) || extension == ".yaml" || extension == ".yml") {
    throw UsageError(fmt::format("'{}' is the name of data or a config, and not of a model", model.string()),
                     "end the name in .delta");
  }
}

bool has_keras_network(const fs::path& path) {
  try {
    return keras::read_hdf5(path).attributes.contains(keras::kNetworkAttribute);
  } catch (const BucketError&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

// Imagery comes in HDF5 too, and in files of any name.
bool may_hold_data(const fs::path& path) {
  constexpr int64_t kHeaderStart = 8;
  const std::string start = first_bytes_of(path, kHeaderStart + 1);
  if (start.empty() || start.ends_with(std::string_view("\0{", 2))) return false;
  if (keras::is_hdf5(path)) return !has_keras_network(path);
  return !names_hdf5(path) && lower_case(path.extension().string()) != ".delta";
}

}  // namespace

bool is_own_copy(const fs::path& path, const RunFolder& folder) {
  if (!folder.record || !is_file(path)) return false;
  if (is_same_place(path, folder.path / kModelFileName)) return true;
  const std::vector<std::string>& copies = folder.record->copies;
  return !copies.empty() && std::ranges::count(copies, Fingerprint().add(read_file(path)).text()) > 0;
}

void check_model_copy(const TrainingRequest& request, const RunFolder& folder) {
  const fs::path& model = request.model;
  if (model.empty()) return;
  check_name(model, folder.path);
  if (may_hold_data(model)) {
    throw Error(fmt::format("'{}' exists and holds no model, so it is not replaced by one", model.string()),
                "give the model another name; a glob of images or labels needs quotes");
  }
  // NASA DELTA's own models are folders, and its users write over them.
  if (!request.replaces_model || !is_local_saved_model(model)) {
    check_output(model, request.overwrite || request.replaces_model || is_own_copy(model, folder));
  }
  if (request.replaces_model && path_exists(model)) check_output(free_backup_name(model), false);
  // A resumed run may replace its own earlier copy, but not what takes that one's place meanwhile.
  if (!request.overwrite && !request.replaces_model) guard_output(model);
}

void copy_model(const Model& model, const TrainingRequest& request, RunFolder& folder, RunMirror* mirror) {
  // The run's earlier copy may have been replaced since it was checked.
  const bool may_be_others = request.replaces_model || (!request.overwrite && !folder.record.value().copies.empty());
  if (may_be_others && !is_own_copy(request.model, folder)) keep_backup(request.model);
  const std::string bytes = encode_model(model, request.model);
  folder.record.value().copies.push_back(Fingerprint().add(bytes).text());
  save_record(*folder.record, folder.path);
  // A restart on another machine has only the bucket's record to know the copy by.
  if (mirror != nullptr) mirror->upload();
  write_file(request.model, bytes);
}

}  // namespace delta::ml
