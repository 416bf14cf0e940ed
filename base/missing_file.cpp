#include "base/missing_file.h"

#include <fmt/core.h>

#include "base/places.h"
#include "base/wording.h"

namespace delta {

namespace fs = std::filesystem;

Error missing_file(const fs::path& path, std::string_view what) {
  std::vector<std::string> neighbours;
  for (const FolderEntry& entry : entries_in(path.has_parent_path() ? path.parent_path() : ".")) {
    // A broken link is listed.
    if (entry.path.filename() != path.filename()) neighbours.push_back(entry.path.filename().string());
  }
  const std::optional<std::string> nearest = nearest_name(path.filename().string(), neighbours);
  return Error(fmt::format("{}'{}' does not exist", what.empty() ? "" : fmt::format("the {} ", what), path.string()),
               nearest ? fmt::format("did you mean '{}'?", *nearest) : "check the path");
}

void check_exists(const fs::path& path, std::string_view what) {
  std::error_code unreachable;
  const bool is_absent =
      is_bucket_url(path) ? !path_exists(path) : fs::status(path, unreachable).type() == fs::file_type::not_found;
  if (is_absent) throw missing_file(path, what);
}

}  // namespace delta
