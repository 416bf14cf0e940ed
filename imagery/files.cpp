#include "imagery/files.h"

#include <fmt/core.h>
#include <glob.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <set>
#include <sstream>
#include <string_view>

#include "base/error.h"
#include "base/wording.h"
#include "imagery/containers.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRasterExtensions[] = {
    ".tif", ".tiff", ".gtif", ".gtiff", ".geotiff", ".vrt", ".jp2", ".j2k", ".png", ".jpg",  ".jpeg", ".webp", ".bmp",
    ".gif", ".img",  ".bil",  ".bip",   ".bsq",     ".nc",  ".hdf", ".kea", ".ntf", ".nitf", ".pix",  ".rst",  ".asc"};
constexpr std::string_view kSidecarExtensions[] = {".xml", ".aux", ".ovr", ".msk", ".rrd", ".wld",  ".tfw", ".tifw",
                                                   ".pgw", ".jgw", ".j2w", ".prj", ".hdr", ".rpb",  ".imd", ".qml",
                                                   ".txt", ".md",  ".dbf", ".cpg", ".db",  ".json", ".csv", ".yaml"};

template <size_t Count>
bool has_extension(const fs::path& path, const std::string_view (&extensions)[Count]) {
  return std::find(extensions, extensions + Count, lower_case(path.extension().string())) != extensions + Count;
}

bool is_hidden(const fs::path& path) { return path.filename().string().starts_with('.'); }
bool has_wildcard(const fs::path& path) { return path.string().find_first_of("*?[") != std::string::npos; }

bool has_ending(const fs::path& path, const std::string& ending) {
  return lower_case(path.filename().string()).ends_with(lower_case(ending));
}

bool is_of_type(const fs::path& path, ImageType type) {
  switch (type) {
    case ImageType::tiff: return has_raster_extension(path);
    case ImageType::npy: return has_ending(path, ".npy");
    case ImageType::landsat: return is_archive(path);
    case ImageType::worldview: return has_ending(path, ".zip");
    case ImageType::sentinel1: break;
  }
  return has_raster_extension(path) || has_ending(path, ".zip");
}

// A folder may hold the downloads beside what SNAP made of them.
void leave_out_raw_sentinel1(std::vector<fs::path>& paths) {
  if (std::ranges::all_of(paths, is_archive)) refuse_raw_sentinel1(paths.front());
  std::erase_if(paths, is_archive);
}

// `visited` keeps a link to a folder above from being followed for ever.
void search_folder(const fs::path& folder, const FileSelection& wanted, std::set<fs::path>& visited,
                   std::vector<fs::path>& files) {
  std::error_code problem;
  if (!visited.insert(fs::canonical(folder, problem)).second) return;
  std::vector<fs::path> entries;
  for (fs::directory_iterator entry(folder, problem); !problem && entry != fs::directory_iterator();
       entry.increment(problem)) {
    if (!is_hidden(entry->path())) entries.push_back(entry->path());
  }
  if (problem) {
    throw Error(fmt::format("cannot list the folder '{}': {}", folder.string(), problem.message()),
                "check its permissions");
  }
  std::sort(entries.begin(), entries.end());
  for (const fs::path& entry : entries) {
    if (fs::is_directory(entry, problem)) {
      search_folder(entry, wanted, visited, files);
    } else if (wanted.extension.empty() ? is_of_type(entry, wanted.type) : has_ending(entry, wanted.extension)) {
      files.push_back(entry);
    }
  }
}

std::vector<fs::path> files_in_folder(const fs::path& folder, const FileSelection& wanted) {
  std::set<fs::path> visited;
  std::vector<fs::path> files;
  search_folder(folder, wanted, visited, files);
  if (!files.empty()) return files;
  if (wanted.extension.empty() && wanted.type != ImageType::tiff) {
    throw Error(fmt::format("the folder '{}' holds no files of the `type` that the config names", folder.string()),
                "check the path and the type; for files with an unusual ending, give it as `extension`");
  }
  if (wanted.extension.empty()) {
    throw Error(fmt::format("the folder '{}' holds no raster files", folder.string()),
                "check the path; for .npy files or archives set `type`, and give any other ending as `extension`");
  }
  throw Error(fmt::format("the folder '{}' holds no files that end in '{}'", folder.string(), wanted.extension),
              "correct `extension`, or leave it out to take every raster");
}

std::vector<fs::path> files_matching(const fs::path& pattern, const FileSelection& wanted) {
  glob_t matches{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&matches, globfree);
  glob(pattern.c_str(), GLOB_NOSORT, nullptr, &matches);
  std::vector<fs::path> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  std::sort(paths.begin(), paths.end());

  std::set<fs::path> visited;
  std::vector<fs::path> files;
  std::error_code problem;
  for (const fs::path& path : paths) {
    if (fs::is_directory(path, problem)) {
      search_folder(path, wanted, visited, files);
    } else if (!is_hidden(path) && !has_extension(path, kSidecarExtensions) && has_ending(path, wanted.extension)) {
      files.push_back(path);
    }
  }
  if (files.empty()) throw Error(fmt::format("no raster file matches '{}'", pattern.string()), "check the pattern");
  return files;
}

