#include "base/system/file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

namespace delta {

namespace fs = std::filesystem;

OpenFile::OpenFile(const fs::path& path, Mode mode) {
  const int writing = mode == Mode::append ? O_APPEND : O_CREAT | O_EXCL;
  descriptor_ = open(path.c_str(), O_CLOEXEC | (mode == Mode::read ? O_RDONLY : O_WRONLY | writing), 0666);
}

OpenFile OpenFile::temporary_in(const fs::path& folder) {
  std::string name = folder / "delta-XXXXXX";
  OpenFile file(mkostemp(name.data(), O_CLOEXEC));
  if (file) unlink(name.c_str());
  return file;
}

OpenFile& OpenFile::operator=(OpenFile&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

OpenFile::~OpenFile() {
  if (*this) close();
}

// In pieces, since a pipe has no size to ask for.
std::optional<std::string> OpenFile::read_all(size_t enough_bytes) const {
  std::string bytes;
  std::array<char, 65536> piece;
  while (bytes.size() < enough_bytes) {
    const ssize_t count = read(descriptor_, piece.data(), piece.size());
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) bytes.append(piece.data(), count);
  }
  return bytes;
}

int64_t OpenFile::read_at(int64_t position, std::span<std::byte> bytes) const {
  return pread(descriptor_, bytes.data(), bytes.size(), position);
}

bool OpenFile::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

bool OpenFile::write_at(int64_t position, std::span<const std::byte> bytes) const {
  return pwrite(descriptor_, bytes.data(), bytes.size(), position) == std::ssize(bytes);
}

bool OpenFile::truncate(int64_t bytes) const { return ftruncate(descriptor_, bytes) == 0; }
bool OpenFile::sync() const { return fsync(descriptor_) == 0; }
bool OpenFile::close() { return ::close(std::exchange(descriptor_, -1)) == 0; }

int64_t OpenFile::size() const {
  struct stat status {};
  return fstat(descriptor_, &status) == 0 ? status.st_size : -1;
}

bool OpenFile::is_in_memory() const {
  struct statfs system {};
  return fstatfs(descriptor_, &system) == 0 && system.f_type == TMPFS_MAGIC;
}

std::optional<FileVersion> file_version(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  const auto nanoseconds = [](const timespec& time) {
    return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
  };
  return FileVersion{status.st_size,
                     nanoseconds(status.st_mtim),
                     nanoseconds(status.st_ctim),
                     {status.st_mode, status.st_uid, status.st_gid, static_cast<int64_t>(status.st_nlink)},
                     status.st_ino};
}

bool is_readable(const fs::path& path) { return access(path.c_str(), R_OK) == 0; }

bool is_executable(const fs::path& file) {
  std::error_code unreachable;
  return fs::is_regular_file(file, unreachable) && access(file.c_str(), X_OK) == 0;
}

bool rename_without_replacing(const fs::path& from, const fs::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  // NFS lacks that flag, but a link is as safe.
  return errno != EEXIST && link(from.c_str(), to.c_str()) == 0;
}

bool create_private_folder(const fs::path& path) { return mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST; }

bool is_own_folder(const fs::path& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

std::vector<fs::path> paths_matching(const fs::path& pattern) {
  glob_t matches{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&matches, globfree);
  glob(pattern.c_str(), GLOB_NOSORT, nullptr, &matches);
  return {matches.gl_pathv, matches.gl_pathv + matches.gl_pathc};
}

bool name_matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0;
}

std::string errno_text() { return std::generic_category().message(errno); }

}  // namespace delta
