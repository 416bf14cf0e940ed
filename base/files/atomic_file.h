// Files that are whole or absent: written beside the target, synced, then renamed. One whose name is a bucket's URL is
// written in the staging folder, and then uploaded.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files/unfinished_files.h"

namespace delta {

// Another file came to an output's name after it was checked. That one stays, and the message says where ours is.
class NameTaken : public Error {
 public:
  using Error::Error;
};

// A hidden file beside `target`, which is removed unless committed. Making one creates the target's folder and proves
// that it can be written. One that is never committed serves as scratch space on the target's disk.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path target);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  const std::filesystem::path& target() const { return target_; }
  // For a library that writes by name. It must have closed the file before commit().
  const std::filesystem::path& temporary_path() const { return temporary_.path(); }

  void append(std::string_view bytes);
  // A file named as this one plus `ending`, which is committed with it.
  AtomicFile& add_sidecar(const std::string& ending);
  // Files whose names are the target's plus one of `stale_endings` are removed. If an upload fails, or the name has
  // been taken since check_output(), the file is kept under another name, and the error says which.
  void commit(std::initializer_list<const char*> stale_endings = {});

 private:
  // These give the name that the file has got.
  std::filesystem::path put_on_disk(std::initializer_list<const char*> stale_endings);
  std::filesystem::path upload(std::initializer_list<const char*> stale_endings);

  std::filesystem::path target_;
  UnfinishedFile temporary_;
  std::unique_ptr<AtomicFile> sidecar_;
  std::string sidecar_ending_;
};

// For files that belong together: one that is kept under another name does not keep the others from being committed.
void commit_each(const std::vector<std::function<void()>>& commits);

void write_file(const std::filesystem::path& path, std::string_view bytes);

// Refuses, before any work, an output that exists (unless `overwrite`), is a folder, or could not be created.
// Without `overwrite`, a file that comes to the name later is not replaced either.
void check_output(const std::filesystem::path& path, bool overwrite);
// The next commit to `path` may replace only what is there now.
void guard_output(const std::filesystem::path& path);

}  // namespace delta
