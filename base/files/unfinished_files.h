// Hidden files that are still being written, and the clearing up of those whose process has died.
#pragma once

#include <filesystem>
#include <memory>

namespace delta {

// A new, empty file in a folder, which goes with this object unless it is renamed. It may be replaced by a folder.
class UnfinishedFile {
 public:
  // Throws std::system_error.
  explicit UnfinishedFile(const std::filesystem::path& folder);
  ~UnfinishedFile() { remove(); }
  UnfinishedFile(const UnfinishedFile&) = delete;
  UnfinishedFile& operator=(const UnfinishedFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  // Also for one that has been renamed, since its lock is a file too.
  void remove();

 private:
  class Owner;

  std::shared_ptr<Owner> owner_;
  std::filesystem::path path_;
};

bool is_unfinished_file(const std::filesystem::path& path);

// Another run may die while this one works. So a folder that held another's files before the work is checked again
// after.
enum class Moment { before_work, after_work };

// Removes what dead processes left unfinished in a folder that others may write to. A process lists each folder only
// once for each moment, however many files it writes there.
void clear_up_folder(const std::filesystem::path& folder, Moment moment);

// The same at once, for a folder that no other machine writes to.
void remove_unfinished_files(const std::filesystem::path& folder);

}  // namespace delta
