#include "base/files/file_version.h"

#include <sys/stat.h>

namespace delta {

std::optional<FileVersion> file_version(const std::filesystem::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  const auto nanoseconds = [](const timespec& time) {
    return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
  };
  return FileVersion{status.st_size,
                     nanoseconds(status.st_mtim),
                     nanoseconds(status.st_ctim),
                     {status.st_mode, status.st_uid, status.st_gid, static_cast<int64_t>(status.st_nlink)}};
}

}  // namespace delta
