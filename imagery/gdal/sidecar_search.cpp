// Keeps GDAL from listing a folder for each file that it opens there, which makes a batch's work grow with its square.
#include <algorithm>
#include <cctype>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <system_error>

#include "base/wording.h"
#include "imagery/gdal/gdal_api.h"

namespace delta::imagery {
namespace {

// In a larger folder GDAL gives up its listing, and asks by name too.
constexpr int kMostListed = 1000;

// What a file and its sidecars share.
std::string family_of(const std::string& name) { return lower_case(name.substr(0, name.find('.'))); }

// GDAL tries an extension in small letters and in capitals, but .aux.xml only in small ones.
bool has_usual_ending(const std::string& name) {
  if (lower_case(name).ends_with(".aux.xml")) return name.ends_with(".aux.xml");
  const std::string extension = fs::path(name).extension().string();
  return extension == lower_case(extension) ||
         std::ranges::none_of(extension, [](unsigned char letter) { return std::islower(letter) != 0; });
}

std::set<std::string> families_of_mixed_case(const fs::path& folder) {
  std::set<std::string> families;
  std::map<std::string, std::string> spellings;  // of each name, and of each part of it before a dot
  std::error_code unreachable;
  int entries = 0;
  for (fs::directory_iterator entry(folder, unreachable), end; entry != end; entry.increment(unreachable)) {
    if (++entries > kMostListed) return {};
    const std::string name = entry->path().filename().string();
    bool is_usual = has_usual_ending(name);
    for (size_t dot = 0; is_usual && dot != std::string::npos;) {
      dot = name.find('.', dot + 1);
      const std::string start = name.substr(0, dot);
      is_usual = spellings.emplace(lower_case(start), start).first->second == start;
    }
    if (!is_usual) families.insert(family_of(name));
  }
  return families;
}

bool has_sidecars_of_usual_names(const fs::path& file) {
  std::error_code not_local;
  if (!fs::is_regular_file(file, not_local)) return false;
  static std::mutex mutex;
  static std::map<fs::path, std::set<std::string>> by_folder;
  const std::lock_guard lock(mutex);
  const auto [known, is_new] = by_folder.try_emplace(fs::absolute(file).parent_path());
  if (is_new) known->second = families_of_mixed_case(known->first);
  return !known->second.contains(family_of(file.filename().string()));
}

bool has_sources_of_usual_names(GDALDatasetH dataset) {
  if (driver_of(dataset) != "VRT") return false;
  static std::mutex mutex;
  static std::map<std::string, bool> by_name;
  const std::lock_guard lock(mutex);
  const std::string name = GDALGetDescription(dataset);
  const auto [known, is_new] = by_name.try_emplace(name);
  if (!is_new) return known->second;
  const GdalFailures silenced;
  const CPLStringList files(GDALGetFileList(dataset));
  // The sources of a VRT within it are not known.
  const auto is_usual = [&](const std::string& file) {
    return file == name || (!lower_case(file).ends_with(".vrt") && has_sidecars_of_usual_names(file));
  };
  return known->second = std::all_of(files.List(), files.List() + files.size(), is_usual);
}

// The user's own setting stays in force.
CPLConfigOptionSetter skip_listing(bool skips) {
  return {"GDAL_DISABLE_READDIR_ON_OPEN", skips ? "TRUE" : nullptr, true};
}

}  // namespace

CPLConfigOptionSetter find_sidecars_by_name(const fs::path& file) {
  return skip_listing(has_sidecars_of_usual_names(file));
}

CPLConfigOptionSetter find_sources_sidecars_by_name(GDALDatasetH dataset) {
  return skip_listing(has_sources_of_usual_names(dataset));
}

}  // namespace delta::imagery
