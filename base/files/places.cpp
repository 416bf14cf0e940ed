#include "base/files/places.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <memory>

#include "base/collect.h"
#include "base/error.h"
#include "base/files/missing_file.h"
#include "base/stand_in.h"
#include "base/system/file.h"
#include "base/wording.h"

namespace delta {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWildcards = "*?[";

FolderEntry local_entry(const fs::path& path) { return {path, is_folder(path), size_of_file(path).value_or(0)}; }

// Unset if it has a wildcard.
std::optional<std::string> literal_name(std::string_view pattern) {
  std::string name;
  for (size_t index = 0; index < pattern.size(); ++index) {
    if (kWildcards.find(pattern[index]) != std::string_view::npos) return std::nullopt;
    if (pattern[index] == '\\' && index + 1 < pattern.size()) ++index;
    name += pattern[index];
  }
  return name;
}

// Only the folders that the pattern leads through are listed, since a bucket may hold millions of objects.
std::vector<FolderEntry> objects_matching(const fs::path& pattern) {
  const fs::path normal = normal_bucket_url(pattern);
  const std::vector<std::string> parts(normal.begin(), normal.end());
  std::vector<FolderEntry> found = {{parts[0] + "//" + literal_name(parts[1]).value_or(parts[1]), true}};
  for (size_t depth = 2; depth < parts.size(); ++depth) {
    const std::optional<std::string> literal = depth + 1 < parts.size() ? literal_name(parts[depth]) : std::nullopt;
    std::vector<FolderEntry> deeper;
    for (const FolderEntry& folder : found) {
      if (!folder.is_folder) continue;
      if (literal) {
        deeper.push_back({folder.path / *literal, true});
        continue;
      }
      std::ranges::copy_if(list_bucket_folder(folder.path), std::back_inserter(deeper),
                           [&](const FolderEntry& entry) { return name_matches(parts[depth], entry.path.filename()); });
    }
    found = std::move(deeper);
  }
  return found;
}

// The text begins with a byte-order mark. Unset if it is not valid.
std::optional<std::string> utf8_from_utf16(std::string input) {
  iconv_t handle = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(handle) == -1) return std::nullopt;
  const std::unique_ptr<void, int (*)(iconv_t)> closer(handle, iconv_close);
  std::string output(2 * input.size(), '\0');
  char* in = input.data();
  char* out = output.data();
  size_t in_left = input.size();
  size_t out_left = output.size();
  if (iconv(handle, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1)) return std::nullopt;
  return output.substr(0, output.size() - out_left);
}

void check_removed(const fs::path& path, const std::error_code& problem) {
  if (!problem) return;
  throw Error(fmt::format("cannot remove '{}': {}", path.string(), problem.message()), "check its permissions");
}

}  // namespace

std::optional<int64_t> size_of_file(const fs::path& path) {
  if (is_bucket_url(path)) return object_size(path);
  std::error_code no_file;
  const auto bytes = static_cast<int64_t>(fs::file_size(path, no_file));
  return no_file ? std::nullopt : std::optional(bytes);
}

bool is_file(const fs::path& path) { return size_of_file(path).has_value(); }

bool is_folder(const fs::path& path) {
  std::error_code unreachable;
  return is_bucket_url(path) ? !list_bucket_folder(path).empty() : fs::is_directory(path, unreachable);
}

bool path_exists(const fs::path& path) {
  std::error_code unreachable;
  return is_bucket_url(path) ? is_file(path) || is_folder(path) : fs::exists(path, unreachable);
}

fs::path absolute_place(const fs::path& path) { return is_bucket_url(path) ? path : fs::absolute(path); }

fs::path identity_of(const fs::path& path) {
  if (const fs::path url = with_url_for_stand_in(path); is_bucket_url(url)) return normal_bucket_url(url);
  std::error_code problem;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path), problem);
  return problem ? fs::absolute(path).lexically_normal() : resolved;
}

