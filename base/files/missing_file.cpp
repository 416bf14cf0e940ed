#include "base/files/missing_file.h"

#include <fmt/core.h>

#include "base/files/places.h"
#include "base/wording.h"

namespace delta {
namespace {

namespace fs = std::filesystem;

std::string hint_for(const fs::path& path, const char* remedy) {
  std::error_code no_link;
  const fs::path target = fs::read_symlink(path, no_link);
  if (!no_link) return fmt::format("it is a link to '{}', which is gone; mend the link", target.string());
  if (!path.has_filename()) return remedy;
  std::vector<std::string> neighbours;
  for (const FolderEntry& entry : entries_in(path.has_parent_path() ? path.parent_path() : "."))
    neighbours.push_back(entry.path.filename().string());
  const std::optional<std::string> nearest = nearest_name(path.filename().string(), neighbours);
  return nearest ? fmt::format("did you mean '{}'?", *nearest) : remedy;
}

}  // namespace

Error missing_file(const fs::path& path, std::string_view what, const char* remedy) {
  return Error(fmt::format("{}'{}' does not exist", what.empty() ? "" : fmt::format("the {} ", what), path.string()),
               hint_for(path.has_filename() ? path : path.parent_path(), remedy));
}

void check_exists(const fs::path& path, std::string_view what) {
  std::error_code unreachable;
  const bool is_absent =
      is_bucket_url(path) ? !path_exists(path) : fs::status(path, unreachable).type() == fs::file_type::not_found;
  if (is_absent) throw missing_file(path, what);
}

}  // namespace delta
