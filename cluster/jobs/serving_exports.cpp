#include "cluster/jobs/serving_exports.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <vector>

#include "base/files/places.h"
#include "base/log.h"
#include "nasa/load_model.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigits = 10;
// A server takes only folders whose names are numbers.
constexpr const char* kUnfinishedName = ".unfinished";

// The oldest first.
std::vector<fs::path> exports_in(const fs::path& folder) {
  std::vector<fs::path> exports;
  for (const FolderEntry& entry : entries_in(folder)) {
    const std::string name = entry.path.filename().string();
    if (name.size() == kDigits && name.find_first_not_of("0123456789") == std::string::npos)
      exports.push_back(entry.path);
  }
  std::ranges::sort(exports);
  return exports;
}

}  // namespace

fs::path export_for_serving(const fs::path& source, const fs::path& folder, int64_t keep) {
  const fs::path unfinished = folder / kUnfinishedName;
  fs::remove_all(unfinished);
  save_model(load_model(source), unfinished / kModelFileName);
  std::vector<fs::path> earlier = exports_in(folder);
  // The highest number is served, also if two come within a second or another machine's clock was ahead.
  const int64_t after_newest = earlier.empty() ? 0 : std::stoll(earlier.back().filename().string()) + 1;
  fs::path target = folder / fmt::format("{:0{}}", std::max<int64_t>(std::time(nullptr), after_newest), kDigits);
  fs::rename(unfinished, target);
  std::erase_if(earlier, [](const fs::path& place) { return !is_file(place / kModelFileName); });
  for (int64_t index = 0; index < std::ssize(earlier) + 1 - keep; ++index) {
    fs::remove(earlier[index] / kModelFileName);
    // What someone has put beside the model stays.
    if (fs::is_empty(earlier[index])) fs::remove(earlier[index]);
  }
  return target;
}

void warn_of_stale_exports(const fs::path& exports_folder, const fs::path& model) {
  try {
    for (const FolderEntry& named : entries_in(exports_folder)) {
      const std::vector<fs::path> exports = exports_in(named.path);
      if (exports.empty() || read_file(exports.back() / kModelFileName) == read_file(model)) continue;
      log::warning(fmt::format("the newest export, '{}', is not the run's model, as only a job exports",
                               exports.back().string()),
                   fmt::format("serve '{}', or extend the run with the job's own command", model.string()));
    }
  } catch (const Error& error) {
    // The run itself has succeeded.
    log::verbose(error.what());
  }
}

}  // namespace delta::ml
