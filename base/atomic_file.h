// Files that are whole or absent: written beside the target, synced, then renamed. One whose name is a bucket's URL is
// written in the staging folder, and then uploaded.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace delta {

// A hidden file beside `target`, which is removed unless committed. Making one creates the target's folder and proves
// that it can be written. One that is never committed serves as scratch space on the target's disk.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path target);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  const std::filesystem::path& target() const { return target_; }
  // For a library that writes by name. It must have closed the file before commit().
  const std::filesystem::path& temporary_path() const { return temporary_; }

  void append(std::string_view bytes);
  // Files whose names are the target's plus one of `stale_endings` are removed first. If an upload fails, the file is
  // kept, and the error says where.
  void commit(std::initializer_list<const char*> stale_endings = {});

 private:
  void upload(std::initializer_list<const char*> stale_endings);

  std::filesystem::path target_;
  std::filesystem::path temporary_;
  bool committed_ = false;
};

// For files that belong together: one whose upload fails does not keep the others from being uploaded or kept.
void commit_each(const std::vector<std::function<void()>>& commits);

void write_file(const std::filesystem::path& path, std::string_view bytes);

// Removes what killed processes left unfinished in `folder`. Only for a folder that no other process writes to.
void remove_unfinished_files(const std::filesystem::path& folder);
bool is_unfinished_file(const std::filesystem::path& path);

// Refuses, before any work, an output that exists (unless `overwrite`), is a folder, or could not be created.
// It leaves nothing behind.
void check_output(const std::filesystem::path& path, bool overwrite);

}  // namespace delta
