// Open files, and what else std::filesystem cannot do with local files. Whatever fails here leaves its reason in errno.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace delta {

// Also a pipe or a socket. Programs that this process starts do not inherit it.
class OpenFile {
 public:
  enum class Mode { read, append, create_new };

  explicit OpenFile(int descriptor = -1) : descriptor_(descriptor) {}
  OpenFile(const std::filesystem::path& path, Mode mode);
  // It has no name, so it goes with the process however that ends.
  static OpenFile temporary_in(const std::filesystem::path& folder);
  OpenFile(OpenFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  OpenFile& operator=(OpenFile&& other) noexcept;
  ~OpenFile();

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  // To the end, or until there are at least `enough_bytes`.
  std::optional<std::string> read_all(size_t enough_bytes = SIZE_MAX) const;
  // How many bytes were read, or -1.
  int64_t read_at(int64_t position, std::span<std::byte> bytes) const;
  bool append(std::string_view bytes) const;
  bool write_at(int64_t position, std::span<const std::byte> bytes) const;
  bool truncate(int64_t bytes) const;
  bool sync() const;
  // A network file system may report a failed write only now.
  bool close();

  int64_t size() const;  // or -1
  bool is_in_memory() const;

 private:
  int descriptor_;
};

// Tells whether a file has been written to, without reading it.
struct FileVersion {
  int64_t bytes = 0;
  int64_t written = 0;  // in nanoseconds; a program may set it back
  int64_t changed = 0;  // likewise, but no program can set it
  // The mode, the owners and the number of links, a change to which also moves `changed`.
  std::array<int64_t, 4> attributes{};
  uint64_t inode = 0;

  bool has_contents_of(const FileVersion& earlier) const {
    return bytes == earlier.bytes && written == earlier.written &&
           (changed == earlier.changed || attributes != earlier.attributes);
  }
};

// Unset if nothing is there.
std::optional<FileVersion> file_version(const std::filesystem::path& path);

bool is_readable(const std::filesystem::path& path);
bool is_executable(const std::filesystem::path& file);

// Fails if `to` exists, or the file system cannot promise that. `from` may keep its name too.
bool rename_without_replacing(const std::filesystem::path& from, const std::filesystem::path& to);

// One that only this user can enter. A name that is taken already is no failure.
bool create_private_folder(const std::filesystem::path& path);
bool is_own_folder(const std::filesystem::path& path);

// A pattern is a shell's, in which a backslash escapes.
std::vector<std::filesystem::path> paths_matching(const std::filesystem::path& pattern);
bool name_matches(const std::string& pattern, const std::string& name);

// What errno stands for, as in "Permission denied".
std::string errno_text();

}  // namespace delta