std::string read_file(const fs::path& path, size_t most_bytes, std::string_view what) {
  const auto failure = [&](const std::string& cause, const char* remedy) {
    return Error(fmt::format("cannot read the {} '{}': {}", what, path.string(), cause), remedy);
  };
  std::optional<std::string> bytes;
  if (is_bucket_url(path)) {
    bytes = read_object(path, static_cast<int64_t>(std::min<size_t>(most_bytes + 1, INT64_MAX)));
    if (!bytes) throw missing_file(path, what);
  } else {
    const OpenFile file(path, OpenFile::Mode::read);
    if (file) bytes = file.read_all(most_bytes + 1);
    if (!bytes && errno == ENOENT) throw missing_file(path, what);
    if (!bytes) throw failure(errno_text(), "check the path and its permissions");
  }
  if (bytes->size() > most_bytes) {
    throw failure("it is over the limit of " + format_bytes(static_cast<double>(most_bytes)),
                  "check that it is the right file");
  }
  return std::move(*bytes);
}

std::string read_text_file(const fs::path& path, std::string_view what, size_t most_bytes) {
  std::optional<std::string> decoded = read_file(path, most_bytes, what);
  if (decoded->starts_with("\xFF\xFE") || decoded->starts_with("\xFE\xFF")) decoded = utf8_from_utf16(*decoded);
  if (!decoded || decoded->find('\0') != std::string::npos)
    throw Error(fmt::format("the {} '{}' is not a text file", what, path.string()), "save it as plain UTF-8 text");
  std::string_view rest = *decoded;
  while (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  std::string text;
  for (; !rest.empty(); rest.remove_prefix(1)) {
    if (!rest.starts_with("\r\n")) text += rest[0] == '\r' ? '\n' : rest[0];
  }
  return text;
}

std::string first_bytes_of(const fs::path& path, int64_t count) {
  if (is_bucket_url(path)) return read_object(path, count).value_or("");
  if (!is_file(path)) return "";
  std::string bytes(count, '\0');
  bytes.resize(std::ifstream(path, std::ios::binary).read(bytes.data(), count).gcount());
  return bytes;
}

std::vector<FolderEntry> entries_in(const fs::path& folder, std::error_code& problem) {
  if (is_bucket_url(folder)) return list_bucket_folder(folder);
  std::vector<FolderEntry> entries;
  for (fs::directory_iterator entry(folder, problem), end; !problem && entry != end; entry.increment(problem))
    entries.push_back(local_entry(entry->path()));
  std::ranges::sort(entries, {}, &FolderEntry::path);
  return entries;
}

std::vector<FolderEntry> entries_in(const fs::path& folder) {
  std::error_code unreachable;
  return entries_in(folder, unreachable);
}

std::vector<FolderEntry> files_below(const fs::path& folder) {
  if (is_bucket_url(folder)) return list_bucket_folder(folder, true);
  std::vector<FolderEntry> files;
  // One folder at a time, so that one which vanishes hides no other.
  for (const FolderEntry& entry : entries_in(folder)) {
    std::error_code gone;
    if (!entry.is_folder) files.push_back(entry);
    if (!entry.is_folder || fs::is_symlink(entry.path, gone)) continue;
    std::ranges::move(files_below(entry.path), std::back_inserter(files));
  }
  return files;
}

bool has_wildcard(const fs::path& path) { return path.native().find_first_of(kWildcards) != std::string::npos; }

std::vector<FolderEntry> entries_matching(const fs::path& pattern) {
  if (is_bucket_url(pattern)) return objects_matching(pattern);
  std::vector<FolderEntry> entries = collect(paths_matching(pattern), local_entry);
  std::ranges::sort(entries, {}, &FolderEntry::path);
  return entries;
}

void remove_file(const fs::path& path) {
  if (is_bucket_url(path)) return remove_object(path);
  std::error_code problem;
  fs::remove(path, problem);
  check_removed(path, problem);
}

void remove_folder(const fs::path& folder) {
  if (is_bucket_url(folder)) {
    for (const FolderEntry& file : files_below(folder)) remove_object(file.path);
    return;
  }
  std::error_code problem;
  fs::remove_all(folder, problem);
  check_removed(folder, problem);
}

}  // namespace delta
