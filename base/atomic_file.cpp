#include "base/atomic_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace delta {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path, int code) {
  const bool full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  throw Error(
      fmt::format("cannot write '{}': {}", path.string(), std::generic_category().message(code)),
      full ? "free some space, or write to another disk" : "choose an output in a folder that you can write to");
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

// Opens `path`, lets `action` use it, and closes it. Gives the first failure's errno, or 0.
template <class Action>
int with_descriptor(const fs::path& path, int flags, Action action) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor < 0) return errno;
  const int failure = action(descriptor) ? 0 : errno;
  return close(descriptor) != 0 && failure == 0 ? errno : failure;
}

int sync_path(const fs::path& path) {
  return with_descriptor(path, O_RDONLY, [](int descriptor) { return fsync(descriptor) == 0; });
}

fs::path create_temporary(const fs::path& folder, const fs::path& target) {
  static std::atomic<int> serial = 0;
  while (true) {
    fs::path path = folder / fmt::format(".delta-{}-{}.partial", getpid(), serial++);
    const int failure = with_descriptor(path, O_WRONLY | O_CREAT | O_EXCL, [](int) { return true; });
    if (failure == 0) return path;
    if (failure != EEXIST) fail_to_write(target, failure);
  }
}

}  // namespace

AtomicFile::AtomicFile(fs::path target) : target_(std::move(target)) {
  std::error_code problem;
  fs::create_directories(folder_of(target_), problem);
  if (problem) fail_to_write(target_, problem.value());
  temporary_ = create_temporary(folder_of(target_), target_);
}

AtomicFile::~AtomicFile() {
  if (!committed_) unlink(temporary_.c_str());
}

void AtomicFile::append(std::string_view bytes) {
  const int failure = with_descriptor(temporary_, O_WRONLY | O_APPEND, [&](int descriptor) {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
    }
    return true;
  });
  if (failure != 0) fail_to_write(target_, failure);
}

void AtomicFile::commit() {
  if (const int failure = sync_path(temporary_); failure != 0) fail_to_write(target_, failure);
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail_to_write(target_, errno);
  committed_ = true;
  // Some network file systems cannot sync a folder. The file is whole either way.
  sync_path(folder_of(target_));
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.append(bytes);
  file.commit();
}

std::string read_file(const fs::path& path) {
  std::string bytes;
  const int failure = with_descriptor(path, O_RDONLY, [&](int descriptor) {
    std::array<char, 65536> piece{};
    while (true) {
      const ssize_t count = read(descriptor, piece.data(), piece.size());
      if (count > 0) bytes.append(piece.data(), static_cast<size_t>(count));
      if (count == 0 || (count < 0 && errno != EINTR)) return count == 0;
    }
  });
  if (failure == 0) return bytes;
  throw Error(fmt::format("cannot read '{}': {}", path.string(), std::generic_category().message(failure)),
              "check the path and its permissions");
}

bool is_unfinished_file(const fs::path& path) {
  return path.filename().string().starts_with(".delta-") && path.extension() == ".partial";
}

void remove_unfinished_files(const fs::path& folder) {
  std::error_code unreachable;
  for (fs::directory_iterator entry(folder, unreachable), end; entry != end; entry.increment(unreachable)) {
    if (is_unfinished_file(entry->path())) unlink(entry->path().c_str());
  }
}

fs::path identity_of(const fs::path& path) {
  std::error_code problem;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path), problem);
  return problem ? fs::absolute(path).lexically_normal() : resolved;
}

void check_output(const fs::path& path, bool overwrite) {
  std::error_code problem;
  const fs::file_status status = fs::status(path, problem);
  if (problem == std::errc::filename_too_long) fail_to_write(path, ENAMETOOLONG);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    throw Error(fmt::format("'{}' is {}, where a file is to be written", path.string(),
                            fs::is_directory(status) ? "a folder" : "a device or pipe"),
                "name a file");
  }
  if (fs::exists(status) && !overwrite) {
    throw Error(fmt::format("'{}' exists already", path.string()), "add --overwrite to replace it, or name another");
  }
  fs::path folder = folder_of(path);
  while (!fs::exists(folder, problem) && folder != folder_of(folder)) folder = folder_of(folder);
  if (!fs::is_directory(folder, problem)) fail_to_write(path, ENOTDIR);
  // access() would tell root that everything is writable, so try it.
  unlink(create_temporary(folder, path).c_str());
}

}  // namespace delta
