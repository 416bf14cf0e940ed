#include "workflows/inspection/info.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files/missing_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "formats/keras/keras_file.h"
#include "nasa/load_model.h"
#include "runs/folder/run_files.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

// In the order that they started. One that is damaged does not hide the others.
std::vector<StoredRun> runs_in(const fs::path& folder) {
  std::vector<StoredRun> runs;
  for (const FolderEntry& entry : entries_in(folder)) {
    try {
      if (entry.is_folder && read_record(entry.path)) runs.push_back(read_run(entry.path));
    } catch (const Error& error) {
      log::warning(error.what(), error.hint());
    }
  }
  std::ranges::sort(runs, {}, [](const StoredRun& run) { return std::pair(run.record.started, run.folder); });
  return runs;
}

void add_path(const fs::path& path, Inventory& inventory) {
  check_exists(path);
  if (read_record(path)) return inventory.runs.push_back(read_run(path));
  if (!is_folder(path) || keras::is_saved_model(path)) return inventory.models.push_back({path});
  const std::vector<StoredRun> runs = runs_in(path);
  if (runs.empty()) {
    throw Error(fmt::format("'{}' holds no run: neither it nor a folder in it has a readable {} from delta",
                            path.string(), kRunRecordName),
                "name the folder that 'delta train' printed, or a model's file");
  }
  inventory.runs.insert(inventory.runs.end(), runs.begin(), runs.end());
  inventory.is_list = true;
}

}  // namespace

Inventory take_inventory(const std::vector<fs::path>& paths) {
  Inventory inventory{.is_list = paths.size() > 1};
  for (const fs::path& path : paths) add_path(path, inventory);
  for (StoredModel& stored : inventory.models) stored.model = load_model(stored.path);
  return inventory;
}

}  // namespace delta::ml
