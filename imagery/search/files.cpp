#include "imagery/search/files.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <regex>
#include <set>
#include <span>
#include <sstream>
#include <string_view>

#include "base/collect.h"
#include "base/error.h"
#include "base/files/missing_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/products/products.h"

namespace delta::imagery {
namespace {

constexpr std::string_view kSidecarExtensions[] = {".xml", ".aux", ".ovr", ".msk", ".rrd", ".wld",  ".tfw", ".tifw",
                                                   ".pgw", ".jgw", ".j2w", ".prj", ".hdr", ".rpb",  ".imd", ".qml",
                                                   ".txt", ".md",  ".dbf", ".cpg", ".db",  ".json", ".csv", ".yaml"};

bool is_sidecar(const fs::path& path) {
  return std::ranges::count(kSidecarExtensions, lower_case(path.extension().string())) > 0;
}

bool is_hidden(const fs::path& path) { return path.filename().string().starts_with('.'); }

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

fs::path without_last_slash(const fs::path& path) { return path.has_filename() ? path : path.parent_path(); }

// An archive stands for its products, or else for its rasters. One with neither, such as a Shapefile's, is left as it
// is.
std::vector<fs::path> files_in_archive(const fs::path& archive, const FileSelection& wanted) {
  if (!is_archive(archive) || wanted.type != ImageType::tiff) return {archive};
  std::vector<fs::path> files = products_in_archive(archive);
  if (files.size() != 1 && is_damaged_archive(archive)) return {archive};
  if (!files.empty()) return files;
  for (const fs::path& member : members_of(archive)) {
    const bool by_extension = !wanted.extension.empty() && !has_ending(archive, wanted.extension);
    if (by_extension ? has_ending(member, wanted.extension) : has_raster_extension(member))
      files.push_back(archive / member);
  }
  return files.empty() ? std::vector{archive} : files;
}

// A config's folder is put before every path, also before GDAL's name of a subdataset, whose file it belongs to.
fs::path as_subdataset_name(const fs::path& path) {
  static const std::regex pattern(R"re((.*/)([A-Z0-9_]+:)"?([^":]+)"?(:.*))re");
  constexpr size_t kLongestPath = 4096;
  std::smatch parts;
  const std::string text = path.string();
  if (text.size() > kLongestPath || is_remote(path) || is_gdal_name(path) || !std::regex_match(text, parts, pattern))
    return path;
  return fmt::format("{}\"{}\"{}", parts.str(2), (fs::path(parts.str(1)) / parts.str(3)).string(), parts.str(4));
}

// A raster in a bucket is not asked for before it is opened, as a list may name thousands.
bool is_virtual_file(const fs::path& path) {
  if (is_bucket_url(path))
    return (has_raster_extension(path) && !has_wildcard(path)) || is_file(path) || is_in_archive(path);
  std::error_code unreachable;
  return !fs::exists(path, unreachable) &&
         (gdal_name(path) != path.string() ? is_url(path) || is_in_archive(path) : is_gdal_name(path));
}

struct Search {
  bool keeps_going = false;               // past a fault
  std::map<fs::path, Error> faults;       // of paths that then stand among the files
  std::vector<fs::path> unused_archives;  // of plain rasters

  void fail(const fs::path& path, const Error& error) {
    if (!keeps_going) throw Error(error);
    faults.emplace(path, error);
  }
};

// Plain rasters are not taken, as they have often been unpacked beside it. A damaged one is, to fail when it is read.
std::vector<fs::path> files_of_archive_in_folder(const fs::path& archive, Search& search) {
  std::vector<fs::path> products = products_in_archive(archive);
  if (products.size() != 1 && is_damaged_archive(archive)) return {archive};
  if (products.empty() && std::ranges::any_of(members_of(archive), has_raster_extension))
    search.unused_archives.push_back(archive);
  return products;
}

// `visited` keeps a link to a folder above from being followed for ever.
void search_folder(const fs::path& folder, const FileSelection& wanted, std::set<fs::path>& visited,
                   std::vector<fs::path>& files, Search& search) {
  std::error_code problem;
  if (!visited.insert(identity_of(folder)).second) return;
  std::vector<FolderEntry> entries = entries_in(folder, problem);
  std::erase_if(entries, [](const FolderEntry& entry) { return is_hidden(entry.path); });
  if (problem) {
    search.fail(folder, Error(fmt::format("cannot list the folder '{}': {}", folder.string(), problem.message()),
                              "check its permissions"));
    files.push_back(folder);
    return;
  }
  const bool takes_products =
      wanted.extension.empty() && wanted.type != ImageType::npy && wanted.type != ImageType::sentinel1;
  std::vector names = collect(entries, [](const FolderEntry& entry) { return entry.path.filename(); });
  const std::vector<fs::path> products =
      takes_products ? products_at(without_last_slash(folder), names) : std::vector<fs::path>();
  files.insert(files.end(), products.begin(), products.end());
  std::vector<fs::path> others;
  for (const auto& [entry, is_folder, bytes] : entries) {
    if (takes_products && is_folder && is_panchromatic_twin(entry)) continue;
    if (takes_products && !is_folder && is_archive(entry) && wanted.type == ImageType::tiff) {
      std::ranges::move(files_of_archive_in_folder(entry, search), std::back_inserter(others));
    } else if (is_folder) {
      search_folder(entry, wanted, visited, others, search);
    } else if (wanted.extension.empty() ? is_of_type(entry, wanted.type) : has_ending(entry, wanted.extension)) {
      others.push_back(entry);
    }
  }
  std::erase_if(names, [&](const fs::path& name) { return products.empty() || !marks_product(name); });
  std::ranges::copy_if(others, std::back_inserter(files), [&](const fs::path& file) {
    return !has_raster_extension(file) || std::ranges::none_of(names, [&](const fs::path& mark) {
      return is_part_of_product(file.lexically_relative(without_last_slash(folder)), mark);
    });
  });
}

std::vector<fs::path> files_in_folder(const fs::path& folder, const FileSelection& wanted, Search& search) {
  std::set<fs::path> visited;
  std::vector<fs::path> files;
  const size_t earlier_archives = search.unused_archives.size();
  search_folder(folder, wanted, visited, files, search);
  if (!files.empty()) return files;
  if (search.unused_archives.size() > earlier_archives) {
    throw Error(fmt::format("the folder '{}' holds rasters only in archives, such as '{}'", folder.string(),
                            search.unused_archives.back().string()),
                "name the archives, or a glob such as '*.zip'");
  }
  if (wanted.extension.empty() && wanted.type != ImageType::tiff) {
    throw Error(fmt::format("the folder '{}' holds no files of the `type` that the config names", folder.string()),
                "check the path and the type; for files with an unusual ending, give it as `extension`");
  }
  if (wanted.extension.empty()) {
    throw Error(fmt::format("the folder '{}' holds no raster files", folder.string()),
                "check the path; for .npy files set `type`, and give any other ending as `extension`");
  }
  throw Error(fmt::format("the folder '{}' holds no files that end in '{}'", folder.string(), wanted.extension),
              "correct `extension`, or leave it out to take every raster");
}

std::vector<fs::path> files_matching(const fs::path& pattern, const FileSelection& wanted, Search& search) {
  std::set<fs::path> visited;
  std::vector<fs::path> files;
  for (const auto& [path, is_folder, bytes] : entries_matching(pattern)) {
    if (is_folder) {
      search_folder(path, wanted, visited, files, search);
    } else if (!is_hidden(path) && has_ending(path, wanted.extension) &&
               (!is_sidecar(path) || has_ending(pattern, ".json") ||
                (is_product_metadata(path) && is_product_metadata(pattern)))) {
      std::ranges::move(files_in_archive(path, wanted), std::back_inserter(files));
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

std::vector<fs::path> read_file_list(const fs::path& list, Search& search) {
  constexpr size_t kMostBytes = 100'000'000;
  check_disk_or_bucket(list);
  std::error_code problem;
  std::string text = is_folder(list) ? "" : read_file(list, kMostBytes, "file list");
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::istringstream stream(text);
  std::vector<fs::path> paths;
  std::string line;
  for (int number = 1; std::getline(stream, line); ++number) {
    if (number == 1 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    line.erase(line.find_last_not_of(" \t\r") + 1);
    line.erase(0, line.find_first_not_of(" \t"));
    if (line.empty()) continue;
    const fs::path beside = list.parent_path() / line;
    if (is_remote(line) || is_bucket_url(beside)) {
      paths.push_back(is_remote(line) ? fs::path(line) : fs::path(normal_bucket_url(beside)));
      continue;
    }
    paths.push_back(fs::exists(beside, problem) || is_in_archive(beside) ? beside : fs::path(line));
    if (!fs::exists(paths.back(), problem) && !is_virtual_file(paths.back())) {
      paths.back() = beside;
      search.fail(beside, Error(fmt::format("{}:{}: '{}' does not exist", list.string(), number, line),
                                "paths in a file list are relative to the list, or else to the working directory"));
    }
  }
  if (paths.empty()) {
    throw Error(fmt::format("the file list '{}' is empty or cannot be read", list.string()), "put a path on each line");
  }
  return paths;
}

// Among other files, a URL stands as if its host were a folder, and a subdataset as if it were a file beside its own.
fs::path full_path(const fs::path& path) {
  std::string text = public_name(path).string();
  if (is_remote(path)) text.erase(0, text.find("://") + 2);
  if (is_gdal_name(path) && !text.starts_with('/')) {
    std::erase(text, '"');
    const fs::path file = text.substr(text.find(':') + 1, text.rfind(':') - text.find(':') - 1);
    text = (file.parent_path() /
            (file.stem().string() + "_" + fs::path(text.substr(text.rfind(':') + 1)).filename().string()))
               .string();
  }
  return without_last_slash(fs::absolute(text.empty() ? "." : text).lexically_normal());
}

fs::path common_folder(const fs::path& first, const fs::path& second) {
  fs::path common;
  for (auto a = first.begin(), b = second.begin(); a != first.end() && b != second.end() && *a == *b; ++a, ++b) {
    common /= *a;
  }
  return common;
}

std::vector<fs::path> files_named(const fs::path& name, const FileSelection& wanted, Search& search) {
  std::error_code problem;
  if (search.faults.contains(name)) return {name};
  try {
    const bool may_be_folder = !is_bucket_url(name) || !has_raster_extension(name);
    if (may_be_folder && is_folder(name)) return files_in_folder(name, wanted, search);
    if (is_virtual_file(name) || fs::exists(name, problem)) return files_in_archive(name, wanted);
    if (!has_wildcard(name)) throw missing_file(name);
    return files_matching(name, wanted, search);
  } catch (const Error& error) {
    search.fail(name, error);
    return {name};
  }
}

FoundFiles search_files(const FileSelection& selection, Search search) {
  std::vector<fs::path> named = selection.files;
  if (!selection.file_list.empty())
    std::ranges::move(read_file_list(selection.file_list, search), std::back_inserter(named));
  FoundFiles found{.extension = selection.extension};
  fs::path root;
  for (const fs::path& written : named) {
    std::error_code problem;
    const fs::path name = fs::exists(written, problem) ? written : as_subdataset_name(written);
    std::vector<fs::path> paths = files_named(name, selection, search);
    const bool is_glob = has_wildcard(name) && !fs::exists(name, problem) && !is_virtual_file(name);
    fs::path folder = is_glob ? folder_before_wildcards(name) : name;
    // A product's folder is named as a file is.
    const bool is_itself = !is_glob && paths.size() == 1 && full_path(paths[0]) == full_path(name);
    found.listed = found.listed && is_itself;
    folder = is_itself ? full_path(name).parent_path() : full_path(folder);
    if (selection.type == ImageType::sentinel1) leave_out_raw_sentinel1(paths);
    root = root.empty() ? folder : common_folder(root, folder);
    for (const fs::path& path : paths) found.files.push_back({path});
  }
  for (FoundFile& file : found.files) {
    file.relative = full_path(file.path).lexically_relative(root);
    const auto fault = search.faults.find(file.path);
    if (fault == search.faults.end()) continue;
    file.assemble = [error = std::make_shared<const Error>(fault->second)]() -> RasterInfo { throw Error(*error); };
  }
  const auto is_faulty = [&](const FoundFile& file) { return search.faults.contains(file.path); };
  if (!found.files.empty() && std::ranges::all_of(found.files, is_faulty))
    throw Error(search.faults.at(found.files[0].path));
  if (!search.unused_archives.empty()) {
    log::note(fmt::format("Leaving out {} of plain rasters, such as '{}', which is read only if it is named itself",
                          count_of(std::ssize(search.unused_archives), "archive"), search.unused_archives[0].string()));
  }
  return found;
}

}  // namespace

FoundFiles find_files(const FileSelection& selection) { return search_files(selection, {}); }

FoundFiles find_batch_files(const FileSelection& selection) { return search_files(selection, {.keeps_going = true}); }

std::string name_some(const FoundFiles& found, const std::vector<size_t>& indices) {
  const std::span named = std::span(indices).first(std::min<size_t>(indices.size(), 4));
  return join(collect(named, [&](size_t index) { return public_name(found.files[index].path).filename().string(); })) +
         (indices.size() > named.size() ? fmt::format(" and {} more", indices.size() - named.size()) : "");
}

void check_disk_or_bucket(const fs::path& path) {
  if (is_bucket_url(path)) return;
  const std::string text = lower_case(path.string());
  // A URL may have been joined to a config's folder, which leaves one slash of the two.
  const bool remote = std::any_of(path.begin(), path.end(), [](const fs::path& part) {
    const std::string word = lower_case(part.string());
    return word == "http:" || word == "https:" || word == "ftp:" || word == "s3:" || word == "gs:" || word == "az:";
  });
  if (remote || text.starts_with("/vsi") || text.find("://") != std::string::npos) {
    throw Error(
        fmt::format("'{}' is neither a local file nor in a bucket, as it must be here", public_name(path).string()),
        "name a file on this machine, or an s3:// or gs:// URL");
  }
}

}  // namespace delta::imagery
