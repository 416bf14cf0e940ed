// Files and folders that may lie on a disk or in a bucket. A local one that cannot be reached counts as absent; a
// bucket that cannot throws a BucketError. base/files/atomic_file.h writes both kinds.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files/buckets.h"

namespace delta {

bool is_file(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);
bool path_exists(const std::filesystem::path& path);
// Unset if it is no file.
std::optional<int64_t> size_of_file(const std::filesystem::path& path);

// Independent of the working directory. A bucket's URL is so already.
std::filesystem::path absolute_place(const std::filesystem::path& path);
// The same for all names of one file, whether it exists yet or not.
std::filesystem::path identity_of(const std::filesystem::path& path);

// All of its bytes. A longer file is refused. `what` says in messages what kind of file it is.
std::string read_file(const std::filesystem::path& path, size_t most_bytes = SIZE_MAX - 1,
                      std::string_view what = "file");
// The same as UTF-8 with no byte-order mark, and with "\n" for every line end. UTF-16 is known by its mark.
std::string read_text_file(const std::filesystem::path& path, std::string_view what, size_t most_bytes = 16'000'000);
// Empty if it is no file.
std::string first_bytes_of(const std::filesystem::path& path, int64_t count);

// Sorted, the hidden ones included.
std::vector<FolderEntry> entries_in(const std::filesystem::path& folder);
// Also tells why a local folder could not be listed.
std::vector<FolderEntry> entries_in(const std::filesystem::path& folder, std::error_code& problem);
// Sorted, at any depth.
std::vector<FolderEntry> files_below(const std::filesystem::path& folder);
bool has_wildcard(const std::filesystem::path& path);
// Sorted. The pattern is a shell's, in which a backslash escapes.
std::vector<FolderEntry> entries_matching(const std::filesystem::path& pattern);

// What is absent is no error.
void remove_file(const std::filesystem::path& path);
void remove_folder(const std::filesystem::path& folder);

}  // namespace delta
