#include "runs/folder/backups.h"

#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/fingerprint.h"
#include "base/log.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

// A file that the run has forgotten only gets a backup that it does not need.
constexpr size_t kMostRememberedFiles = 1000;

fs::path backup_name(const fs::path& path, int serial) {
  return serial == 1 ? path.string() + ".bak" : fmt::format("{}.{}.bak", path.string(), serial);
}

bool has_backup(const fs::path& path, const std::string& bytes) {
  for (int serial = 1; path_exists(backup_name(path, serial)); ++serial) {
    const fs::path backup = backup_name(path, serial);
    if (size_of_file(backup) == std::ssize(bytes) && read_file(backup) == bytes) return true;
  }
  return false;
}

}  // namespace

fs::path free_backup_name(const fs::path& path) {
  int serial = 1;
  while (path_exists(backup_name(path, serial))) ++serial;
  return backup_name(path, serial);
}

void keep_backup(const fs::path& path) {
  if (!path_exists(path)) return;
  const fs::path backup = free_backup_name(path);
  if (fs::is_directory(path)) {
    fs::rename(path, backup);
  } else {
    const std::string bytes = read_file(path);
    if (has_backup(path, bytes)) return;
    // A copy, so that the name holds a whole file at all times.
    write_file(backup, bytes);
  }
  log::note(fmt::format("What was in {} is now in {}", path.string(), backup.string()));
}

void write_keeping_backup(const fs::path& path, std::string_view bytes, RunFolder& folder) {
  std::vector<std::string>& own = folder.record.value().callback_files;
  const std::string before = is_file(path) ? read_file(path) : "";
  const std::string replaced = Fingerprint().add(before).text();
  const bool is_own = std::erase(own, replaced) > 0;
  if (!is_own && !bytes.starts_with(before)) keep_backup(path);
  // Both are noted first, so that a run which is killed now knows whichever it finds.
  if (is_own) own.push_back(replaced);
  own.push_back(Fingerprint().add(std::string(bytes)).text());
  if (own.size() > kMostRememberedFiles) own.erase(own.begin());
  save_record(*folder.record, folder.path);
  write_file(path, bytes);
}

}  // namespace delta::ml