fs::path folder_before_wildcards(const fs::path& pattern) {
  fs::path folder = pattern;
  while (has_wildcard(folder)) folder = folder.parent_path();
  return folder;
}

[[noreturn]] void fail_on_missing(const fs::path& path) {
  std::vector<std::string> neighbours;
  std::error_code problem;
  for (fs::directory_iterator entry(path.has_parent_path() ? path.parent_path() : ".", problem);
       !problem && entry != fs::directory_iterator(); entry.increment(problem)) {
    neighbours.push_back(entry->path().filename().string());
  }
  std::sort(neighbours.begin(), neighbours.end());
  const std::optional<std::string> nearest = nearest_name(path.filename().string(), neighbours);
  throw Error(fmt::format("'{}' does not exist", path.string()),
              nearest ? fmt::format("did you mean '{}'?", *nearest) : "check the path");
}

std::vector<fs::path> read_file_list(const fs::path& list) {
  check_local_path(list);
  std::error_code problem;
  if (!fs::exists(list, problem)) fail_on_missing(list);
  std::ostringstream bytes;
  bytes << std::ifstream(list).rdbuf();
  std::string text = bytes.str();
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::istringstream stream(text);
  std::vector<fs::path> paths;
  std::string line;
  for (int number = 1; std::getline(stream, line); ++number) {
    if (number == 1 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    line.erase(line.find_last_not_of(" \t\r") + 1);
    line.erase(0, line.find_first_not_of(" \t"));
    if (line.empty()) continue;
    check_local_path(line);
    const fs::path beside = list.parent_path() / line;
    paths.push_back(fs::exists(beside, problem) ? beside : fs::path(line));
    if (!fs::exists(paths.back(), problem)) {
      throw Error(fmt::format("{}:{}: '{}' does not exist", list.string(), number, line),
                  "paths in a file list are relative to the list, or else to the working directory");
    }
  }
  if (paths.empty()) {
    throw Error(fmt::format("the file list '{}' is empty or cannot be read", list.string()), "put a path on each line");
  }
  return paths;
}

fs::path full_path(const fs::path& path) { return fs::absolute(path.empty() ? "." : path).lexically_normal(); }

fs::path common_folder(const fs::path& first, const fs::path& second) {
  fs::path common;
  for (auto a = first.begin(), b = second.begin(); a != first.end() && b != second.end() && *a == *b; ++a, ++b) {
    common /= *a;
  }
  return common;
}

}  // namespace

FoundFiles find_files(const FileSelection& selection) {
  std::vector<fs::path> named = selection.files;
  if (!selection.file_list.empty()) {
    const std::vector<fs::path> lines = read_file_list(selection.file_list);
    named.insert(named.end(), lines.begin(), lines.end());
  }
  FoundFiles found{.extension = selection.extension};
  fs::path root;
  for (const fs::path& name : named) {
    check_local_path(name);
    std::error_code problem;
    std::vector<fs::path> paths{name};
    fs::path folder = name.parent_path();
    if (fs::is_directory(name, problem)) {
      paths = files_in_folder(name, selection);
      folder = name;
      found.listed = false;
    } else if (!fs::exists(name, problem)) {
      if (!has_wildcard(name)) fail_on_missing(name);
      paths = files_matching(name, selection);
      folder = folder_before_wildcards(name);
      found.listed = false;
    }
    if (selection.type == ImageType::sentinel1) leave_out_raw_sentinel1(paths);
    root = root.empty() ? full_path(folder) : common_folder(root, full_path(folder));
    for (const fs::path& path : paths) found.files.push_back({path});
  }
  for (FoundFile& file : found.files) file.relative = full_path(file.path).lexically_relative(root);
  return found;
}

bool has_raster_extension(const fs::path& path) { return has_extension(path, kRasterExtensions); }

void check_local_path(const fs::path& path) {
  const std::string text = lower_case(path.string());
  // A URL may have been joined to a config's folder, which leaves one slash of the two.
  const bool remote = std::any_of(path.begin(), path.end(), [](const fs::path& part) {
    const std::string word = lower_case(part.string());
    return word == "http:" || word == "https:" || word == "ftp:" || word == "s3:" || word == "gs:" || word == "az:";
  });
  if (remote || text.starts_with("/vsi") || text.find("://") != std::string::npos) {
    throw Error(fmt::format("'{}' is not a local file, and delta reads only those", path.string()),
                "download or unpack it first");
  }
}

}  // namespace delta::imagery
