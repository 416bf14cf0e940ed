// The local side of buckets: where files wait to be uploaded, and where downloaded ones are read.
#pragma once

#include <filesystem>

namespace delta {

// The user's own, in the folder for temporary files. It is made on first use, and only its owner can enter it.
std::filesystem::path staging_folder();

// Where a file stays whose upload has failed.
std::filesystem::path place_for_unsent(const std::filesystem::path& url);

// For readers that need a real file or folder. A local path is given back as it is. One in a bucket is downloaded once,
// and stays until the process ends.
std::filesystem::path local_copy_of(const std::filesystem::path& path);
// For a process that ends without running destructors.
void remove_local_copies();

}  // namespace delta
