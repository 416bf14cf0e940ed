// A file that grows by whole records, so that a run which dies at any moment leaves those before it readable.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/system/locked_file.h"

namespace delta::ml {

// Each record has a checksum of its bytes and of a key, which names all that they depend on. So one that is cut short,
// damaged or of another key ends the reading, and nothing needs syncing.
class RecordReader {
 public:
  RecordReader(std::filesystem::path path, std::string key) : path_(std::move(path)), key_(std::move(key)) {}

  // The file is open only during the call.
  std::optional<std::string> next();

  const std::filesystem::path& path() const { return path_; }
  const std::string& key() const { return key_; }
  int64_t bytes_read() const { return position_; }

 private:
  std::filesystem::path path_;
  std::string key_;
  int64_t position_ = 0;
};

std::string as_record(std::string_view bytes, const std::string& key);

class RecordLog : public RecordReader {
 public:
  // Null, with errno set, if it cannot be written or a live run holds it. It creates the folder.
  static std::unique_ptr<RecordLog> open(const std::filesystem::path& path, const std::string& key);
  RecordLog(std::unique_ptr<LockedFile> file, const std::string& key);

  // Whatever has not been read is dropped first. False, with errno set, if it fails.
  bool append(std::string_view bytes);

  int64_t bytes() const { return bytes_read() + bytes_appended_; }
  LockedFile& file() { return *file_; }

 private:
  std::unique_ptr<LockedFile> file_;
  int64_t bytes_appended_ = 0;
};

// A hidden name for a log that belongs to `output`: beside it, or in the staging folder if it lies in a bucket.
std::filesystem::path log_beside(const std::filesystem::path& output, const char* ending);

// Unless a live run holds it.
void remove_idle_log(const std::filesystem::path& path);

}  // namespace delta::ml
