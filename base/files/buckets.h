// Objects behind s3:// and gs:// URLs. Every request is repeated for as long as its failure may pass.
// base/files/places.h and base/files/atomic_file.h serve local paths and these URLs alike.
#pragma once

#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/files/object_store.h"

namespace delta {

// The store could not be reached, or refused. That says nothing of the file itself.
class BucketError : public Error {
 public:
  using Error::Error;
};

// By the name alone. Join such a URL with operator/, but keep it from absolute() and lexically_normal().
bool is_bucket_url(const std::filesystem::path& path);

// Without dots, doubled slashes or a last slash. Refuses one that has no bucket, or holds credentials.
std::string normal_bucket_url(const std::filesystem::path& url);

// Unset if there is no such object.
std::optional<int64_t> object_size(const std::filesystem::path& url);
std::optional<std::string> read_object(const std::filesystem::path& url,
                                       int64_t most_bytes = std::numeric_limits<int64_t>::max());
// False if there is no such object.
[[nodiscard]] bool download_file(const std::filesystem::path& url, const std::filesystem::path& file);

// Sorted. A folder is there while it holds something. At any depth, only files are given.
std::vector<FolderEntry> list_bucket_folder(const std::filesystem::path& url, bool at_any_depth = false);

// An object is whole or absent.
void write_object(const std::filesystem::path& url, std::string_view bytes);
// False if `file` is not there.
bool upload_file(const std::filesystem::path& file, const std::filesystem::path& url);
// One that is absent is no error.
void remove_object(const std::filesystem::path& url);

// Whether it is as delta uploaded it. Objects cannot be edited, only replaced.
bool is_own_object(const std::filesystem::path& url);

// Proves that objects can be written in the folder, once for each, and leaves nothing behind.
void check_bucket_is_writable(const std::filesystem::path& folder);

}  // namespace delta
